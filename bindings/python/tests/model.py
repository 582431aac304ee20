"""Exact search, for the tests to compare with."""

import numpy as np
from scipy.spatial.distance import cdist

NAMES = {"l2": "euclidean", "l1": "cityblock"}


def distances_of(queries, base, metric="l2"):
    queries, base = np.asarray(queries, np.float64), np.asarray(base, np.float64)
    if metric == "ip":
        return -queries @ base.T
    return cdist(queries, base, NAMES.get(metric, metric)) * (base.shape[1] if metric == "hamming" else 1)


def nearest(queries, base, k, metric="l2"):
    distances = distances_of(queries, base, metric)
    ids = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return ids, np.take_along_axis(distances, ids, axis=1)


def recall_of(found, truth):
    return np.mean([np.isin(true, hits).mean() for hits, true in zip(found, truth, strict=True)])


def assert_same_hits(found, wanted):
    np.testing.assert_array_equal(found[0], wanted[0])
    np.testing.assert_allclose(found[1], wanted[1], rtol=1e-5, atol=1e-6)
