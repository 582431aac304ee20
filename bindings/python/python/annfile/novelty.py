"""First story detection: how new each document of a stream is (Petrović, Osborne and Lavrenko 2010)."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _annfile
from ._index import FilePath
from ._options import check_counts, size_bytes
from ._values import plain
from ._vectors import Sparse, as_floats, prepared
from .errors import InputError

__all__ = ["DetPoint", "Detector", "Thread", "Verdict", "detection_curve"]


class Verdict(NamedTuple):
    """How new a document is.

    Attributes:
        doc: Its number in the stream, from 0.
        novelty: The cosine distance to the nearest earlier document: 1 if there is none.
        nearest: The number of that one.
        thread: The number of the first document of its thread, which may be itself.
    """

    doc: int
    novelty: float
    nearest: int | None
    thread: int


class Thread(NamedTuple):
    """The most `documents` that a thread has had among 10,000 in a row, with the number and text of the last."""

    thread: int
    documents: int
    peak: int
    text: str


class DetPoint(NamedTuple):
    """The errors of flagging the documents whose novelty reaches a threshold, and their normalised cost."""

    threshold: float
    miss: float
    false_alarm: float
    cost: float


class Detector:
    """Scores the documents of one stream as they come, in constant time and memory.

    Args:
        state: A file that `save` wrote with the same options, to go on from. It need not exist yet.
        tables: The number of hash tables; 70 by default.
        bits: The bits of each table's keys; 13.
        bucket_size: A fuller bucket forgets its oldest document; 100.
        recent: The number of recent documents; 2,000.
        back_off: Those are compared too where the tables find nothing nearer than this; 0.6.
        thread_distance: A document joins the thread of its nearest one if that is nearer than this; 0.5.
        history: The room for documents, beyond which the oldest are forgotten; "256M".
        exact: Compares each document with all earlier ones.
        seed: The seed of the hash tables.
    """

    def __init__(self, state: FilePath | None = None, *, tables: int | None = None, bits: int | None = None,
                 bucket_size: int | None = None, recent: int | None = None, back_off: float | None = None,
                 thread_distance: float | None = None, history: int | str | None = None, exact: bool = False,
                 seed: int | None = None) -> None:
        options = {"tables": tables, "bits": bits, "bucket_size": bucket_size, "recent": recent, "back_off": back_off,
                   "thread_distance": thread_distance, "history_bytes": None if history is None else size_bytes(history),
                   "exact": exact, "seed": seed}
        check_counts(**options)
        self._native = _annfile.Detector(state, {name: value for name, value in options.items() if value is not None})
        self._state = None if state is None else Path(state).absolute()

    @property
    def documents(self) -> int:
        """The number of documents so far."""
        return self._native.documents()

    def observe(self, document: Any, text: str | None = None) -> Verdict:
        """Scores the next document: a text, a sparse row of term counts, or a dense embedding.

        All of a stream's are of one kind. The first 140 bytes of `text` are kept to show for it.
        """
        if isinstance(document, str):
            try:
                document.encode()
            except UnicodeEncodeError as error:
                raise InputError(f"the text has half of a surrogate pair at character {error.start}") from None
            return Verdict(*self._native.observe(document, document if text is None else text))
        row = prepared(document)
        given: Any
        if isinstance(row, Sparse) and len(row.starts) == 2:
            given = row.indices, np.ones(len(row.indices), np.float32) if row.values is None else row.values
        elif isinstance(row, np.ndarray) and row.ndim == 1:
            given = as_floats(row)
        else:
            raise InputError("a document must be a text, one sparse row or one vector")
        return Verdict(*self._native.observe(given, text or ""))

    def text_of(self, doc: int) -> str | None:
        """The start of an earlier document's text, unless that has been forgotten."""
        return self._native.text_of(doc)

    def fastest_threads(self) -> list[Thread]:
        """Up to 10 threads, fastest first."""
        return [Thread(**found) for found in self._native.fastest_threads()]

    def save(self, path: FilePath | None = None) -> None:
        """Brings the file `state` up to date in one atomic step, or else makes a new one at `path`."""
        if (path := path or self._state) is None:
            raise InputError("the detector has no state file yet; give a path")
        self._native.save(path)
        self._state = Path(path).absolute()


def detection_curve(events: Iterable[Any], novelties: Iterable[float]) -> list[DetPoint]:
    """NIST's detection error trade-off, from the highest threshold. Documents whose event is None, NaN or empty are left out."""
    numbers: dict[Any, int] = {}
    documents = []
    for place, (event, novelty) in enumerate(zip(map(plain, events), novelties, strict=True)):
        if math.isnan(novelty):
            raise InputError(f"the novelty of document {place} is NaN")
        if event not in (None, "") and not (isinstance(event, float) and math.isnan(event)):
            key = event if isinstance(event, (int, float, str)) else repr(event)
            documents.append((str(numbers.setdefault(key, len(numbers))), novelty))
    return [DetPoint(**found) for found in _annfile.detection_curve(documents)]
