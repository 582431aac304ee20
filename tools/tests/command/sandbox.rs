//! A temporary folder in which the command is run, and the checks that every run gets.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use crate::files::{TRIANGLES, encode, npy_f32, whole_numbers};

pub const BINARY: &str = env!("CARGO_BIN_EXE_annfile");

/// Enough rows to be searched through a graph and not by a scan.
pub const LARGE_ROWS: usize = 20_000;
pub const LARGE_DIM: usize = 16;
pub const LARGE_QUERIES: usize = 50;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Sandbox(TempDir::new().unwrap())
    }

    /// Holds `base.npy` and its index `x.ann`, and the origin as the one query of `q.npy`.
    pub fn with_triangles() -> Self {
        Self::with_index(&TRIANGLES, &[0.0, 0.0], 2)
    }

    pub fn with_large_index() -> Self {
        let base = whole_numbers(LARGE_ROWS * LARGE_DIM, 1);
        Self::with_index(&base, &whole_numbers(LARGE_QUERIES * LARGE_DIM, 2), LARGE_DIM)
    }

    pub fn with_index(base: &[f32], queries: &[f32], dim: usize) -> Self {
        let sandbox = Self::new();
        sandbox.write("base.npy", npy_f32(base, dim));
        sandbox.write("q.npy", npy_f32(queries, dim));
        sandbox.run("build base.npy -o x.ann");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// For the tests that set up the streams themselves.
    pub fn process(&self, arguments: &str) -> std::process::Command {
        let mut process = std::process::Command::new(BINARY);
        process.current_dir(self.0.path()).args(arguments.split(' '));
        process
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::from_std(self.process(arguments));
        command.timeout(Duration::from_secs(300));
        command
    }

    /// Expects success, and returns standard output.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.pipe(&[], arguments)
    }

    #[track_caller]
    pub fn pipe(&self, stdin: &[u8], arguments: &str) -> String {
        let outcome = self.command(arguments).write_stdin(stdin).assert().success();
        String::from_utf8(outcome.get_output().stdout.clone()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self, arguments: &str) -> Vec<Value> {
        self.run(arguments).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Expects success and no results, and returns standard error.
    #[track_caller]
    pub fn says(&self, arguments: &str) -> String {
        let outcome = self.command(arguments).assert().success().stdout("");
        String::from_utf8(outcome.get_output().stderr.clone()).unwrap()
    }

    #[track_caller]
    pub fn info(&self, index: &str) -> Value {
        self.json_lines(&format!("info {index} --json")).remove(0)
    }

    /// The rows of an index as the library reads them.
    pub fn rows(&self, index: &str) -> Vec<(u64, Vec<f32>)> {
        let index = annfile::Index::open(self.path(index)).unwrap();
        index.rows().map(|row| row.map(|row| (row.id.number().unwrap(), row.vector)).unwrap()).collect()
    }

    pub fn ids(&self, index: &str) -> Vec<u64> {
        self.rows(index).into_iter().map(|(id, _)| id).collect()
    }

    /// Changes a bit of the first place in the file that holds these values.
    pub fn damage(&self, name: &str, values: &[f32]) -> usize {
        let (mut file, bytes) = (self.read(name), encode(values, f32::to_le_bytes));
        let offset = file.windows(bytes.len()).position(|found| found == bytes).unwrap();
        file[offset] ^= 1;
        self.write(name, file);
        offset
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, message: &str) {
        self.fails(&mut self.command(arguments), 1, message);
    }

    #[track_caller]
    pub fn refuses_usage(&self, arguments: &str, message: &str) {
        self.fails(&mut self.command(arguments), 2, message);
    }

    /// Expects the status and the message, no results, and every file as it was.
    #[track_caller]
    pub fn fails(&self, command: &mut Command, status: i32, message: &str) {
        let before = self.contents();
        let outcome = command.assert().code(status).stdout("");
        let stderr = String::from_utf8_lossy(&outcome.get_output().stderr);
        assert!(stderr.contains(message), "expected {message:?} in {stderr:?}");
        assert!(self.contents() == before, "files were changed by a run that said {stderr:?}");
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), path.is_file().then(|| fs::read(path).unwrap()))).collect()
    }
}
