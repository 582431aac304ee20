//! Scratch arrays that grow at their end.

use super::{Buffer, Scratch};
use crate::error::Result;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const LEAST_ROOM: usize = 64;

pub(crate) struct Growing<T> {
    buffer: Option<Buffer<T>>,
    len: usize,
}

impl<T> Default for Growing<T> {
    fn default() -> Self {
        Growing { buffer: None, len: 0 }
    }
}

impl<T: Copy + FromBytes + IntoBytes + Immutable + KnownLayout> Growing<T> {
    /// Grows to `len` entries, and returns the new ones, which may hold anything.
    #[inline]
    fn grow_to(&mut self, len: usize, scratch: &Scratch) -> Result<&mut [T]> {
        if len > self.buffer.as_ref().map_or(0, |buffer| buffer.len()) {
            let mut larger = scratch.buffer(len.max(2 * self.len).max(LEAST_ROOM))?;
            larger[..self.len].copy_from_slice(self);
            self.buffer = Some(larger);
        }
        let old_len = std::mem::replace(&mut self.len, len);
        Ok(&mut self[old_len..])
    }

    #[inline]
    pub fn extend(&mut self, values: &[T], scratch: &Scratch) -> Result<()> {
        self.grow_to(self.len + values.len(), scratch).map(|new| new.copy_from_slice(values))
    }

    /// Appends copies of `value` until there are at least `len` entries.
    #[inline]
    pub fn pad_to(&mut self, len: usize, value: T, scratch: &Scratch) -> Result<()> {
        self.grow_to(len.max(self.len), scratch).map(|new| new.fill(value))
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Keeps the entries at the places that `is_kept`.
    pub fn retain(&mut self, is_kept: impl Fn(usize) -> bool) {
        let (values, mut kept) = (&mut self[..], 0);
        for place in (0..values.len()).filter(|&place| is_kept(place)) {
            values[kept] = values[place];
            kept += 1;
        }
        self.len = kept;
    }
}

impl<T: FromBytes + Immutable + KnownLayout> std::ops::Deref for Growing<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.buffer.as_ref().map_or(&[], |buffer| &buffer[..self.len])
    }
}

impl<T: FromBytes + IntoBytes + Immutable + KnownLayout> std::ops::DerefMut for Growing<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.buffer.as_mut().map_or(&mut [], |buffer| &mut buffer[..self.len])
    }
}

/// Byte strings, one after another.
#[derive(Default)]
pub(crate) struct Strings {
    pub bytes: Growing<u8>,
    pub ends: Growing<u64>,
}

/// A string's place, and enough of the string to order most without looking at it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct SortKey {
    leading: u64,
    length: u32,
    pub place: u32,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, place: usize) -> &[u8] {
        let ends = &self.ends[..];
        &self.bytes[place.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[place] as usize]
    }

    #[inline]
    pub fn push(&mut self, string: &[u8], scratch: &Scratch) -> Result<()> {
        self.bytes.extend(string, scratch)?;
        self.ends.extend(&[self.bytes.len() as u64], scratch)
    }

    /// Keeps the strings at `places`, which ascend.
    pub fn keep(&mut self, places: impl Iterator<Item = usize>) {
        let (bytes, ends) = (&mut self.bytes[..], &mut self.ends[..]);
        let (mut kept, mut free) = (0, 0);
        for place in places {
            // An end that is still to be read can only have been overwritten with itself.
            let old = place.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[place] as usize;
            bytes.copy_within(old.clone(), free);
            free += old.len();
            ends[kept] = free as u64;
            kept += 1;
        }
        self.bytes.truncate(free);
        self.ends.truncate(kept);
    }

    /// All places, by ascending string.
    pub fn sorted(&self, scratch: &Scratch) -> Result<Buffer<SortKey>> {
        let mut keys = scratch.buffer::<SortKey>(self.len())?;
        // Such strings as addresses and names share their start, which then tells nothing.
        let shared =
            (1..self.len()).fold(if self.len() == 0 { 0 } else { self.get(0).len() }, |shared, place| {
                self.get(0)[..shared].iter().zip(self.get(place)).take_while(|(a, b)| a == b).count()
            });
        for (place, key) in (0..).zip(keys.iter_mut()) {
            let rest = &self.get(place as usize)[shared..];
            *key = SortKey { leading: crate::id::leading_word(rest), length: rest.len() as u32, place };
        }
        keys.sort_unstable_by(|a, b| self.order(a, b));
        Ok(keys)
    }

    #[inline]
    pub fn order(&self, a: &SortKey, b: &SortKey) -> std::cmp::Ordering {
        a.leading.cmp(&b.leading).then_with(|| match a.length.min(b.length) {
            ..=8 => a.length.cmp(&b.length),
            _ => self.get(a.place as usize).cmp(self.get(b.place as usize)),
        })
    }
}
