import annfile
import numpy as np
import pytest
from model import assert_same_hits, distances_of, nearest, recall_of


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip", "l1"])
def test_hits_are_those_of_exact_search(path, rows, metric):
    index = annfile.build(path, rows[20:], metric=metric)
    assert (len(index), index.dim, index.metric) == (180, 8, metric)
    assert_same_hits(index.search(rows[:20], 7), nearest(rows[:20], rows[20:], 7, metric))


def test_quality_is_as_asked(large):
    index, base, queries = large
    truth = nearest(queries, base, 10)
    assert_same_hits(index.search(queries, exact=True), truth)
    low, high = (recall_of(index.search(queries, recall=recall)[0], truth[0]) for recall in (0.7, 0.98))
    assert 0.7 <= low < high and high >= 0.98
    assert recall_of(index.search(queries, effort=10)[0], truth[0]) < recall_of(index.search(queries, effort=200)[0], truth[0])


def test_one_query_and_any_threads_give_the_same_hits(large):
    index, _, queries = large
    ids, distances = index.search(queries)
    assert (ids.dtype, distances.dtype, ids.shape) == (np.int64, np.float64, (100, 10))
    assert_same_hits(index.search(queries, threads=1), (ids, distances))
    assert_same_hits(index.search(queries[3]), (ids[3], distances[3]))
    assert_same_hits(index.search(queries[3:4]), (ids[3:4], distances[3:4]))
    assert index.search(queries[:0])[0].shape == (0, 10)


@pytest.mark.parametrize("ids, padding", [([0, 5, 2**63 - 1], -1), ([0, 5, 2**64 - 1], None), (["a\t", "'b'", "🙂"], None)])
def test_matrices_are_padded(path, ids, padding):
    index = annfile.build(path, [[0], [1], [3]], ids)
    found, distances = index.search([[0], [3]], k=4)
    assert found.dtype == (object if padding is None else np.int64)
    assert found.tolist() == [[*ids, padding], [*ids[::-1], padding]]
    assert distances.tolist() == [[0, 1, 3, np.inf], [0, 2, 3, np.inf]]
    assert index.search([0], k=4)[0].tolist() == ids
    assert index.ids().tolist() == sorted(ids)


def test_an_empty_index_has_no_hits(path):
    index = annfile.create(path, 3, "cosine")
    assert index.search([1, 2, 3])[0].shape == (0,)
    assert index.search([[1, 2, 3]], k=2)[0].tolist() == [[-1, -1]]


def test_a_distance_beyond_f32_is_no_padding(path):
    index = annfile.build(path, np.full((1, 4096), 1e18), metric="ip")
    assert index.search(np.full(4096, -1e18))[1] == pytest.approx([4096e36], rel=1e-4)


def test_radius(large):
    index, base, queries = large
    ids, distances = index.search(queries, k=None, radius=3, exact=True)
    within = distances_of(queries, base) <= 3
    assert [set(row) - {-1} for row in ids] == [set(np.flatnonzero(row)) for row in within]
    assert ids.shape[1] == within.sum(axis=1).max() > 10
    ids, distances = index.search(queries, radius=3)
    assert (ids >= 0).any() and (distances[ids >= 0] <= 3).all()


@pytest.mark.parametrize("options, message", [
    ({"k": -1}, "k cannot be -1"),
    ({"threads": -2}, "threads cannot be -2"),
    ({"recall": 1.5}, "recall"),
    ({"recall": 0.9, "exact": True}, "only one of"),
    ({"radius": -1}, "no radius"),
    ({"strategy": "guess"}, "unknown strategy"),
    ({"strategy": "gnns", "effort": 20}, "own settings"),
    ({"params": [1]}, "need the text"),
    ({"where": 3}, "where must be"),
])
def test_bad_options(large, options, message):
    index, _, queries = large
    with pytest.raises(annfile.InputError, match=message):
        index.search(queries, **options)


def test_bad_queries(large):
    index, _, queries = large
    bad = queries.copy()
    bad[77, 2] = np.nan
    with pytest.raises(annfile.InputError, match="row 77") as caught:
        index.search(bad)
    assert caught.value.row == 77
    with pytest.raises(annfile.InputError, match="dimension 15"):
        index.search(queries[:, 1:])
    with pytest.raises(MemoryError):
        index.search(queries, k=2**60, radius=0)


def test_classic_strategies(path, large):
    _, base, queries = large
    base, method = base[:3000], annfile.Method(projection="itq", bits=16, graph="fast", degree=10)
    index = annfile.build(path, base, method=method)
    assert (index.method.projection, index.method.quantizer, index.method.degree) == ("itq", "sbq", 10)
    truth = nearest(queries, base, 10)[0]

    def recall(strategy, **options):
        return recall_of(index.search(queries, strategy=strategy, **options)[0], truth)

    assert recall(annfile.Buckets(1)) < recall("buckets") < recall(annfile.Buckets(16)) == 1
    assert recall(annfile.Gnns(restarts=1, steps=2, expand=3)) < recall("gnns")
    assert recall(annfile.Gnns(restarts=1, steps=1)) < recall(annfile.Gnns(restarts=1, steps=1, start="hash"))
    assert recall("codes", effort=10) < recall("codes", effort=200)
    assert recall("walk", effort=10) < recall("walk", effort=60)
    assert_same_hits(index.neighbours(5), [part[:, 1:] for part in nearest(base, base, 6)])


def test_given_codes(path, rows):
    signs = rows > 0
    index = annfile.build(path, rows, codes=signs)
    np.testing.assert_array_equal(index.get_codes(range(200)), np.packbits(signs, axis=1))
    ids, _ = index.search(rows[0], k=200, strategy=annfile.Buckets(1), codes=np.packbits(signs[0]))
    assert set(ids) == set(np.flatnonzero((signs != signs[0]).sum(axis=1) <= 1))
    with index.write() as txn:
        txn.add(rows[0], codes=~signs[0])
    assert index.get_codes(200) == np.packbits(~signs[0])


def test_codes_are_read_as_the_command_reads_them(path, rng, rows):
    bits = rng.random((200, 16)) < 0.5
    packed = np.packbits(bits, axis=1)
    for codes in np.int8(2 * bits - 1), np.float32(bits), packed.view("<u2").ravel(), packed.view("<u2").astype(">u2"):
        np.testing.assert_array_equal(annfile.build(path, rows, codes=codes, overwrite=True).get_codes(range(200)), packed)
    with pytest.raises(annfile.InputError, match="-1 and 1"):
        annfile.build(path, rows, codes=packed.view(np.int8), overwrite=True)


def test_padding_and_masked_values_are_no_data(path, rows):
    index = annfile.build(path, rows[:3])
    assert [id in index for id in (2, np.int64(2), 3, -1, None, "2", True)] == [True, True] + 5 * [False]
    with pytest.raises(annfile.InputError, match="padding"):
        index.get_fields(index.search(rows[:2], k=4)[0][0])
    masked = np.ma.masked_greater(rows, 2)
    for call in lambda: index.search(masked), lambda: annfile.build(path, masked, overwrite=True):
        with pytest.raises(annfile.InputError, match="masked"):
            call()
