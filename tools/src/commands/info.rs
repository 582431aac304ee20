//! `annfile info`: what an index holds and where its bytes go, for people or as JSON.

use std::io::{self, Write};
use std::path::PathBuf;

use annfile::{Field, IdKind, Index, Info, Method, SegmentInfo};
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

/// Each part by the name of its option, or null where it does not apply.
fn method_parts(method: &Method) -> [(&'static str, Value); 12] {
    // An f32 would gain digits on its way into JSON.
    let short = |weight: Option<f32>| weight.and_then(|weight| weight.to_string().parse::<f64>().ok());
    [
        ("projection", json!(method.projection.map(|it| it.name()))),
        ("quantizer", json!(method.quantizer.map(|it| it.name()))),
        ("bits", json!(method.bits)),
        ("given_code_bytes", json!(method.given_code_bytes)),
        ("tables", json!(method.tables)),
        ("column_bits", json!(method.column_bits)),
        ("alpha", json!(short(method.alpha))),
        ("beta", json!(short(method.beta))),
        ("graph", json!(method.graph.map(|it| it.name()))),
        ("degree", json!(method.degree)),
        ("max_hamming", json!(method.max_hamming)),
        ("rounds", json!(method.rounds)),
    ]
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
        "method": Value::from_iter(method_parts(&info.method)),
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
    json!({
        "rows": segment.rows,
        "deleted_rows": segment.deleted_rows,
        "stored_as": segment.stored_as,
        "code_bits": segment.code_bits,
        "tables": segment.tables,
        "knn_edges": segment.knn_edges,
        "posted_indices": segment.posted_indices,
        "index": index,
    })
}

fn write_facts(out: impl Write, index: &Index, info: &Info) -> io::Result<()> {
    let mut table = TabWriter::new(out);
    writeln!(table, "rows\t{}", info.rows)?;
    writeln!(table, "dimension\t{}", info.dim)?;
    writeln!(table, "metric\t{}", info.metric)?;
    writeln!(table, "element\t{}", info.element)?;
    writeln!(table, "store\t{}", info.store)?;
    for (part, value) in method_parts(&info.method).iter().filter(|(_, value)| !value.is_null()) {
        writeln!(table, "{}\t{}", part.replace('_', " "), value.to_string().trim_matches('"'))?;
    }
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
    let edges =
        |count| format!("{} ({:.1} a row)", counted(count, "edge"), count as f64 / segment.rows as f64);
    let mut parts = Vec::new();
    if segment.code_bits > 0 {
        parts.push(format!("hash codes of {}", counted(segment.code_bits as u64, "bit")));
    }
    if segment.tables > 0 {
        parts.push(format!("{} of buckets", counted(segment.tables as u64, "table")));
    }
    parts.extend(segment.posted_indices.map(|count| format!("postings for {}", counted(count, "dimension"))));
    parts.extend(segment.knn_edges.map(|count| format!("a kNN graph of {}", edges(count))));
    if let Some(index) = &segment.index {
        let (anchors, buckets) =
            (counted(index.anchors as u64, "anchor"), counted(index.buckets as u64, "bucket"));
        parts.push(format!("codes of {} bytes, bits by plane {:?}", index.code_bytes, index.plane_bits));
        parts.push(format!("{anchors}, {buckets}, {}", edges(index.edges)));
    }
    writeln!(out, "{}", if parts.is_empty() { ", searched by a scan" } else { "" })?;
    parts.iter().try_for_each(|part| writeln!(out, "  {part}"))
}
