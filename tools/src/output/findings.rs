//! What `fsck` and its salvage have found, for people or as JSON.

use std::io::{self, Write};

use annfile::{FsckReport, IdRef, IdSet, Salvaged};
use anyhow::Result;
use serde::{Serialize, Serializer};

use super::destination::Destination;
use super::{counted, number_table, some_of, write_json_line};

#[derive(Default, Serialize)]
pub struct Findings {
    ok: bool,
    problems: Vec<Problem>,
    unlisted_problems: u64,
    notes: Vec<String>,
    rows: Option<u64>,
    file_bytes: u64,
    bytes: Vec<Share>,
    pub salvage: Option<Losses>,
}

#[derive(Serialize)]
struct Problem {
    section: &'static str,
    offset: u64,
    problem: String,
}

#[derive(Serialize)]
struct Share {
    name: &'static str,
    bytes: u64,
}

#[derive(Serialize)]
pub struct Losses {
    rows: u64,
    lost_ids: Ids,
    lost_unnamed_rows: u64,
    doubtful_ids: Ids,
    lost_fields: Vec<LostField>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct LostField {
    name: Option<String>,
    ids: Ids,
}

struct Ids(IdSet);

/// Numbers come in runs, each as its first and its last.
#[derive(Serialize)]
#[serde(untagged)]
enum Run<'a> {
    Numbers([Option<u64>; 2]),
    Text(&'a str),
}

impl Serialize for Ids {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.runs().map(|run| match run.into_inner() {
            (IdRef::Text(text), _) => Run::Text(text),
            (first, last) => Run::Numbers([first.number(), last.number()]),
        }))
    }
}

impl From<FsckReport> for Findings {
    fn from(report: FsckReport) -> Self {
        let problem =
            |it: annfile::Problem| Problem { section: it.section, offset: it.offset, problem: it.problem };
        Findings {
            ok: report.is_ok(),
            problems: report.problems.into_iter().map(problem).collect(),
            unlisted_problems: report.unlisted_problems,
            notes: report.notes,
            rows: report.rows,
            file_bytes: report.file_bytes,
            bytes: report.bytes.into_iter().map(|(name, bytes)| Share { name, bytes }).collect(),
            salvage: None,
        }
    }
}

impl From<Salvaged> for Losses {
    fn from(salvaged: Salvaged) -> Self {
        let lost_field = |it: annfile::LostField| LostField { name: it.name, ids: Ids(it.ids) };
        Losses {
            rows: salvaged.index.len(),
            lost_ids: Ids(salvaged.lost_ids),
            lost_unnamed_rows: salvaged.lost_unnamed_rows,
            doubtful_ids: Ids(salvaged.doubtful_ids),
            lost_fields: salvaged.lost_fields.into_iter().map(lost_field).collect(),
            notes: salvaged.notes,
        }
    }
}

impl Findings {
    /// For a file that only salvage has recognised as an index.
    pub fn without_header(file_bytes: u64) -> Self {
        let problem = "the magic number is missing, so the rest was not checked".to_owned();
        Findings {
            problems: vec![Problem { section: "header", offset: 0, problem }],
            file_bytes,
            bytes: vec![Share { name: "unchecked", bytes: file_bytes }],
            ..Findings::default()
        }
    }

    pub fn problem_count(&self) -> u64 {
        self.problems.len() as u64 + self.unlisted_problems
    }

    pub fn print(&self, mut out: Destination, as_json: bool) -> Result<()> {
        if as_json { write_json_line(&mut out, self) } else { self.write_text(&mut out) }?;
        out.commit()
    }

    fn write_text(&self, out: &mut Destination) -> io::Result<()> {
        let mut table = number_table(&mut *out);
        writeln!(table, "use\tbytes\tshare\t")?;
        for Share { name, bytes } in &self.bytes {
            writeln!(table, "{name}\t{bytes}\t{:.1}%\t", 100.0 * *bytes as f64 / self.file_bytes as f64)?;
        }
        table.flush()?;
        let rows = self.rows.map_or("an unknown number of rows".to_owned(), |rows| counted(rows, "row"));
        writeln!(out, "\n{} in {}", rows, counted(self.file_bytes, "byte"))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))?;
        for Problem { section, offset, problem } in &self.problems {
            writeln!(out, "problem: {section}, offset {offset}: {problem}")?;
        }
        if self.unlisted_problems > 0 {
            writeln!(out, "and {}", counted(self.unlisted_problems, "other problem"))?;
        }
        self.salvage.as_ref().map_or(Ok(()), |losses| losses.write_text(out))
    }
}

impl Losses {
    fn write_text(&self, out: &mut Destination) -> io::Result<()> {
        writeln!(out, "\nsaved: {}", counted(self.rows, "row"))?;
        write_runs(out, "lost", &self.lost_ids)?;
        if self.lost_unnamed_rows > 0 {
            writeln!(out, "lost: {} whose ids cannot be read", counted(self.lost_unnamed_rows, "row"))?;
        }
        write_runs(out, "saved, but perhaps deleted or replaced before", &self.doubtful_ids)?;
        for LostField { name, ids } in &self.lost_fields {
            let what = name.as_ref().map_or("their fields".to_owned(), |name| format!("the field {name:?}"));
            write_runs(out, &format!("saved without {what}"), ids)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))
    }
}

fn write_runs(out: &mut Destination, fate: &str, Ids(ids): &Ids) -> io::Result<()> {
    let names = ids.runs().map(|run| match run.into_inner() {
        (first, last) if first == last => format!("{first:#}"),
        (first, last) => format!("{first} to {last}"),
    });
    match ids.len() {
        0 => Ok(()),
        rows => writeln!(out, "{fate}: {} ({})", counted(rows, "id"), some_of(names)),
    }
}
