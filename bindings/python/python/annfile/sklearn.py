"""Approximate neighbour graphs for scikit-learn. It needs the extra `annfile[sklearn]`."""

import os
import shutil
import tempfile
import weakref
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from ._files import build
from ._index import Index

__all__ = ["KNeighborsTransformer"]


def remove_if_ours(folder: str, process: int) -> None:
    # A forked child leaves its parent's file alone.
    if os.getpid() == process:
        shutil.rmtree(folder, ignore_errors=True)


class TemporaryIndex:
    """An index file that lasts as long as this object. A pickle must outlast both, and so holds the file's bytes."""

    index: Index

    def __init__(self, content: bytes | None = None) -> None:
        folder = tempfile.mkdtemp(prefix="annfile-")
        weakref.finalize(self, remove_if_ours, folder, os.getpid())
        self.path = Path(folder, "samples.ann")
        if content is not None:
            self.path.write_bytes(content)
            self.index = Index(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return TemporaryIndex, (self.path.read_bytes(),)


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns samples into a sparse graph of their nearest fitted samples, like scikit-learn's class of this name.

    Its output suits estimators with `metric="precomputed"`, such as TSNE, DBSCAN and Isomap.

    Args:
        n_neighbors: The neighbours of each sample. In distance mode there is one more, as a fitted sample is its own.
        mode: "distance", or "connectivity" for ones.
        metric: euclidean, manhattan, chebyshev, minkowski, cosine, or for booleans jaccard and hamming.
        p: The exponent of minkowski.
        recall: The share of the true neighbours to find, on average. 1 is exact.
        n_jobs: The most threads. None and -1 mean all cores.
        seed: The seed of the index.
    """

    _METRICS: ClassVar = {"euclidean": "l2", "l2": "l2", "manhattan": "l1", "cityblock": "l1", "l1": "l1",
                          "chebyshev": "lp:inf", "minkowski": "lp:{p}", "cosine": "cosine", "jaccard": "jaccard",
                          "hamming": "hamming"}

    def __init__(self, *, n_neighbors: int = 5, mode: str = "distance", metric: str = "euclidean", p: float = 2,
                 recall: float = 0.95, n_jobs: int | None = None, seed: int = 0) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
        self.p = p
        self.recall = recall
        self.n_jobs = n_jobs
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> "KNeighborsTransformer":
        """Indexes the samples, in a temporary file."""
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(self.recall, "recall", Real, min_val=0, max_val=1, include_boundaries="right")
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode must be 'distance' or 'connectivity', and not {self.mode!r}")
        if self.metric not in self._METRICS:
            raise ValueError(f"metric must be one of {', '.join(self._METRICS)}, and not {self.metric!r}")
        X, file = self._checked(X, reset=True), TemporaryIndex()
        file.index = build(file.path, X, metric=self._METRICS[self.metric].format(p=self.p), threads=self._threads(),
                           seed=self.seed, progress=False)
        self._file = file
        self.n_samples_fit_ = self._n_features_out = X.shape[0]
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distances to each sample's nearest fitted samples, and their numbers.

        Without `X`, they are those of each fitted sample to the others, at a recall of 0.95.
        """
        check_is_fitted(self)
        X, index = None if X is None else self._checked(X, reset=False), self._file.index
        k, samples = self.n_neighbors if n_neighbors is None else n_neighbors, len(index) if X is None else X.shape[0]
        if k + (X is None) > self.n_samples_fit_:
            raise ValueError(f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {k}, "
                             f"n_samples_fit = {self.n_samples_fit_}, n_samples = {samples}")
        if sparse.issparse(X) and index.element != "sparse":
            X = X.toarray()
        ids, distances = index.neighbours(k) if X is None else index.search(X, k, self.recall, threads=self._threads())
        # scikit-learn's Hamming distance is a share, and it refuses what rounding has left below zero.
        return np.maximum(distances / self.n_features_in_ if index.metric == "hamming" else distances, 0), ids

    def transform(self, X: Any) -> sparse.csr_matrix:
        """A row for each sample and a column for each fitted one. A row's entries are nearest first."""
        distances, ids = self.kneighbors(X, self.n_neighbors + (self.mode == "distance"))
        weights = distances if self.mode == "distance" else np.ones_like(distances)
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        return sparse.csr_matrix((weights.ravel(), ids.ravel(), starts), shape=(len(ids), self.n_samples_fit_))

    def _checked(self, X: Any, reset: bool) -> Any:
        # As bytes, the values of a binary metric would each count as 8 bits.
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float32, np.float64], reset=reset)
        # A sparse row would count as the set of its columns, whatever their values.
        if self.metric == "hamming" and sparse.issparse(X) and not np.isin(X.data, (0, 1)).all():
            raise ValueError("the metric hamming takes only the values 0 and 1")
        return X

    def _threads(self) -> int | None:
        if self.n_jobs is None or self.n_jobs == -1:
            return None
        return self.n_jobs if self.n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
