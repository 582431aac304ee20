//! What `annfile novelty` reports of a whole run: counts, times, threads and the detection cost.

use std::path::{Path, PathBuf, absolute};
use std::time::Instant;

use annfile::novelty::{DetPoint, DetectionCost, Detector, Verdict};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Args;
use crate::failure::WrongUsage;
use crate::output::{Axis, Curve, Destination, Panel, Plot, Scale, counted, say, write_json_line};

/// So many skipped records are named. The rest are only counted.
const MOST_NAMED: u64 = 10;
/// When there are so many marks of the time, every other one is dropped.
const MOST_MARKS: usize = 4096;

pub struct Summary {
    stats: Option<Destination>,
    plot: Option<Destination>,
    /// None if labels are ignored.
    cost: Option<DetectionCost>,
    expects_labels: bool,
    /// The number of this run's first document in the stream.
    first_doc: u64,
    documents: u64,
    skipped: u64,
    start: Instant,
    seconds: f64,
    /// The seconds after which each multiple of `stride` documents was reached, from 0.
    marks: Vec<f64>,
    stride: u64,
}

impl Summary {
    /// Call it before the work, so that an unusable path costs no time.
    pub fn begin(args: &Args, inputs: &[&Path], out: &Destination) -> Result<Summary> {
        let state = args.state.as_ref().map(absolute).transpose()?;
        let create = |path: &PathBuf| {
            let file = Destination::create(path, inputs)?;
            let taken = |by| WrongUsage(format!("{} is taken by {by}; name another file", path.display()));
            ensure!(!file.collides_with(out), taken("the results"));
            ensure!(Some(absolute(path)?) != state, taken("--state"));
            Ok(file)
        };
        let (stats, plot) =
            (args.stats.as_ref().map(create).transpose()?, args.plot.as_ref().map(create).transpose()?);
        ensure!(
            !stats.as_ref().zip(plot.as_ref()).is_some_and(|(stats, plot)| stats.collides_with(plot)),
            WrongUsage("--stats and --plot name the same file".into())
        );
        Ok(Summary {
            stats,
            plot,
            cost: (!args.no_label).then(DetectionCost::default),
            expects_labels: args.label.is_some(),
            first_doc: 0,
            documents: 0,
            skipped: 0,
            start: Instant::now(),
            seconds: 0.0,
            marks: vec![0.0],
            stride: 1,
        })
    }

    pub fn start_clock(&mut self) {
        self.start = Instant::now();
    }

    pub fn stop_clock(&mut self) {
        self.seconds = self.start.elapsed().as_secs_f64();
    }

    pub fn count(&mut self, verdict: &Verdict, label: Option<&str>) {
        if let Some((cost, label)) = self.cost.as_mut().zip(label) {
            cost.add(label, verdict.novelty);
        }
        self.first_doc = verdict.doc - self.documents;
        self.documents += 1;
        if self.documents.is_multiple_of(self.stride) {
            self.marks.push(self.start.elapsed().as_secs_f64());
            if self.marks.len() > MOST_MARKS {
                self.marks = self.marks.iter().copied().step_by(2).collect();
                self.stride *= 2;
            }
        }
    }

    pub fn skip(&mut self, cause: &anyhow::Error) {
        self.skipped += 1;
        if self.skipped <= MOST_NAMED {
            say(&format!("note: skipped {cause:#}"));
        }
    }

    fn best(&self) -> Option<(DetPoint, usize)> {
        self.cost.as_ref().and_then(|cost| Some((cost.best()?, cost.events())))
    }

    pub fn tell(&self, detector: &Detector) {
        let skipped =
            (self.skipped > 0).then(|| format!(", and skipped {}", counted(self.skipped, "bad record")));
        let documents = counted(self.documents, "document");
        say(&format!("Scored {documents} in {:.1} s{}.", self.seconds, skipped.unwrap_or_default()));
        if !detector.fastest_threads().is_empty() {
            say("The fastest-growing threads, by their most documents among 10,000 in a row:");
            say(&format!("{:>9}  {:>9}  {:>9}", "thread", "documents", "up to doc"));
        }
        for it in detector.fastest_threads() {
            say(format!("{:>9}  {:>9}  {:>9}  {}", it.thread, it.documents, it.peak, it.text).trim_end());
        }
        let Some((DetPoint { threshold, miss, false_alarm, cost, .. }, events)) = self.best() else {
            if self.expects_labels {
                say("note: no document has a label, so there is no detection cost");
            }
            return;
        };
        let place = match threshold.is_finite() {
            true => format!("at threshold {threshold:.4}"),
            false => "by flagging nothing".into(),
        };
        say(&format!(
            "Minimum normalised detection cost {cost:.4} {place}, over {}: {:.1}% misses, {:.2}% false alarms.",
            counted(events as u64, "event"),
            100.0 * miss,
            100.0 * false_alarm
        ));
        if self.first_doc > 0 {
            say(
                "note: the state keeps no labels, so each event's first document in this run counts as its first story",
            );
        }
    }

    pub fn write_files(mut self) -> Result<()> {
        if let Some(mut out) = self.stats.take() {
            write_json_line(&mut out, &self.stats_object())?;
            out.commit()?;
        }
        let Some(out) = self.plot.take() else { return Ok(()) };
        let (cost, (best, _)) = self.cost.as_ref().zip(self.best()).context(match self.expects_labels {
            true => "--plot: no record has a value in the column that --label names",
            false => "--plot: no document has a label; name the column of the events with --label",
        })?;
        det_plot(&cost.curve(), &best).write(out)
    }

    fn stats_object(&self) -> Value {
        let end_of = |tenth: usize| match (self.marks.len() - 1) * tenth / 10 {
            _ if tenth == 10 => (self.documents, self.seconds),
            mark => (mark as u64 * self.stride, self.marks[mark]),
        };
        let tenths = (0..10).map(|tenth| (end_of(tenth), end_of(tenth + 1)));
        let tenths = tenths.map(|(from, to)| json!({"documents": to.0 - from.0, "seconds": to.1 - from.1}));
        let best = self.best();
        json!({
            "documents": self.documents,
            "skipped": self.skipped,
            "seconds": self.seconds,
            "tenths": Vec::from_iter(tenths),
            "events": best.map_or(0, |(_, events)| events),
            "min_cost": best.map(|(best, _)| best.cost),
            "threshold": best.map(|(best, _)| best.threshold),
            "miss": best.map(|(best, _)| best.miss),
            "false_alarm": best.map(|(best, _)| best.false_alarm),
        })
    }
}

fn det_plot(curve: &[DetPoint], best: &DetPoint) -> Plot {
    let place = |point: &DetPoint| (point.false_alarm, point.miss);
    let least =
        Curve { is_rings: true, ..Curve::line(format!("minimum cost {:.3}", best.cost), [place(best)]) };
    let panel = Panel {
        title: None,
        x: Axis::new("false alarms", Scale::NormalDeviate),
        y: Axis::new("misses", Scale::NormalDeviate),
        curves: vec![Curve::line("all thresholds", curve.iter().map(place)), least],
    };
    Plot { title: Some("Detection error trade-off".into()), panels: vec![panel] }
}
