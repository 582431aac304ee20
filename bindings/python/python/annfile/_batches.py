"""Cuts vectors of any kind into chunks of bounded size, each with its ids, fields and codes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._annfile import Snapshot, TableRows
from ._tables import is_table, open_table
from ._vectors import Prepared, Sparse, code_matrix, is_scipy, prepared
from .errors import InputError

CHUNK_VALUES = 8 << 20
MOST_CHUNK_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Batch:
    """An item for an iterator of batches that brings its own ids, fields or codes. They are as for `build`."""

    vectors: Any
    ids: Any = None
    fields: Any = None
    codes: Any = None


class Chunk(NamedTuple):
    first_row: int
    rows: int
    vectors: Prepared
    ids: list[Any] | TableRows | None
    fields: list[tuple[str, list[Any]] | TableRows]
    codes: NDArray[np.uint8] | None


def is_whole(vectors: Any) -> bool:
    """Whether it is one vector or matrix, and not batches of them."""
    if isinstance(vectors, (str, bytes, os.PathLike, Mapping)):
        raise InputError(f"a {type(vectors).__name__} is no matrix; load files with NumPy or pyarrow, or use the command")
    if isinstance(vectors, (list, tuple)):
        return bool(vectors) and not is_batch(vectors[0])
    is_array = hasattr(vectors, "__array__") or isinstance(vectors, (set, frozenset)) or is_scipy(vectors)
    return is_array or is_table(vectors) or not isinstance(vectors, Iterable)


def is_batch(item: Any) -> bool:
    return isinstance(item, Batch) or is_table(item) or len(getattr(item, "shape", ())) == 2


def known_rows(vectors: Any) -> int | None:
    shape: Any = getattr(vectors, "shape", ())
    if len(shape) == 2 and isinstance(shape[0], int):
        return shape[0]
    is_rows = isinstance(vectors, list) and is_whole(vectors) and isinstance(vectors[0], Sized)
    return len(vectors) if is_rows else None


def slices(source: Any) -> Iterator[tuple[int, Prepared]]:
    """Parts of a matrix and their lengths, at least one. A mapped or lazy array is converted part by part."""
    is_sliceable = len(getattr(source, "shape", ())) == 2 and not is_scipy(source)
    matrix: Any = source if is_sliceable else prepared(source)
    if isinstance(matrix, Sparse):
        for first in range(0, max(1, len(matrix.starts) - 1), MOST_CHUNK_ROWS):
            starts = matrix.starts[first:first + MOST_CHUNK_ROWS + 1]
            yield len(starts) - 1, matrix._replace(starts=starts)
    elif len(matrix.shape) == 1:
        yield 1, matrix
    else:
        rows, dim = matrix.shape
        step = max(1, min(MOST_CHUNK_ROWS, CHUNK_VALUES // max(1, dim)))
        for first in range(0, max(1, rows), step):
            yield min(step, rows - first), prepared(matrix[first:first + step])


class Cursor:
    """Goes through something that must have one item for each vector."""

    def __init__(self, name: str, items: Any, rows: int | None, unit: str = "values") -> None:
        if isinstance(items, (str, bytes, set, frozenset, Mapping)) or not isinstance(items, Iterable):
            raise InputError(f"{name} must be a sequence with an item for each vector, not a {type(items).__name__}")
        if rows is not None and isinstance(items, Sized) and len(items) != rows:
            raise InputError(f"{name}: there are {len(items)} {unit} for {rows} vectors")
        self.name, self.unit, self.taken = name, unit, 0
        self.items: Any = items if isinstance(items, np.ndarray) else iter(items)

    def next(self, count: int) -> Any:
        if not isinstance(self.items, np.ndarray):
            return list(islice(self.items, count))
        part = self.items[self.taken:self.taken + count]
        # `tolist` would turn times into bare numbers.
        return list(part) if part.dtype.kind in "Mm" else part.tolist()

    def take(self, count: int) -> Any:
        part = self.next(count)
        self.taken += len(part)
        if len(part) < count:
            raise InputError(f"{self.name}: there are more vectors than its {self.taken} {self.unit}")
        return part

    def check_end(self) -> None:
        if len(self.next(1)):
            raise InputError(f"{self.name}: there are more {self.unit} than the {self.taken} vectors")


class CodeCursor(Cursor):
    def __init__(self, codes: Any, rows: int | None) -> None:
        codes = np.asarray(codes)
        # A plain run of integers has a code for each row, unless there is only one row.
        is_column = codes.ndim == 1 and codes.dtype.kind == "u" and rows is not None and rows > 1
        super().__init__("codes", codes[:, None] if is_column else np.atleast_2d(codes), rows, "codes")

    def next(self, count: int) -> Any:
        return code_matrix(self.items[self.taken:self.taken + count])


class TableCursor(Cursor):
    def __init__(self, table: Any, target: Snapshot | None) -> None:
        super().__init__("fields", (), None, "rows")
        self.items = open_table(table, "fields", ids_elsewhere=True, target=target)

    def next(self, count: int) -> Any:
        return self.items.read(count)


class Companions:
    """The ids, fields and codes that are given beside some vectors."""

    def __init__(self, batch: Batch, target: Snapshot | None) -> None:
        rows, fields = known_rows(batch.vectors), batch.fields
        ids = [batch.ids] if isinstance(batch.ids, (int, str, np.integer)) else batch.ids
        self.ids = None if ids is None else Cursor("ids", ids, rows, "ids")
        self.codes = None if batch.codes is None else CodeCursor(batch.codes, rows)
        self.table = TableCursor(fields, target) if is_table(fields) else None
        if isinstance(fields, np.ndarray) and fields.dtype.names:
            fields = {name: fields[name] for name in fields.dtype.names}
        columns = fields if isinstance(fields, Mapping) else {}
        self.columns = {name: Cursor(f"the field {name!r}", values, rows) for name, values in columns.items()}
        has_records = not (fields is None or self.table or isinstance(fields, Mapping))
        self.records = Cursor("fields", fields, rows, "rows") if has_records else None
        self.cursors = list(filter(None, [self.ids, self.codes, self.table, self.records, *self.columns.values()]))

    def fields(self, count: int) -> list[Any]:
        if self.table:
            return [self.table.take(count)]
        if self.records:
            records = self.records.take(count)
            if not all(isinstance(record, Mapping) for record in records):
                raise InputError("fields must be a dict of columns, a list of dicts, or a table")
            names = dict.fromkeys(name for record in records for name in record)
            columns = [(name, [record.get(name) for record in records]) for name in names]
        else:
            columns = [(name, cursor.take(count)) for name, cursor in self.columns.items()]
        for name, _ in columns:
            if not isinstance(name, str):
                raise InputError(f"the name of a field must be text, and not {name!r}")
        return columns


class Cutter:
    """Counts rows as the library's errors do: over all that a build or a transaction has taken."""

    def __init__(self, metric: str, target: Snapshot | None = None) -> None:
        self.metric, self.target, self.rows = metric, target, 0

    def chunks(self, batch: Batch) -> Iterator[Chunk]:
        """A chunk counts as taken when the next is asked for."""
        beside = Companions(batch, self.target)
        for source in [batch.vectors] if is_whole(batch.vectors) else batch.vectors:
            if isinstance(source, Batch):
                if beside.cursors:
                    raise InputError("give ids, fields and codes either in each Batch or beside the batches, not both")
                yield from self.chunks(source)
                continue
            for rows, vectors, has_ids in self.parts(source, ids_elsewhere=beside.ids is not None):
                own = [vectors] if isinstance(vectors, TableRows) else []
                ids = beside.ids.take(rows) if beside.ids else own[0] if has_ids else None
                codes = beside.codes.take(rows) if beside.codes else None
                yield Chunk(self.rows, rows, vectors, ids, [*own, *beside.fields(rows)], codes)
                self.rows += rows
        for cursor in beside.cursors:
            cursor.check_end()

    def parts(self, source: Any, ids_elsewhere: bool) -> Iterator[tuple[int, Prepared, bool]]:
        if not is_table(source):
            yield from ((rows, vectors, False) for rows, vectors in slices(source))
            return
        table = open_table(source, "vectors", ids_elsewhere=ids_elsewhere, metric=self.metric, target=self.target)
        while part := table.read(None):
            yield len(part), part, table.id_column is not None
