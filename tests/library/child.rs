//! Running the current test again in a child process, for settings that hold for a whole process.

use std::process::Command;

const MARK: &str = "ANNFILE_TEST_CHILD";

pub fn is_child() -> bool {
    std::env::var_os(MARK).is_some()
}

pub fn test_binary() -> std::path::PathBuf {
    std::env::current_exe().unwrap()
}

/// `command` starts [`test_binary`]. The child must run the calling test, and pass it.
pub fn assert_passes_in(command: &mut Command) {
    // The test harness names each thread after its test.
    let test = std::thread::current().name().unwrap().to_owned();
    let output = command.args(["--exact", &test]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && report.contains(" 1 passed"),
        "{command:?}: {}\n{report}",
        output.status
    );
}
