"""Making and opening index files."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

from . import _annfile
from ._batches import Batch, Cutter, known_rows
from ._index import FilePath, Index
from ._options import Method, Shape, Work, check_counts
from ._progress import Progress
from ._reports import Salvaged
from .errors import InputError


def open(path: FilePath) -> Index:
    """Maps an index file. That reads only its table of contents, whatever its size."""
    return Index(path)


def build(path: FilePath, vectors: Any, ids: Any = None, fields: Any = None, metric: str = "l2",
          memory: int | str | None = None, threads: int | None = None, overwrite: bool = False, *,
          codes: Any = None, element: str | None = None, store: str | None = None, code_bytes: int | None = None,
          method: Method | None = None, label: str | None = None, seed: int = 0, wait: float = 5,
          progress: Progress = None) -> Index:
    """Makes an index file and opens it. The file appears whole or not at all, also after Ctrl-C.

    Args:
        path: The file to make.
        vectors: A matrix, which may be mapped; a SciPy sparse matrix; a list of sets; a table or data frame (see
            `Table`); or an iterator of those or of `Batch`es. It need not fit in memory.
        ids: Whole numbers below 2^64, or text. The default is a table's own ids, or else the numbers of the rows.
        fields: Values to filter by: a dict of columns, a list of dicts, a structured array or a table.
        metric: l2, cosine, ip, l1, lp:P, hamming or jaccard. Under the last two, uint8 values are packed bits.
        memory: The most memory to allocate, in bytes or as in "512M". The default is half of what is available.
        threads: The most threads to use. The default is all cores.
        overwrite: Whether to replace a file at the path, which happens in one step at the end.
        codes: A binary code for each row, made elsewhere: booleans, 0 and 1, -1 and 1, or packed bits as unsigned integers.
        element: The type to keep vectors in, if it holds them exactly. The default is that of the first batch.
        store: "f16" or "i8" for lossy storage.
        code_bytes: The size of each row's code, a multiple of 64. The default is chosen from the data.
        method: The parts of a classic index, in place of the tuned default.
        label: For the projection ssh, the field whose equal values mark similar rows.
        seed: The seed of all random choices.
        wait: The seconds to wait for another writer of the file.
        progress: By default a bar shows in terminals and notebooks. True and False overrule that, and a function
            gets `(stage, done, total)` in its place.
    """
    total = known_rows(vectors)
    chunks = Cutter(metric).chunks(Batch(vectors, ids, fields, codes))
    with Work(memory, threads, wait, progress, overwrite) as work:
        if (first := next(chunks, None)) is None:
            raise InputError("there are no vectors; annfile.create makes an empty index")
        method = method or Method()
        if first.codes is not None:
            method = replace(method, given_code_bytes=first.codes.shape[1])
        shape = Shape(metric, element, store, code_bytes, method, label, seed, total)
        native = _annfile.Build(path, first.vectors, shape, work)
        try:
            for chunk in chain([first], chunks):
                native.add(chunk)
                work.report("reading", chunk.first_row + chunk.rows, total)
            native.finish()
        finally:
            # A traceback would else keep the scratch files and the lock.
            native.abandon()
    return Index(path)


def create(path: FilePath, dim: int, metric: str = "l2", *, element: str = "f32", store: str | None = None,
           code_bytes: int | None = None, method: Method | None = None, label: str | None = None, seed: int = 0,
           overwrite: bool = False, wait: float = 5) -> Index:
    """Makes an index without rows, for transactions to fill, and opens it.

    `element` is f32, f16, bf16, u8, i8, bit or sparse. The other options are those of `build`.
    """
    check_counts(dim=dim)
    shape = Shape(metric, element, store, code_bytes, method or Method(), label, seed)
    _annfile.Build.create(path, dim, shape, Work(None, None, wait, False, overwrite))
    return Index(path)


def merge(path: FilePath, sources: Iterable[FilePath], *, memory: int | str | None = None, threads: int | None = None,
          overwrite: bool = False, wait: float = 5, progress: Progress = None) -> Index:
    """Makes one compact index at `path` from the rows of several files, which must be alike and share no id."""
    if isinstance(sources, (str, os.PathLike)):
        raise InputError("sources must be a list of paths")
    with Work(memory, threads, wait, progress, overwrite) as work:
        _annfile.Writer(path).merge(work, list(sources))
    return Index(path)


def salvage(path: FilePath, damaged: FilePath, *, memory: int | str | None = None, threads: int | None = None,
            overwrite: bool = False, wait: float = 5, progress: Progress = None) -> Salvaged:
    """Makes an index at `path` from every row of `damaged` that is proven intact, and tells what is lost."""
    with Work(memory, threads, wait, progress, overwrite) as work:
        losses = _annfile.Writer(path).salvage(work, damaged)
    return Salvaged(lost_fields=dict(losses.pop("lost_fields")), **losses)
