//! Turns errors and panics into a status and a message.

use annfile::{Error, ErrorKind};
use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call went. The numbers never change.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(clippy::upper_case_acronyms, reason = "they have their C names")]
pub enum annfile_status {
    ANNFILE_OK = 0,
    /// An argument is wrong: a pointer, vector, id, field, filter or option.
    ANNFILE_INVALID = 1,
    /// No row has the id.
    ANNFILE_NOT_FOUND = 2,
    /// A file already has the path.
    ANNFILE_EXISTS = 3,
    /// The operating system reported a failure.
    ANNFILE_IO = 4,
    /// It failed so late in a commit that the file has either all of the changes or none.
    ANNFILE_UNCERTAIN = 5,
    /// Another writer holds the file.
    ANNFILE_LOCKED = 6,
    /// The file is an index, but a damaged one.
    ANNFILE_DAMAGED = 7,
    /// The file is not an index.
    ANNFILE_FOREIGN = 8,
    /// The file needs a later release.
    ANNFILE_TOO_NEW = 9,
    /// A fault in annfile itself.
    ANNFILE_BUG = 10,
}

use annfile_status::*;

pub struct Failure {
    pub status: annfile_status,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

impl Failure {
    #[cold]
    pub fn invalid(message: impl Into<String>) -> Failure {
        Failure { status: ANNFILE_INVALID, message: message.into() }
    }

    /// Names the part of an argument that the message is about.
    pub fn within(self, place: impl std::fmt::Display) -> Failure {
        Failure { message: format!("{place}: {}", self.message), ..self }
    }

    fn of_panic(payload: Box<dyn Any + Send>) -> Failure {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Failure { status: ANNFILE_BUG, message: format!("a fault in annfile: {text}") }
    }

    /// Leaves the message for `annfile_error_message`.
    #[cold]
    pub fn report(self) -> annfile_status {
        let message = CString::new(self.message.replace('\0', "\\0")).unwrap_or_default();
        // A thread that is ending has nowhere to keep it.
        let _ = MESSAGE.try_with(|last| last.replace(message));
        self.status
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let status = match (&error, error.kind()) {
            (Error::Exists { .. }, _) => ANNFILE_EXISTS,
            (Error::Uncertain { .. }, _) => ANNFILE_UNCERTAIN,
            (_, ErrorKind::Input) => ANNFILE_INVALID,
            (_, ErrorKind::Io) => ANNFILE_IO,
            (_, ErrorKind::Locked) => ANNFILE_LOCKED,
            (_, ErrorKind::Damaged) => ANNFILE_DAMAGED,
            (_, ErrorKind::Foreign) => ANNFILE_FOREIGN,
            (_, ErrorKind::TooNew) => ANNFILE_TOO_NEW,
            _ => ANNFILE_BUG,
        };
        Failure { status, message: error.to_string() }
    }
}

/// Runs the body of an exported function, so that no panic reaches C.
#[inline]
pub fn guard(body: impl FnOnce() -> Result<()>) -> annfile_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => ANNFILE_OK,
        Ok(Err(failure)) => failure.report(),
        Err(payload) => Failure::of_panic(payload).report(),
    }
}

/// Drops what C gives back.
#[inline]
pub fn release<T>(value: T) {
    guard(|| {
        drop(value);
        Ok(())
    });
}

/// Work that a panic may leave half changed. It is then dropped, so that it cannot be committed.
pub struct Unfinished<T>(Option<T>);

impl<T> Unfinished<T> {
    pub fn new(work: T) -> Self {
        Unfinished(Some(work))
    }

    pub fn take(&mut self) -> Result<T> {
        self.0.take().ok_or_else(|| Failure::invalid("this work was abandoned after a fault in annfile"))
    }

    pub fn change<R>(&mut self, change: impl FnOnce(&mut T) -> annfile::Result<R>) -> Result<R> {
        let mut work = self.take()?;
        let result = change(&mut work);
        self.0 = Some(work);
        Ok(result?)
    }
}

/// What went wrong in this thread's last failed call, or "". It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_error_message() -> *const c_char {
    MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
