"""Parquet files and Ray Datasets as one run of rows, of which a worker can read any range, and read it again."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import ray

from ..errors import InputError, NotFoundError
from ._cluster import gather

BATCH_ROWS = 4096


def overlap(wanted: range, first: int, rows: int) -> range:
    """The wanted rows of a piece that starts at `first`, counted from there."""
    return range(max(wanted.start - first, 0), min(wanted.stop - first, rows))


@dataclass(frozen=True)
class Block:
    """A block of a Dataset, in Ray's object store."""

    table: ray.ObjectRef

    def describe(self) -> tuple[pa.Schema, int]:
        table = ray.get(self.table)
        return table.schema, len(table)

    def read(self, wanted: range) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Batches that cover the wanted rows, each with the number of its first row."""
        batches = ray.get(self.table).to_batches(BATCH_ROWS)
        return zip(accumulate(map(len, batches), initial=0), batches)


@dataclass(frozen=True)
class ParquetFile:
    path: Path

    def open(self) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(self.path, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False)
        except FileNotFoundError:
            raise NotFoundError(f"{self.path} is missing; every machine must see it at that path") from None
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"cannot read {self.path} as Parquet: {error}") from None

    def describe(self) -> tuple[pa.Schema, int]:
        with self.open() as file:
            schema, rows = file.schema_arrow, file.metadata.num_rows
        for name in range_indexes(schema, rows):
            schema = schema.append(pa.field(name, pa.int64()))
        return schema, rows

    def read(self, wanted: range) -> Iterator[tuple[int, pa.RecordBatch]]:
        with self.open() as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            starts, ranges = list(accumulate(sizes, initial=0)), range_indexes(file.schema_arrow, sum(sizes))
            groups = [group for group, size in enumerate(sizes) if overlap(wanted, starts[group], size)]
            first = starts[groups[0]]
            for batch in file.iter_batches(BATCH_ROWS, groups, use_threads=False):
                for name, values in ranges.items():
                    batch = batch.append_column(name, pa.array(values[first:first + len(batch)], pa.int64()))
                yield first, batch
                first += len(batch)
                if first >= wanted.stop:
                    return


Part = Block | ParquetFile


def range_indexes(schema: pa.Schema, rows: int) -> dict[str, range]:
    """The named columns that pandas keeps only in a file's metadata, which does not hold for a part of the file."""
    indexes = [index for index in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(index, dict)]
    ranges = {index["name"]: range(index["start"], index["stop"], index["step"]) for index in indexes}
    return {name: values for name, values in ranges.items() if name and name not in schema.names and len(values) == rows}


def parts_of(source: Any) -> list[Part]:
    if isinstance(source, (str, os.PathLike)):
        source = [source]
    if isinstance(source, (list, tuple)) and all(isinstance(path, (str, os.PathLike)) for path in source):
        return [ParquetFile(file) for path in source for file in parquet_files(Path(path).absolute())]
    # The import takes a second, which only those who have a Dataset have paid already.
    from ray.data import Dataset

    if not isinstance(source, Dataset):
        raise InputError(f"the source must be a Ray Dataset or paths of Parquet files, not a {type(source).__name__}")
    options = source.context.execution_options
    before, options.preserve_order = options.preserve_order, True
    try:
        return [Block(table) for table in source.to_arrow_refs()]
    finally:
        options.preserve_order = before


def parquet_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Spark and Hive keep their own notes under such names.
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "_")))
    if any(entry.is_dir() for entry in entries):
        raise InputError(f"{path} has subfolders; list the files, or use ray.data.read_parquet for partitions")
    return entries


@ray.remote
def describe(part: Part) -> tuple[pa.Schema, int]:
    return part.describe()


@dataclass(frozen=True)
class Source:
    """Parts in their order, each with its rows' numbers in the whole. All are read with one schema."""

    schema: pa.Schema
    parts: Sequence[tuple[Part, range]]

    @staticmethod
    def of(source: Any) -> "Source":
        found, schemas, parts, first = parts_of(source), [], [], 0
        for part, (schema, rows) in zip(found, gather([describe.remote(part) for part in found])):
            if rows:
                schemas.append(schema)
                parts.append((part, range(first, first + rows)))
                first += rows
        if not parts:
            raise InputError("the source has no rows")
        return Source(common_schema(schemas), parts)

    def __len__(self) -> int:
        return self.parts[-1][1].stop

    def within(self, wanted: range) -> "Source":
        return Source(self.schema, [(part, rows) for part, rows in self.parts if overlap(wanted, rows.start, len(rows))])

    def reader(self, wanted: range) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches(wanted))

    def batches(self, wanted: range) -> Iterator[pa.RecordBatch]:
        for part, rows in self.within(wanted).parts:
            for first, batch in part.read(overlap(wanted, rows.start, len(rows))):
                if kept := overlap(wanted, rows.start + first, len(batch)):
                    yield conformed(batch.slice(kept.start, len(kept)), self.schema)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """With it every shard has every field, of one type, so that a filter means the same in all."""
    try:
        schema = pa.unify_schemas(list(schemas), promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the parts of the source do not agree in their columns: {error}") from None
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key != b"pandas"}
    return pa.schema([field.with_nullable(True) for field in schema], metadata)


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    has = set(batch.schema.names)
    columns = [batch[field.name] if field.name in has else pa.nulls(len(batch), field.type) for field in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)
