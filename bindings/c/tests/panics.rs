//! No input is known to cause a panic, so these tests raise their own inside the guard of every export.
#![allow(unsafe_code, non_camel_case_types, dead_code, reason = "the module is the library's")]

#[path = "../src/status.rs"]
mod status;

use status::annfile_status::{ANNFILE_BUG, ANNFILE_INVALID};
use status::{Unfinished, annfile_error_message, guard};

fn message() -> String {
    // SAFETY: It is a C string until this thread's next failure.
    unsafe { std::ffi::CStr::from_ptr(annfile_error_message()) }.to_string_lossy().into_owned()
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    assert_eq!(guard(|| panic!("zero{}byte", char::from(0))), ANNFILE_BUG);
    assert_eq!(message(), "a fault in annfile: zero\\0byte");
}

#[test]
fn work_that_a_panic_interrupted_cannot_be_finished() {
    let mut work = Unfinished::new(());
    assert_eq!(guard(|| work.change(|_| panic!("halfway"))), ANNFILE_BUG);
    assert_eq!(message(), "a fault in annfile: halfway");
    assert_eq!(guard(|| work.take()), ANNFILE_INVALID);
}
