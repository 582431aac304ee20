"""Nearest-neighbour search in one memory-mapped file.

    index = annfile.build("vectors.ann", vectors, metric="cosine")
    ids, distances = annfile.open("vectors.ann").search(queries, k=10, recall=0.95)
    with index.write() as txn:
        txn.add(more_vectors)

The modules `annfile.sklearn` and `annfile.ray` need the extras of the same names, and an import of their own.
"""

from . import classify, eval, novelty
from ._annfile import VERSION as __version__
from ._annfile import Selection
from ._batches import Batch
from ._files import build, create, merge, open, salvage
from ._index import Index, fsck
from ._options import Buckets, Gnns, Method
from ._reports import FsckReport, Info, Problem, Salvaged, SegmentInfo
from ._tables import Table
from ._transaction import Transaction
from .errors import (
    BadFileError,
    DamagedError,
    DuplicateIdError,
    Error,
    ExistsError,
    FilterError,
    ForeignFileError,
    InputError,
    LockedError,
    MissingIdError,
    NotFoundError,
    StorageError,
    TooNewError,
    UncertainCommitError,
)

__all__ = [
    "BadFileError", "Batch", "Buckets", "DamagedError", "DuplicateIdError", "Error", "ExistsError", "FilterError",
    "ForeignFileError", "FsckReport", "Gnns", "Index", "Info", "InputError", "LockedError", "Method", "MissingIdError",
    "NotFoundError", "Problem", "Salvaged", "SegmentInfo", "Selection", "StorageError", "Table", "TooNewError",
    "Transaction", "UncertainCommitError", "__version__", "build", "classify", "create", "eval", "fsck", "merge",
    "novelty", "open", "salvage",
]
