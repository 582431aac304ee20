//! Results that C reads as plain structs, together with the memory that they point to.

use crate::search::annfile_hit;
use crate::status::{Result, release};
use std::any::Any;
use std::ffi::c_char;

/// Keeps arrays alive, and in place, for a result.
#[derive(Default)]
pub struct Arena {
    /// Apart from the other arrays, which would cost a small search two more allocations.
    pub hits: Vec<annfile_hit>,
    arrays: Vec<Box<dyn Any>>,
    strings: Vec<Vec<u8>>,
}

impl Arena {
    pub fn array<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let start = if items.is_empty() { std::ptr::null() } else { items.as_ptr() };
        self.arrays.push(Box::new(items));
        start
    }

    /// A copy with a zero byte after it.
    pub fn string(&mut self, text: &str) -> *const c_char {
        let bytes = [text.as_bytes(), &[0]].concat();
        let start = bytes.as_ptr().cast();
        self.strings.push(bytes);
        start
    }
}

/// The view comes first, so that a pointer to it is one to the whole.
#[repr(C)]
struct Owned<View> {
    view: View,
    arena: Arena,
}

#[inline]
pub fn hand_out<View>(make: impl FnOnce(&mut Arena) -> Result<View>) -> Result<*mut View> {
    let mut arena = Arena::default();
    let view = make(&mut arena)?;
    Ok(Box::into_raw(Box::new(Owned { view, arena })).cast())
}

/// # Safety
/// `view` is null, or came from [`hand_out`] and is not used again.
#[inline]
pub unsafe fn take_back<View>(view: *mut View) {
    // SAFETY: The caller's promise. `hand_out` made it from such a box.
    release((!view.is_null()).then(|| unsafe { Box::from_raw(view.cast::<Owned<View>>()) }));
}
