import gc
import pickle
import tempfile

import numpy as np
import pytest
from annfile.sklearn import KNeighborsTransformer
from scipy import sparse
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks([KNeighborsTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [
    {}, {"mode": "connectivity"}, {"metric": "cosine"}, {"metric": "manhattan"}, {"metric": "chebyshev"},
    {"metric": "minkowski", "p": 3},
])
def test_the_graph_is_scikit_learns(rows, options):
    ours, theirs = (kind(**options).fit(rows[50:]).transform(rows) for kind in
                    (KNeighborsTransformer, neighbors.KNeighborsTransformer))
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, atol=1e-5)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_binary_distances_are_scikit_learns(rows, metric):
    ours, theirs = (kind(metric=metric).fit_transform(rows > 0) for kind in
                    (KNeighborsTransformer, neighbors.KNeighborsTransformer))
    np.testing.assert_allclose(ours.data, theirs.data, atol=1e-6)


def test_fitted_samples_have_their_nearest_others(rows):
    ours, theirs = (kind().fit(rows).kneighbors() for kind in (KNeighborsTransformer, neighbors.KNeighborsTransformer))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_hamming_refuses_other_values():
    with pytest.raises(ValueError, match="0 and 1"):
        KNeighborsTransformer(metric="hamming").fit(sparse.csr_array([[1, 0], [2, 0.0]]))


def test_sparse_and_dense_samples_mix(rows):
    forms = rows, sparse.csr_array(rows)
    graphs = [KNeighborsTransformer().fit(fitted).transform(asked) for fitted in forms for asked in forms]
    assert len({tuple(graph.indices) for graph in graphs}) == 1


def test_it_feeds_dbscan():
    points, blobs = make_blobs(4000, 16, centers=5, random_state=0)
    ours, theirs = (make_pipeline(kind(n_neighbors=15), DBSCAN(eps=6, metric="precomputed")).fit_predict(points) for kind in
                    (KNeighborsTransformer, neighbors.KNeighborsTransformer))
    # Even on the exact graph, a point that is nobody's neighbour is left out of its blob.
    assert adjusted_rand_score(blobs, ours) > max(0.9, adjusted_rand_score(blobs, theirs) - 0.02)


def test_it_feeds_tsne():
    points, _ = make_blobs(120, 8, centers=4, random_state=0)
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    assert trustworthiness(points, make_pipeline(KNeighborsTransformer(n_neighbors=31), tsne).fit_transform(points)) > 0.9


def test_a_pickle_outlasts_the_temporary_file(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fitted = KNeighborsTransformer().fit(rows)
    graph, pickled = fitted.transform(rows), pickle.dumps(fitted)
    assert list(tmp_path.iterdir())
    del fitted
    gc.collect()
    assert not list(tmp_path.iterdir())
    assert (pickle.loads(pickled).transform(rows) != graph).nnz == 0
