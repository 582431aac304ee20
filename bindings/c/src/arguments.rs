//! Checks the pointers that come from C. Each message names the argument.

use crate::status::{Failure, Result};
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::Path;

#[inline]
pub fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure::invalid(format!("{name} is NULL")))
}

/// Sets the place for a handle or result to null, which it stays after a failure.
#[inline]
pub fn cleared<T>(place: Option<&mut MaybeUninit<*mut T>>) -> Option<&mut *mut T> {
    place.map(|place| place.write(std::ptr::null_mut()))
}

/// Gives a value to a caller that asked for it.
pub fn offer<T>(place: Option<&mut MaybeUninit<T>>, value: T) {
    if let Some(place) = place {
        place.write(value);
    }
}

pub fn into_handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// # Safety
/// `items` is null, or valid for `count` items during `'a`.
#[inline]
pub unsafe fn slice<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!items.is_null()).then_some(()), name)?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::invalid(format!("{name} would be larger than any memory")));
    } else if !items.is_aligned() {
        return Err(Failure::invalid(format!("{name} is not aligned to {} bytes", align_of::<T>())));
    }
    // SAFETY: Null, size and alignment are checked above, and the caller promises the rest.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// Converts each item of an array, and names the one that fails.
pub fn each<'a, T, U>(items: &'a [T], name: &str, convert: impl Fn(&'a T) -> Result<U>) -> Result<Vec<U>> {
    let convert = |(place, item)| convert(item).map_err(|failure| failure.within(format!("{name}[{place}]")));
    items.iter().enumerate().map(convert).collect()
}

pub fn utf8<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str> {
    str::from_utf8(bytes)
        .map_err(|error| Failure::invalid(format!("{name} is not UTF-8 at byte {}", error.valid_up_to())))
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
unsafe fn bytes<'a>(text: *const c_char, name: &str) -> Result<&'a [u8]> {
    // SAFETY: It is not null, and the caller promises the rest.
    required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes()), name)
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn string<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: The caller's promise.
    utf8(unsafe { bytes(text, name) }?, name)
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path> {
    // SAFETY: The caller's promise.
    let bytes = unsafe { bytes(text, "path") }?;
    #[cfg(unix)]
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(bytes);
    #[cfg(not(unix))]
    let path = utf8(bytes, "path")?;
    Ok(Path::new(path))
}
