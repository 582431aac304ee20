//! `annfile info`: what an index holds and where its bytes go, for people or as JSON.

use std::io::{self, Write};
use std::path::PathBuf;

use annfile::{Field, IdKind, Index, Info, SegmentInfo};
use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use tabwriter::TabWriter;

use crate::output::{self, Destination, counted};

const AFTER_HELP: &str = "\
Examples:
  annfile info vectors.ann
  annfile info vectors.ann --json | jq .rows";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to describe
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let index = Index::open(&args.index)?;
    let info = index.info()?;
    let mut out = Destination::stdout();
    if args.json {
        output::write_json_line(&mut out, &as_json(&index, &info))?;
    } else {
        write_facts(&mut out, &index, &info)?;
        write_fields(&mut out, index.fields())?;
        write_sections(&mut out, &info)?;
        for (number, segment) in info.segments.iter().enumerate() {
            write_segment(&mut out, number, segment)?;
        }
    }
    out.commit()
}

fn deleted_rows(info: &Info) -> u64 {
    info.segments.iter().map(|segment| segment.deleted_rows).sum()
}

fn as_json(index: &Index, info: &Info) -> Value {
    let sections = info.sections.iter().map(|it| json!({"name": it.name, "bytes": it.bytes, "hot": it.hot}));
    let fields = index.fields().iter().map(|it| json!({"name": it.name(), "type": it.field_type().name()}));
    json!({
        "rows": info.rows,
        "dim": info.dim,
        "metric": info.metric.to_string(),
        "element": info.element.to_string(),
        "store": info.store.to_string(),
        "id_kind": index.id_kind().map(IdKind::name),
        "fields": fields.collect::<Value>(),
        "tuned": index.is_tuned(),
        "commit": info.commit,
        "deleted_rows": deleted_rows(info),
        "metadata_bytes": index.metadata().len(),
        "segments": info.segments.len(),
        "file_bytes": info.file_bytes,
        "reclaimable_bytes": info.reclaimable_bytes,
        "hot_bytes": info.hot_bytes,
        "format_version": info.format_version,
        "sections": sections.collect::<Value>(),
        "segment_details": info.segments.iter().map(segment_as_json).collect::<Value>(),
    })
}

fn segment_as_json(segment: &SegmentInfo) -> Value {
    let index = segment.index.as_ref().map(|index| {
        json!({
            "code_bytes": index.code_bytes,
            "plane_bits": index.plane_bits,
            "anchors": index.anchors,
            "buckets": index.buckets,
            "edges": index.edges,
        })
    });
    json!({"rows": segment.rows, "deleted_rows": segment.deleted_rows, "stored_as": segment.stored_as, "index": index})
}

fn write_facts(out: impl Write, index: &Index, info: &Info) -> io::Result<()> {
    let mut table = TabWriter::new(out);
    writeln!(table, "rows\t{}", info.rows)?;
    writeln!(table, "dimension\t{}", info.dim)?;
    writeln!(table, "metric\t{}", info.metric)?;
    writeln!(table, "element\t{}", info.element)?;
    writeln!(table, "store\t{}", info.store)?;
    writeln!(table, "id kind\t{}", index.id_kind().map_or("set by the first row", IdKind::name))?;
    writeln!(table, "fields\t{}", index.fields().len())?;
    writeln!(table, "tuned\t{}", if index.is_tuned() { "yes" } else { "no" })?;
    writeln!(table, "commit\t{}", info.commit)?;
    writeln!(table, "deleted rows\t{}", deleted_rows(info))?;
    writeln!(table, "metadata\t{}", HumanBytes(index.metadata().len() as u64))?;
    writeln!(table, "segments\t{}", info.segments.len())?;
    writeln!(table, "file size\t{}", HumanBytes(info.file_bytes))?;
    writeln!(table, "reclaimable\t{}", HumanBytes(info.reclaimable_bytes))?;
    writeln!(table, "hot part\t{} (this much memory keeps searches fast)", HumanBytes(info.hot_bytes))?;
    writeln!(table, "format version\t{}", info.format_version)?;
    table.flush()
}

fn write_fields(out: impl Write, fields: &[Field]) -> io::Result<()> {
    let mut table = TabWriter::new(out);
    if !fields.is_empty() {
        writeln!(table, "\nfield\ttype")?;
    }
    for field in fields {
        writeln!(table, "{}\t{}", output::printable(field.name()), field.field_type())?;
    }
    table.flush()
}

fn write_sections(out: impl Write, info: &Info) -> io::Result<()> {
    let mut table = output::number_table(out);
    writeln!(table, "\nsection\tbytes\tshare\thot\t")?;
    for section in &info.sections {
        let percent = 100.0 * section.bytes as f64 / info.file_bytes as f64;
        let hot = if section.hot { "yes" } else { "no" };
        writeln!(table, "{}\t{}\t{percent:.1}%\t{hot}\t", section.name, section.bytes)?;
    }
    table.flush()
}

fn write_segment(mut out: impl Write, number: usize, segment: &SegmentInfo) -> io::Result<()> {
    write!(out, "\nsegment {number}: {} stored as {}", counted(segment.rows, "row"), segment.stored_as)?;
    if segment.deleted_rows > 0 {
        write!(out, ", {} of them deleted", segment.deleted_rows)?;
    }
    let Some(index) = &segment.index else {
        return writeln!(out, ", searched by a scan");
    };
    writeln!(out, "\n  codes of {} bytes, bits by plane {:?}", index.code_bytes, index.plane_bits)?;
    writeln!(
        out,
        "  {}, {}, {} ({:.1} a row)",
        counted(index.anchors as u64, "anchor"),
        counted(index.buckets as u64, "bucket"),
        counted(index.edges, "edge"),
        index.edges as f64 / segment.rows as f64
    )
}
