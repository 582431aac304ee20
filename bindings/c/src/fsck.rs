//! Checking a whole file.

use crate::arguments::{self, cleared};
use crate::owned::{hand_out, take_back};
use crate::status::{Failure, annfile_status, guard};
use annfile::Problem;
use std::ffi::c_char;
use std::mem::MaybeUninit;

/// One thing that is wrong with a file.
#[repr(C)]
pub struct annfile_problem {
    /// The part of the file, by its name in the format's specification.
    pub section: *const c_char,
    pub offset: u64,
    pub message: *const c_char,
}

/// What `annfile_fsck` found.
#[repr(C)]
pub struct annfile_report {
    /// In the order of the file: at most 1,000.
    pub problems: *const annfile_problem,
    pub problem_count: usize,
    /// How many more were found.
    pub unlisted_problems: u64,
}

/// Checks every byte of the file at `path`, without a lock. It returns ANNFILE_OK only for an intact file.
/// The optional `report` is handed out then, and also with ANNFILE_DAMAGED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_fsck(
    path: *const c_char,
    report: Option<&mut MaybeUninit<*mut annfile_report>>,
) -> annfile_status {
    guard(|| {
        let report = cleared(report);
        // SAFETY: The header's contract.
        let path = unsafe { arguments::path(path) }?;
        let found = annfile::fsck(path)?;
        if let Some(report) = report {
            *report = hand_out(|arena| {
                let describe = |Problem { section, offset, problem, .. }: &Problem| annfile_problem {
                    section: arena.string(section),
                    offset: *offset,
                    message: arena.string(problem),
                };
                let problems = found.problems.iter().map(describe).collect();
                Ok(annfile_report {
                    problems: arena.array(problems),
                    problem_count: found.problems.len(),
                    unlisted_problems: found.unlisted_problems,
                })
            })?;
        }
        let Some(Problem { section, offset, problem, .. }) = found.problems.first() else { return Ok(()) };
        Err(Failure {
            status: annfile_status::ANNFILE_DAMAGED,
            message: format!("{} is damaged: {problem} ({section}, offset {offset})", path.display()),
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_report_free(report: *mut annfile_report) {
    // SAFETY: The header's contract.
    unsafe { take_back(report) }
}
