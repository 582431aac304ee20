//! Texts, and the two kinds of id.

use crate::arguments::{each, slice, utf8};
use crate::owned::Arena;
use crate::status::{Failure, Result};
use annfile::IdRef;
use std::ffi::{CStr, c_char};

/// UTF-8, which may contain zero bytes. One from the library is also followed by a zero byte.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct annfile_text {
    pub bytes: *const c_char,
    pub length: usize,
}

/// One id: `text`, or `number` if `text.bytes` is NULL.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct annfile_id {
    pub number: u64,
    pub text: annfile_text,
}

/// An array of ids. Set the member for their kind, and leave the other NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct annfile_ids {
    pub numbers: *const u64,
    pub texts: *const annfile_text,
}

/// Views a C string as a text, without a copy. NULL gives a zeroed text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_text_of(string: *const c_char) -> annfile_text {
    // SAFETY: It is not null, and the header's contract makes it a C string.
    let length = if string.is_null() { 0 } else { unsafe { CStr::from_ptr(string) }.count_bytes() };
    annfile_text { bytes: string, length }
}

impl annfile_text {
    pub fn new(text: &str, arena: &mut Arena) -> Self {
        annfile_text { bytes: arena.string(text), length: text.len() }
    }

    /// # Safety
    /// The header's contract.
    pub unsafe fn read<'a>(self) -> Result<&'a str> {
        // SAFETY: The caller's promise.
        utf8(unsafe { slice(self.bytes.cast(), self.length, "the text") }?, "the text")
    }
}

impl annfile_id {
    #[inline]
    pub fn new(id: IdRef, arena: &mut Arena) -> Self {
        match id {
            IdRef::Number(number) => annfile_id { number, text: annfile_text::default() },
            IdRef::Text(text) => annfile_id { number: 0, text: annfile_text::new(text, arena) },
        }
    }

    /// # Safety
    /// The header's contract.
    pub unsafe fn read<'a>(self) -> Result<IdRef<'a>> {
        if self.text.bytes.is_null() && self.text.length == 0 {
            return Ok(IdRef::Number(self.number));
        }
        // SAFETY: The caller's promise.
        unsafe { self.text.read() }.map(IdRef::Text).map_err(|failure| failure.within("id"))
    }
}

impl annfile_ids {
    /// None if both members are null.
    ///
    /// # Safety
    /// The header's contract, for `count` ids.
    pub unsafe fn read<'a>(self, count: usize) -> Result<Option<Vec<IdRef<'a>>>> {
        // SAFETY: The caller's promise.
        unsafe {
            match (self.numbers.is_null(), self.texts.is_null()) {
                (true, true) => Ok(None),
                (false, false) => Err(Failure::invalid("ids has both numbers and texts")),
                (false, true) => {
                    let numbers = slice(self.numbers, count, "ids.numbers")?;
                    Ok(Some(numbers.iter().copied().map(IdRef::Number).collect()))
                }
                (true, false) => {
                    let texts = slice(self.texts, count, "ids.texts")?;
                    each(texts, "ids.texts", |text| text.read().map(IdRef::Text)).map(Some)
                }
            }
        }
    }
}
