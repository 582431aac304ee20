"""Changes that take effect together or not at all."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from . import _annfile
from ._batches import Batch, Cutter, known_rows
from ._options import Work
from ._values import listed_ids
from .errors import InputError

if TYPE_CHECKING:
    from typing_extensions import Self


class Transaction:
    """Changes that nobody sees before the commit. `Index.write` starts one, which holds the file's write lock.

    As a context manager it commits at the end, or rolls back on an exception. It may be larger than memory, and
    each call sees the earlier ones. A call that fails has either changed nothing, or has rolled back the whole
    transaction, so that half a call is never committed.
    """

    def __init__(self, native: _annfile.Transaction, work: Work, cutter: Cutter, refresh: Callable[[], object]) -> None:
        self._native, self._work, self._cutter, self._refresh = native, work, cutter, refresh
        self._is_ended = False

    def add(self, vectors: Any, ids: Any = None, fields: Any = None, *, codes: Any = None) -> range | None:
        """Adds rows, given as for `annfile.build`. An id that is there already is a `DuplicateIdError`.

        Rows without ids go on from the highest id that the file has ever had, and their ids are returned.
        """
        return self._take(Batch(vectors, ids, fields, codes), replaces=False)

    def upsert(self, vectors: Any, ids: Any = None, fields: Any = None, *, codes: Any = None) -> None:
        """Adds rows in place of any that have their ids, with none of their old fields. Of repeated ids, the last wins."""
        self._take(Batch(vectors, ids, fields, codes), replaces=True)

    def _take(self, batch: Batch, replaces: bool) -> range | None:
        rows_before, total, numbered = self._cutter.rows, known_rows(batch.vectors), None
        with self._work as work:
            try:
                for chunk in self._cutter.chunks(batch):
                    if (first := self._native.add(chunk, replaces)) is not None:
                        numbered = range(numbered.start if numbered else first, first + chunk.rows)
                    work.report("reading", chunk.first_row + chunk.rows - rows_before, total)
            except BaseException as error:
                # Only a refusal by annfile itself is known to have left its chunk out.
                if self._cutter.rows > rows_before or not isinstance(error, InputError):
                    self._native.abandon()
                raise
        return numbered

    def delete(self, ids: Any, *, missing_ok: bool = False) -> int:
        """Deletes the rows of one id or many, and returns their number. An id without a row is a `MissingIdError`."""
        return self._native.delete(listed_ids(ids)[0], missing_ok)

    def delete_where(self, where: str, params: Sequence[Any] | None = None) -> int:
        """Deletes the rows that match an SQL condition, and returns their number."""
        return self._native.delete_where(where, params)

    def set_metadata(self, metadata: bytes) -> None:
        """Replaces the application's own bytes, which `Index.metadata` returns: at most 64 KiB."""
        self._native.set_metadata(metadata)

    def commit(self) -> None:
        """Makes the changes durable and visible, all at once, and moves the index on to them."""
        self._is_ended = True
        with self._work:
            upkeep_failure = self._native.commit()
        self._refresh()
        if upkeep_failure:
            warnings.warn(f"the change is committed, but the upkeep after it failed: {upkeep_failure}", stacklevel=2)

    def rollback(self) -> None:
        """Leaves the file as it was, and releases its lock."""
        self._is_ended = True
        self._native.abandon()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            self.rollback()
        elif not self._is_ended:
            self.commit()
