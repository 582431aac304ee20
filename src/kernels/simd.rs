//! The primitives that each instruction set supplies. Every kernel is written once on top of them.
//!
//! All types are 512 bits wide in meaning, whatever registers hold them. A value of a type that
//! implements [`Simd`] proves that the CPU has its instructions, so the primitives are safe to call.
//!
//! Kernels must be `#[inline(always)]` and must not call primitives from closures: code that is not
//! inlined into [`Simd::enter`] is compiled without the instruction set.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// One cache line of bytes.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u8; 64]);

impl Line {
    pub const ZERO: Line = Line([0; 64]);
}

/// The values of one plane: as many dimensions as a [`Line`] has bytes.
pub(crate) type Plane = [[f32; 16]; 4];

/// The low mantissa bits that [`Simd::tag`] replaces.
pub(crate) const TAG_MASK: u32 = (1 << 11) - 1;

pub(crate) trait Simd: Copy {
    /// 16 floats.
    type Floats: Copy;
    /// 16 32-bit integers.
    type Ints: Copy;
    /// 64 bytes, or 32 16-bit integers.
    type Bytes: Copy;
    /// 16 running sums of byte products. They may be held as pairs of 16-bit halves, so the largest
    /// products added between two flushes must sum to less than 2^14.
    type Partial: Copy;
    /// Integers of which only the sum matters.
    type Total: Copy;
    /// 8 doubles.
    type Keys: Copy;

    /// Whether 16 running sums fit the registers. Such CPUs need that many to keep their multipliers busy.
    #[inline(always)]
    fn has_many_registers(self) -> bool {
        false
    }

    /// Runs `kernel` in a function that is compiled for this instruction set.
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32; 16]) -> Self::Floats;
    fn load_f32(self, bytes: &[u8; 64]) -> Self::Floats;
    fn load_f16(self, bytes: &[u8; 32]) -> Self::Floats;
    fn load_bf16(self, bytes: &[u8; 32]) -> Self::Floats;
    fn load_u8(self, bytes: &[u8; 16]) -> Self::Floats;
    fn load_i8(self, bytes: &[u8; 16]) -> Self::Floats;
    fn store(self, a: Self::Floats) -> [f32; 16];
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    fn min(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn max(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn abs(self, a: Self::Floats) -> Self::Floats;
    fn sum(self, a: Self::Floats) -> f32;
    fn greatest(self, a: Self::Floats) -> f32;
    /// Bit `i` is set where `a[i] <= b[i]`.
    fn at_most(self, a: Self::Floats, b: Self::Floats) -> u16;
    /// Replaces the bits of [`TAG_MASK`] in each float, so that a minimum tells where it came from.
    fn tag(self, a: Self::Floats, tag: u32) -> Self::Floats;
    /// Rounds floats between -128 and 127 to the nearest signed bytes.
    fn round_to_bytes(self, a: [Self::Floats; 4]) -> Self::Bytes;
    /// Rounds floats between -32768 and 32767 to the nearest 16-bit integers.
    fn round_to_shorts(self, a: [Self::Floats; 2]) -> Self::Bytes;

    fn splat_int(self, value: i32) -> Self::Ints;
    fn load_ints(self, values: &[i32; 16]) -> Self::Ints;
    fn to_floats(self, a: Self::Ints) -> Self::Floats;

    fn splat_word(self, word: [u8; 4]) -> Self::Bytes;
    fn load_line(self, line: &Line) -> Self::Bytes;
    fn store_line(self, a: Self::Bytes) -> Line;
    /// Widens signed bytes to 16-bit integers.
    fn load_shorts(self, bytes: &[u8; 32]) -> Self::Bytes;
    /// Wrapping addition of bytes.
    fn add_bytes(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// `bits` bits of each byte, from bit `shift` up.
    fn field(self, a: Self::Bytes, shift: u32, bits: u32) -> Self::Bytes;
    /// The entry of `table` that each byte names. The bytes are below 16.
    fn look_up(self, table: &[u8; 16], nibbles: Self::Bytes) -> Self::Bytes;
    /// Adds the even bytes of `a` to the first 16-bit integers, and the odd ones to the second.
    fn add_even_and_odd(self, sums: [Self::Bytes; 2], a: Self::Bytes) -> [Self::Bytes; 2];
    /// Whether any of the unsigned 16-bit integers is at most `limit`.
    fn any_short_at_most(self, a: [Self::Bytes; 2], limit: u16) -> bool;
    /// Adds to each lane the products of its two 16-bit integers.
    fn dot_shorts(self, sums: Self::Ints, a: Self::Bytes, b: Self::Bytes) -> Self::Ints;

    fn no_partial(self) -> Self::Partial;
    /// Adds to each lane the products of its four bytes. `unsigned` holds values up to 127.
    fn dot_bytes(self, sums: Self::Partial, unsigned: Self::Bytes, signed: Self::Bytes) -> Self::Partial;
    fn flush(self, sums: Self::Ints, partial: Self::Partial) -> Self::Ints;
    fn total_of(self, value: i32) -> Self::Total;
    fn flush_total(self, total: Self::Total, partial: Self::Partial) -> Self::Total;
    fn sum_total(self, total: Self::Total) -> i32;
    fn sum_totals(self, totals: &[Self::Total; 8]) -> [i32; 8];

    fn splat_key(self, key: f64) -> Self::Keys;
    /// One block's share of inserting `key` into a sorted array: each entry becomes
    /// `min(entry, max(entry before, key))`. Pass the result as `carry` for the next block, and
    /// splatted minus infinity for the first.
    fn merge_key(self, block: &mut [f64; 8], carry: Self::Keys, key: Self::Keys) -> Self::Keys;
}

/// Asks the CPU to start loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes no memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address.addr(), options(nostack, nomem, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Prefetches every cache line of `values`.
#[inline(always)]
pub(crate) fn prefetch_all<T>(values: &[T]) {
    let range = values.as_ptr_range();
    let mut line = range.start.cast::<u8>().map_addr(|address| address & !63);
    while line < range.end.cast() {
        prefetch(line);
        line = line.wrapping_add(64);
    }
}

/// Implements primitives whose bodies are intrinsics, loads through references and bit casts.
macro_rules! primitives {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $output {
            // SAFETY: `self` exists only where the CPU has the instructions. Each load and store covers
            // exactly the array behind a reference, and each cast is between plain values of one size.
            unsafe { $body }
        }
    )*};
}
pub(super) use primitives;
