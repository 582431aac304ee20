//! The C interface of annfile. `include/annfile.h` is generated from this crate.
//!
//! # Safety
//!
//! Every function relies on the rules at the top of the header: above all, that a pointer is null or valid
//! for as many items as its count says. The `SAFETY` comments call that the header's contract.
#![allow(unsafe_code, reason = "this is a foreign interface")]
#![allow(non_camel_case_types, reason = "the types have their C names")]

mod status;

mod arguments;
mod owned;

mod ids;
mod rows;
mod values;

mod index;

mod filter;

mod search;

mod build;

mod transaction;

mod fsck;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn annfile_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
