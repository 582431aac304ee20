"""Measuring an index, hash functions and kNN graphs."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from . import _annfile
from ._files import build
from ._index import Index
from ._options import Method, Strategy, check_counts
from ._progress import Progress, Reporter
from .errors import InputError

__all__ = ["CodeScore", "GraphScore", "Measurement", "codes", "graph", "recall"]


class Measurement(NamedTuple):
    """How one setting did. The counts are averages per query, and the settings that do not apply are None."""

    recall: float
    queries_per_second: float
    codes_scored: float
    exact_distances: float
    effort: int | None
    max_hamming: int | None
    restarts: int | None


class CodeScore(NamedTuple):
    """The area under a hash function's precision-recall curve, and the first split's pairs of recall and precision."""

    projection: str
    quantizer: str
    bits: int
    auprc: float
    curve: list[tuple[float, float]]


class GraphScore(NamedTuple):
    """The share of the exact graph's edges that were found, the share of all pairs compared, and the time."""

    recall: float
    scan_rate: float
    seconds: float


def recall(index: Index, queries: Any, k: int = 10, *, recall: float | None = None, effort: int | None = None,
           curve: bool = False, truth: Any = None, where: str | None = None, params: Sequence[Any] | None = None,
           strategy: Strategy | None = None, codes: Any = None, threads: int | None = None) -> list[Measurement]:
    """Measures the search that `Index.search` would make, or with `curve` ever more thorough ones up to recall 0.999.

    `truth` is a matrix of each query's true neighbours, nearest first. By default an exact search finds them.
    """
    check_counts(k=k, threads=threads)
    if curve and (recall, effort) != (None, None):
        raise InputError("a curve takes no recall or effort")
    if truth is not None:
        truth = np.asarray(truth)
        if truth.ndim != 2:
            raise InputError("truth must be a matrix, with a row of ids for each query")
        truth = truth.ravel().tolist(), truth.shape[1]
    trial = SimpleNamespace(k=k, truth=truth, filter=where, params=params, recall=recall, effort=effort,
                            strategy=strategy, codes=codes, threads=threads or 0, is_curve=curve)
    return [Measurement(**found) for found in _annfile.eval_recall(index, queries, trial)]


def codes(vectors: Any, projections: Sequence[str] = ("lsh",), quantizers: Sequence[str] = ("sbq",),
          bits: Sequence[int] = (32,), *, splits: int = 10, tfidf: bool = False, labels: Any = None, seed: int = 0,
          progress: Progress = None) -> list[CodeScore]:
    """Scores every projection with every quantiser at every length, over random splits into queries and database.

    `tfidf` takes the values as counts of terms. `labels` gives each row a class, for the projection ssh.
    """
    check_counts(splits=splits, seed=seed)
    # The library counts classes from 1.
    classes = None if labels is None else (np.unique(labels, return_inverse=True)[1] + 1).tolist()
    hashers = SimpleNamespace(projections=projections, quantizers=quantizers, bits=bits, splits=splits, tfidf=tfidf,
                              seed=seed, labels=classes)
    with closing(Reporter(progress)) as report:
        return [CodeScore(**found) for found in _annfile.eval_codes(vectors, hashers, report)]


def graph(vectors: Any, method: Method, *, metric: str = "l2", seed: int = 0, threads: int | None = None) -> GraphScore:
    """Builds the kNN graph of `method`, such as `Method(graph="aknn", degree=10)`, and compares it with the exact one."""
    with tempfile.TemporaryDirectory() as folder, build(os.path.join(folder, "rows.ann"), vectors, metric=metric, seed=seed,
                                                       threads=threads, method=Method(graph="none")) as index:
        return GraphScore(**_annfile.eval_graph(index, method, threads or 0))
