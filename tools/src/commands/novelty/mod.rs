//! `annfile novelty`: says of each document of a stream how new it is.

mod args;
mod arrivals;
mod signals;
mod summary;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use annfile::novelty::Detector;
use annfile_import::{Post, check_stdin_used_once, name_of};
use anyhow::{Context, Result, anyhow, ensure};

use crate::failure::{describe, is_closed_pipe};
use crate::input::say_notes;
use crate::output::{Destination, VerdictWriter, check_index_output, counted, folder_of, say};
pub use args::Args;
use arrivals::Arrival;
use signals::Signals;
use summary::Summary;

/// How soon a signal is noticed while the input is idle, and the longest that a result waits while it is not.
const TICK: Duration = Duration::from_millis(50);

pub fn run(args: &Args) -> Result<()> {
    let inputs: Vec<&Path> = args.inputs.iter().map(AsRef::as_ref).collect();
    check_stdin_used_once(&inputs)?;
    let out = Destination::stdout();
    let summary = Summary::begin(args, &inputs, &out)?;
    let detector = open_detector(args, &inputs)?;
    let mut run = Run {
        args,
        to_pass: if args.skip_seen { detector.documents() } else { 0 },
        detector,
        writer: VerdictWriter::new(out, args.json),
        summary,
        signals: Signals::catch()?,
        flushed: Instant::now(),
        saved: Instant::now(),
    };
    run.summary.start_clock();
    let outcome = run.take_all(&arrivals::start(args.inputs.clone(), args.stream_options()));
    run.end(outcome)
}

fn open_detector(args: &Args, inputs: &[&Path]) -> Result<Detector> {
    let detector = args.new_detector()?;
    let Some(path) = &args.state else { return Ok(detector) };
    check_index_output(path, inputs)?;
    check_writable(path).with_context(|| format!("cannot save the state in {}", path.display()))?;
    let detector = Detector::resume(path, args.detector_options())?;
    if detector.documents() > 0 {
        say(&format!("Resumed {} after {}.", path.display(), counted(detector.documents(), "document")));
    }
    Ok(detector)
}

fn check_writable(path: &Path) -> io::Result<()> {
    if path.exists() {
        File::options().write(true).open(path)?;
    }
    tempfile::tempfile_in(folder_of(path)).map(drop)
}

/// Why a run cannot go on.
enum Halt {
    /// All results so far can still be written.
    Input(anyhow::Error),
    Output(anyhow::Error),
    Saving(anyhow::Error),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Halt {
        Halt::Output(error.into())
    }
}

struct Run<'a> {
    args: &'a Args,
    detector: Detector,
    writer: VerdictWriter,
    summary: Summary,
    signals: Signals,
    /// The documents that `--skip-seen` has yet to pass over.
    to_pass: u64,
    flushed: Instant,
    saved: Instant,
}

impl Run<'_> {
    /// Returns at the end of the input, or on a signal.
    fn take_all(&mut self, arrivals: &Receiver<Arrival>) -> Result<(), Halt> {
        while !self.signals.has_come() {
            match arrivals.recv_timeout(TICK) {
                Ok(Arrival::Some { input, arrived }) => {
                    let name = name_of(&self.args.inputs[input]);
                    say_notes(arrived.notes.iter().map(|note| format!("{name}: {note}")));
                    for post in arrived.posts {
                        if self.signals.has_come() {
                            break;
                        }
                        self.take(post, &name)?;
                        if self.flushed.elapsed() >= TICK {
                            self.flush_and_save_if_due()?;
                        }
                    }
                }
                Ok(Arrival::End(outcome)) => {
                    return outcome.and_then(|()| self.check_all_passed()).map_err(Halt::Input);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Halt::Input(anyhow!("the reading has failed")));
                }
            }
            self.flush_and_save_if_due()?;
        }
        Ok(())
    }

    fn take(&mut self, post: Result<Post>, input: &str) -> Result<(), Halt> {
        let judged = post.and_then(|post| {
            // What the detector has refused before, it has not counted.
            let verdict = match self.to_pass {
                0 => {
                    self.detector.observe(post.document(), post.text.as_deref().unwrap_or_default()).map(Some)
                }
                _ => self.detector.check(post.document()).map(|()| None),
            };
            Ok((verdict.map_err(|error| refusal(error, &post))?, post))
        });
        match judged.with_context(|| input.to_owned()) {
            Ok((None, _)) => self.to_pass -= 1,
            Ok((Some(verdict), post)) => {
                self.summary.count(&verdict, post.label.as_deref());
                if self.args.threshold.is_none_or(|threshold| verdict.novelty >= threshold) {
                    self.writer.write(&verdict, &post, &self.detector)?;
                }
            }
            Err(error) if self.args.skip_bad => self.summary.skip(&error),
            Err(error) => return Err(Halt::Input(anyhow!("{error:#}; --skip-bad skips such records"))),
        }
        Ok(())
    }

    fn check_all_passed(&self) -> Result<()> {
        let seen = self.detector.documents();
        ensure!(
            self.to_pass == 0,
            "--skip-seen: the state has seen {}, but the input has only {}",
            counted(seen, "document"),
            seen - self.to_pass
        );
        Ok(())
    }

    /// The results go first, so that the state counts none that is unwritten.
    fn flush_and_save_if_due(&mut self) -> Result<(), Halt> {
        self.writer.flush()?;
        if self.saved.elapsed() >= self.args.save_every {
            self.save().map_err(Halt::Saving)?;
        }
        self.flushed = Instant::now();
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        if let Some(path) = &self.args.state {
            self.detector
                .save(path)
                .with_context(|| format!("cannot save the state in {}", path.display()))?;
        }
        self.saved = Instant::now();
        Ok(())
    }

    fn end(mut self, outcome: Result<(), Halt>) -> Result<()> {
        self.summary.stop_clock();
        let (bad_input, written) = match outcome {
            Ok(()) => (None, self.writer.finish().map_err(Into::into)),
            Err(Halt::Input(error)) => (Some(error), self.writer.flush().map_err(Into::into)),
            Err(Halt::Output(error)) => (None, Err(error)),
            Err(Halt::Saving(error)) => return Err(error),
        };
        // Whoever closes a pipe wants no more results. After any other failure they are still owed, so the state
        // stays as it was last saved.
        let is_quiet = written.as_ref().is_err_and(is_closed_pipe);
        if !is_quiet {
            written?;
        }
        let saved = self.save();
        if let Some(error) = bad_input {
            saved.unwrap_or_else(|error| say(&format!("error: {}", describe(&error))));
            return Err(error);
        }
        saved?;
        if !is_quiet {
            self.summary.tell(&self.detector);
        }
        self.summary.write_files()?;
        self.signals.end_as_asked()
    }
}

fn refusal(error: annfile::Error, post: &Post) -> anyhow::Error {
    match error {
        annfile::Error::NotFinite { column, .. } => {
            anyhow!("{}, column {column}: the value is NaN or infinite", post.place)
        }
        _ => anyhow!("{}: {error}", post.place),
    }
}
