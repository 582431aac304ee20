//! Parquet, decoded page by page, so that the size of a row group does not matter.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{Compression, LogicalType, Type};
use parquet::file::metadata::ParquetMetaData;

use super::plan::Plan;
use super::reader;
use super::values::UUID;
use crate::{BATCH_ROWS, Options, Reader, Source};

const MAGIC: &[u8; 4] = b"PAR1";
/// Of decoded values. A batch then stays in the cache until it has been copied.
const BATCH_BYTES: u64 = 2 << 20;
const DAMAGED: &str = "its Parquet footer cannot be read";

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(source.head().starts_with(MAGIC), "it is not a Parquet file: it does not begin with PAR1");
    let mut file = source.into_file(u64::MAX)?;
    ensure!(
        &read_at(&mut file, SeekFrom::End(-(MAGIC.len() as i64)))? == MAGIC,
        "it is cropped: it begins as Parquet does, but lacks the footer at the end"
    );
    let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).context(DAMAGED)?;
    check_is_one_file(&mut file, metadata.metadata())?;
    let metadata = with_better_types(metadata)?;
    let rows = metadata.metadata().file_metadata().num_rows().try_into().context(DAMAGED)?;
    let mut plan = Plan::new(metadata.schema(), Some(rows), options)?;
    plan.project();
    let mask = ProjectionMask::roots(metadata.parquet_schema(), plan.roots.iter().copied());
    let batch_rows = batch_rows(metadata.metadata(), &mask)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let batches = builder.with_projection(mask).with_batch_size(batch_rows).build().context(DAMAGED)?;
    reader::open(plan, Box::new(batches.map(|batch| Ok(batch?))))
}

fn read_at<const N: usize>(file: &mut File, place: SeekFrom) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(place)?;
    Ok(file.read_exact(&mut bytes).map(|()| bytes)?)
}

/// Of files joined end to end only the last footer is read, and its offsets lead into the first file.
fn check_is_one_file(file: &mut File, metadata: &ParquetMetaData) -> Result<()> {
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let parts = chunks.flat_map(|chunk| {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let others = [
            chunk.column_index_offset().zip(chunk.column_index_length()),
            chunk.offset_index_offset().zip(chunk.offset_index_length()),
            chunk.bloom_filter_offset().zip(chunk.bloom_filter_length()),
        ];
        let others = others.into_iter().flatten().map(|(start, length)| (start, i64::from(length)));
        others.chain([(start, chunk.compressed_size())])
    });
    let data_bytes = parts.map(|(start, length)| i128::from(start) + i128::from(length)).max();
    let footer_bytes = i128::from(u32::from_le_bytes(read_at(file, SeekFrom::End(-8))?)) + 8;
    let last_start =
        i128::from(file.metadata()?.len()) - footer_bytes - data_bytes.unwrap_or(MAGIC.len() as i128);
    if let Ok(seam) = u64::try_from(last_start - MAGIC.len() as i128) {
        ensure!(
            read_at(file, SeekFrom::Start(seam)).ok() != Some(*b"PAR1PAR1"),
            "it is several Parquet files joined end to end; give each by its name"
        );
    }
    Ok(())
}

/// Marks UUIDs, and reads the INT96 times of Spark and Hive in their own microseconds. As nanoseconds,
/// such a date as 9999-12-31 would wrap round.
fn with_better_types(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let mut keys = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let has_arrow_types = keys.any(|entry| entry.key == ARROW_SCHEMA_META_KEY);
    let stored_types = metadata.parquet_schema().root_schema().get_fields();
    let improve = |(field, stored): (&Arc<Field>, &Arc<parquet::schema::types::Type>)| {
        let mut field = Field::clone(field);
        if stored.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid) {
            field.metadata_mut().insert("ARROW:extension:name".to_owned(), UUID.to_owned());
        }
        let is_int96 = stored.is_primitive() && stored.get_physical_type() == Type::INT96;
        if is_int96 && !has_arrow_types && matches!(field.data_type(), DataType::Timestamp(..)) {
            field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
        }
        field
    };
    let fields: Vec<Field> = metadata.schema().fields().iter().zip(stored_types).map(improve).collect();
    let schema = Schema::new(fields).with_metadata(metadata.schema().metadata.clone());
    if schema == **metadata.schema() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options).context(DAMAGED)
}

/// Goes by the row group with the largest rows, and checks that each can be decompressed.
fn batch_rows(metadata: &ParquetMetaData, mask: &ProjectionMask) -> Result<usize> {
    let mut row_bytes = 1;
    for group in metadata.row_groups() {
        let mut group_bytes = 0_u64;
        for (_, column) in group.columns().iter().enumerate().filter(|&(leaf, _)| mask.leaf_included(leaf)) {
            ensure!(
                !matches!(column.compression(), Compression::BROTLI(_) | Compression::LZO),
                "it is compressed with brotli or LZO; save it with snappy, gzip, zstd or lz4"
            );
            // Values that a dictionary has shrunk take their full size again.
            let bytes = column.uncompressed_size().max(column.num_values().saturating_mul(4));
            group_bytes = group_bytes.saturating_add(bytes.unsigned_abs());
        }
        row_bytes = row_bytes.max(group_bytes.checked_div(group.num_rows().unsigned_abs()).unwrap_or(0));
    }
    Ok((BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS as u64) as usize)
}
