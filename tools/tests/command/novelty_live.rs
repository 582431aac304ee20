//! `annfile novelty` on a pipe that stays open: prompt results, saves, signals and closed outputs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use annfile::novelty::{Detector, Options};

use crate::files::fvecs;
use crate::novelty::{NOVELTY, POSTS, lines, outcome};
use crate::sandbox::Sandbox;

/// Only a run that hangs takes so long.
const PATIENCE: Duration = Duration::from_secs(120);

struct Live {
    child: Child,
    stdin: ChildStdin,
    results: Receiver<String>,
}

fn spawn(sandbox: &Sandbox, options: &str, stdout: impl Into<Stdio>) -> Child {
    let mut process = sandbox.process(&format!("{NOVELTY} --json {options}"));
    process.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap()
}

impl Live {
    fn start(sandbox: &Sandbox, options: &str) -> Live {
        let mut child = spawn(sandbox, options, Stdio::piped());
        let (stdout, (sender, results)) = (BufReader::new(child.stdout.take().unwrap()), sync_channel(0));
        thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap() + "\n")));
        Live { stdin: child.stdin.take().unwrap(), child, results }
    }

    fn answer(&mut self, bytes: impl AsRef<[u8]>) -> String {
        self.stdin.write_all(bytes.as_ref()).unwrap();
        self.results.recv_timeout(PATIENCE).unwrap()
    }

    /// Returns the results that were still to come. The input stays open.
    fn stop(self, signal: i32) -> (String, Output) {
        let kill = format!("kill -{signal} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let rest = std::iter::from_fn(|| self.results.recv_timeout(PATIENCE).ok()).collect();
        let output = self.child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal), "{output:?}");
        (rest, output)
    }
}

fn saved_documents(sandbox: &Sandbox) -> u64 {
    Detector::resume(sandbox.path("s.ann"), Options { tables: 4, bits: 4, ..Options::default() })
        .unwrap()
        .documents()
}

#[test]
fn each_record_is_answered_before_the_next_has_come() {
    let row = fvecs(&[1.0, 2.0], 2);
    let streams: [(&str, [&[u8]; 2]); 5] = [
        ("-", [b"a\n", b"a\n"]),
        ("-", [b"{\"text\": \"a\"}\n{\"te", b"xt\": \"a\"}\r\n"]),
        ("-", [b"1 1:1\n", b"1 1:1\n"]),
        ("--format csv", [b"n;text\n1;a\n2;\"a\n", b"\"\n"]),
        ("--format fvecs", [&row, &row]),
    ];
    for (options, [first, second]) in streams {
        let sandbox = Sandbox::new();
        let mut live = Live::start(&sandbox, options);
        assert!(live.answer(first).starts_with("{\"doc\":0,"));
        assert!(live.answer(second).contains("\"nearest\":0,"));
        drop(live.stdin);
        assert!(live.child.wait().unwrap().success());
    }
}

#[test]
fn a_signal_saves_while_the_input_is_idle_and_the_run_goes_on_as_if_unbroken() {
    let (sandbox, mut results) = (Sandbox::new(), String::new());
    for (signal, posts) in [(2, &POSTS[..2]), (15, &POSTS[2..])] {
        let mut live = Live::start(&sandbox, "--state s.ann");
        posts.iter().for_each(|post| results += &live.answer(lines(&[post])));
        live.stdin.write_all(b"half a li").unwrap();
        let (rest, output) = live.stop(signal);
        assert!(rest.is_empty() && String::from_utf8_lossy(&output.stderr).contains("Scored"), "{output:?}");
    }
    assert_eq!(results, outcome(&sandbox, lines(&POSTS), "--json", 0).0);
    assert_eq!(saved_documents(&sandbox), 5);
    sandbox.run("fsck s.ann");
}

/// Their results are more than a pipe holds.
fn many_posts() -> String {
    (0..4000).map(|post| format!("story {} of day {}\n", post % 97, post % 13)).collect()
}

#[test]
fn a_signal_within_a_file_saves_just_the_documents_that_were_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", many_posts());
    let mut live = Live::start(&sandbox, "a.txt --state s.ann");
    let before = live.answer("") + &live.stop(2).0;
    assert!(saved_documents(&sandbox) == before.lines().count() as u64 && before.lines().count() < 4000);
    let (after, _) = outcome(&sandbox, "", "a.txt --json --state s.ann --skip-seen", 0);
    assert!(before + &after == outcome(&sandbox, "", "a.txt --json", 0).0);
}

#[test]
fn an_idle_run_saves_at_intervals() {
    let sandbox = Sandbox::new();
    let mut live = Live::start(&sandbox, "--state s.ann --save-every 0.2");
    live.answer("a\n");
    let start = Instant::now();
    while saved_documents(&sandbox) == 0 {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(20));
    }
    live.stop(9);
    assert_eq!(saved_documents(&sandbox), 1);
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_state_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", many_posts());
    let mut child = spawn(&sandbox, "a.txt --state s.ann", Stdio::piped());
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert!((1..4000).contains(&saved_documents(&sandbox)));
}

#[cfg(target_os = "linux")]
#[test]
fn documents_whose_results_met_a_full_disk_are_not_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", lines(&POSTS));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = spawn(&sandbox, "a.txt --state s.ann --save-every 0", full).wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write standard output"), "{output:?}");
    assert_eq!((output.status.code(), saved_documents(&sandbox)), (Some(1), 0));
}

#[test]
fn a_line_without_end_is_refused_at_the_limit() {
    let sandbox = Sandbox::new();
    let mut child = spawn(&sandbox, "-", Stdio::piped());
    let mut stdin = child.stdin.take().unwrap();
    assert!((0..64).any(|_| stdin.write_all(&[b'x'; 1 << 16]).is_err()));
    let output = child.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 1: it is longer than"), "{output:?}");
}
