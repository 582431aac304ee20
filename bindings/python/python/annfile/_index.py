"""An open index. Its `search` is native, and inherited."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _annfile
from ._batches import Cutter
from ._options import Method, Work, check_counts
from ._progress import Progress
from ._reports import FsckReport, Info, Problem, SegmentInfo
from ._transaction import Transaction
from ._values import listed_ids

if TYPE_CHECKING:
    from typing_extensions import Self

FilePath = str | os.PathLike[str]

# NumPy has no bf16, but f32 holds it exactly.
DTYPES = {"f16": np.float16, "u8": np.uint8, "i8": np.int8, "bit": np.bool_}


def fsck(path: FilePath) -> FsckReport:
    """Checks every byte of a file, even one that will not open. Damage raises nothing, but goes into the report."""
    found = _annfile.fsck(path)
    found["problems"] = [Problem(**problem) for problem in found["problems"]]
    return FsckReport(**found)


class Index(_annfile.Snapshot):
    """An open index file, as it was at one commit.

    Any number of threads and forked processes may search it at once. It moves on with its own changes, and sees
    those of others only after `refresh`. It is pickled as its absolute path, and unpickled at the newest commit.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).absolute()

    @property
    def dim(self) -> int:
        """The number of values in each vector. For packed bits, that of the bytes."""
        return _annfile.schema(self)["dim"]

    @property
    def metric(self) -> str:
        """The name of the distance."""
        return _annfile.schema(self)["metric"]

    @property
    def element(self) -> str:
        """The type of the vectors that went in: f32, f16, bf16, u8, i8, bit or sparse."""
        return _annfile.schema(self)["element"]

    @property
    def id_kind(self) -> Literal["number", "text"] | None:
        """The kind of the ids, once there has been a row."""
        return _annfile.schema(self)["id_kind"]

    @property
    def fields(self) -> dict[str, str]:
        """The type of each field: integer, float, boolean, text, timestamp or list."""
        return dict(_annfile.schema(self)["fields"])

    @property
    def method(self) -> Method:
        """What the index is made of, with the defaults filled in."""
        return Method(**_annfile.schema(self)["method"])

    @property
    def metadata(self) -> bytes:
        """What `Transaction.set_metadata` stored last."""
        return _annfile.schema(self)["metadata"]

    @property
    def is_tuned(self) -> bool:
        """Whether `tune` has calibrated it on queries."""
        return _annfile.schema(self)["is_tuned"]

    def info(self) -> Info:
        """Describes the file, and where its bytes go."""
        found = _annfile.info(self)
        found.update(segments=[SegmentInfo(**segment) for segment in found["segments"]], sections=dict(found["sections"]))
        return Info(**found)

    def select(self, where: str, params: Sequence[Any] | None = None) -> _annfile.Selection:
        """Finds the rows that match an SQL condition, once for any number of searches."""
        return _annfile.select(self, where, params)

    def ids(self) -> NDArray[Any]:
        """All ids, ascending."""
        return _annfile.all_ids(self)

    def get(self, ids: Any) -> Any:
        """The vector of one id, or a matrix for many, in the type that went in. Raises `MissingIdError`.

        Lossy storage and bf16 give float32. Sparse rows come as a SciPy matrix, or as sets under the Hamming and
        Jaccard distances.
        """
        (wanted, is_single), schema = listed_ids(ids), _annfile.schema(self)
        values, indices, starts = _annfile.vectors_of(self, wanted)
        shape = len(wanted), schema["dim"]
        rows: Any
        if schema["element"] != "sparse":
            dtype = DTYPES.get(schema["element"], np.float32) if schema["store"] == "exact" else np.float32
            rows = values.reshape(shape).astype(dtype, copy=False)
        elif schema["metric"] in ("hamming", "jaccard"):
            rows = [set(indices[start:end].tolist()) for start, end in pairwise(starts)]
        else:
            from scipy.sparse import csr_array

            return csr_array((values, indices.astype(np.int64), starts), shape)
        return rows[0] if is_single else rows

    def get_fields(self, ids: Any) -> Any:
        """A dict of the fields of one id, or a list of dicts for many. Raises `MissingIdError`."""
        wanted, is_single = listed_ids(ids)
        rows = _annfile.fields_of(self, wanted)
        return rows[0] if is_single else rows

    def get_codes(self, ids: Any) -> NDArray[np.uint8]:
        """The packed hash code of one id, or a matrix for many, if the index has a projection or given codes."""
        wanted, is_single = listed_ids(ids)
        codes = _annfile.codes_of(self, wanted)
        return codes if is_single else codes.reshape(len(wanted), -1 if wanted else 0)

    def neighbours(self, k: int = 10) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The ids and distances of each row's `k` nearest others, in the order of `ids()`, and padded as by `search`."""
        check_counts(k=k)
        return _annfile.neighbours(self, k)

    def refresh(self) -> bool:
        """Moves on to the newest commit of the file that now has this path. Tells whether that is another."""
        has_moved = self._refresh()
        if has_moved:
            # It would keep a replaced file mapped.
            vars(self).pop("_writer", None)
        return has_moved

    @cached_property
    def _writer(self) -> _annfile.Writer:
        return _annfile.Writer.of(self)

    def write(self, *, memory: int | str | None = None, threads: int | None = None, wait: float = 5,
              progress: Progress = None, upkeep: bool = True) -> Transaction:
        """Locks the file and starts a transaction on its newest commit. Use it in a `with` statement.

        The options are those of `annfile.build`. With `upkeep=False`, the commit leaves merging and reclaiming to
        a later one, or to `compact(if_due=True)`.
        """
        work = Work(memory, threads, wait, progress)
        cutter = Cutter(self.metric, self)
        return Transaction(self._writer.begin(work, upkeep), work, cutter, self._refresh)

    def compact(self, *, if_due: bool = False, memory: int | str | None = None, threads: int | None = None,
                wait: float = 5, progress: Progress = None) -> None:
        """Replaces the file, in one step, with one that is as small and as fast as a fresh build.

        With `if_due` it does only the upkeep that a commit would do, which may be nothing.
        """
        with Work(memory, threads, wait, progress) as work:
            self._writer.compact(work, if_due)
        self._refresh()

    def tune(self, queries: Any, *, memory: int | str | None = None, threads: int | None = None, wait: float = 5,
             progress: Progress = None) -> int:
        """Calibrates the file so that an asked recall holds for queries like these. None undoes that.

        It is for queries that do not resemble the rows, and needs at least 100. Returns how many it used.
        """
        with Work(memory, threads, wait, progress) as work:
            used = self._writer.tune(work, queries)
        self._refresh()
        return used

    def fsck(self) -> FsckReport:
        """Checks every byte of the file that now has this path."""
        return fsck(self.path)

    def close(self) -> None:
        """Unmaps the file, once no search or selection needs it. Dropping the index does so too."""
        vars(self).pop("_writer", None)
        self._close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, id: object) -> bool:
        is_number = isinstance(id, (int, np.integer)) and not isinstance(id, bool) and 0 <= int(id) < 2**64
        is_of_kind = isinstance(id, str) if self.id_kind == "text" else is_number
        return is_of_kind and _annfile.contains(self, [id])[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (os.fspath(self.path),)

    def __repr__(self) -> str:
        return f"annfile.Index({os.fspath(self.path)!r})"
