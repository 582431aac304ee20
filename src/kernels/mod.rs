//! The inner loops, each written once over the primitives of [`simd`] and run at the best level that
//! the CPU has. Integer kernels give the same results at every level.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod simd;

mod distance;
mod encode;
mod floats;
mod hamming;
mod linear;
mod minkowski;
mod points;
mod pool;
mod prefetcher;
mod product;
mod project;
mod record;
mod rows;
mod score;
mod seen;
mod sparse;
#[cfg(test)]
mod tests;

pub(crate) use distance::{ExactQuery, ROWS_AHEAD};
pub(crate) use floats::{as_values, as_values_mut, planes_for};
pub(crate) use hamming::{CodePanel, CodeQuery, SINGLE_BITS};
pub(crate) use linear::Block;
pub(crate) use points::{MAX_TARGETS, PointScale, Points, PointsRef, Probes, untag};
pub(crate) use pool::{Candidate, Pool, Reach};
pub(crate) use prefetcher::Prefetcher;
pub(crate) use product::{PRODUCT_QUERIES, Panel, ShortVectors, product_tolerance};
pub(crate) use project::{Projection, ProjectionBuffer};
pub(crate) use record::{Codebook, LineKind, MAX_LINES, Tail};
pub(crate) use rows::{EncodedRows, Encoding, Entry, OwnedQuery, ROUNDER, entries, push_sparse_row};
pub(crate) use score::{Scorer, Scoring, Screened};
pub(crate) use seen::Seen;
pub(crate) use simd::{Line, Plane, prefetch, prefetch_all};
pub(crate) use sparse::ProductBound;

use crate::error::{Error, Result};
use std::sync::OnceLock;

/// The kernels at one level of instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernels(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable(portable::Portable),
}

/// Evaluates `$body` with `$simd` bound to the level's primitives, compiled for that level.
macro_rules! with_simd {
    ($kernels:expr, $simd:ident => $body:expr) => {
        match $kernels.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::kernels::Level::Avx512($simd) => $simd.enter(
                #[inline(always)]
                move || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::kernels::Level::Avx2($simd) => $simd.enter(
                #[inline(always)]
                move || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::kernels::Level::Neon($simd) => $simd.enter(
                #[inline(always)]
                move || $body,
            ),
            $crate::kernels::Level::Portable($simd) => $simd.enter(
                #[inline(always)]
                move || $body,
            ),
        }
    };
}
use with_simd;

impl Kernels {
    /// The levels that this CPU can run, best first.
    pub fn available() -> impl Iterator<Item = Kernels> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Level::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Level::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Level::Neon),
            Some(Level::Portable(portable::Portable)),
        ];
        levels.into_iter().flatten().map(Kernels)
    }

    /// The level that `ANNFILE_KERNELS` names, or else the best.
    pub fn selected() -> Result<Kernels> {
        static SELECTED: OnceLock<Result<Kernels, String>> = OnceLock::new();
        let select = || {
            let forced = std::env::var_os("ANNFILE_KERNELS").unwrap_or_default();
            let found = Self::available()
                .find(|level| forced.is_empty() || forced.eq_ignore_ascii_case(level.name()));
            found.ok_or_else(|| {
                format!(
                    "ANNFILE_KERNELS is {forced:?}, but this CPU runs only: {}",
                    kernel_levels().join(", ")
                )
            })
        };
        SELECTED.get_or_init(select).clone().map_err(Error::invalid)
    }

    fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            Level::Portable(_) => "portable",
        }
    }
}

/// The instruction set in use: `avx512`, `avx2`, `neon` or `portable`.
///
/// It is the best that the CPU has, unless the environment variable `ANNFILE_KERNELS` names another.
/// Naming one that the CPU lacks is an error.
pub fn kernel_level() -> Result<&'static str> {
    Kernels::selected().map(Kernels::name)
}

/// The instruction sets that this CPU can run, best first.
pub fn kernel_levels() -> Vec<&'static str> {
    Kernels::available().map(Kernels::name).collect()
}
