import tracemalloc

import annfile
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from model import assert_same_hits, distances_of, nearest
from scipy import sparse


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


LAYOUTS = {
    "transposed": lambda values: values.T.copy().T,
    "sliced": lambda values: np.repeat(np.repeat(values, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda values: values.astype(">f4"),
    "f64": lambda values: values.astype(np.float64),
    "read-only": read_only,
    "misaligned": misaligned,
    "lists": lambda values: values.tolist(),
    "list of rows": list,
    "series of rows": lambda values: pd.Series(list(values)),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_as_a_clean_array(tmp_path, rows, layout):
    clean, odd = annfile.build(tmp_path / "clean", rows), annfile.build(tmp_path / "odd", layout(rows))
    assert odd.path.read_bytes() == clean.path.read_bytes()
    ids, distances = clean.search(rows)
    assert_same_hits(clean.search(layout(rows)), (ids, distances))
    assert_same_hits(clean.search(layout(rows)[5]), (ids[5], distances[5]))


@pytest.mark.parametrize("dtype, element, returned", [
    ("f4", "f32", "f4"), ("f2", "f16", "f2"), (">f2", "f16", "f2"), ("u1", "u8", "u1"), ("i1", "i8", "i1"),
    ("i8", "f32", "f4"), (ml_dtypes.bfloat16, "bf16", "f4"),
])
def test_vectors_come_back_as_they_went_in(path, rng, dtype, element, returned):
    values = rng.integers(0, 100, (50, 6))
    index = annfile.build(path, values.astype(dtype))
    assert (index.element, index.get(3).dtype) == (element, returned)
    np.testing.assert_array_equal(index.get([7, 3]), values[[7, 3]])
    np.testing.assert_array_equal(index.get(np.int32(3)), values[3])
    assert_same_hits(index.search(values.astype(dtype), 3), nearest(values, values, 3))


def test_lossy_storage_must_be_asked_for(path, rows):
    index = annfile.build(path, rows, store="f16")
    np.testing.assert_array_equal(index.get(index.ids()), rows.astype(np.float16))
    with pytest.raises(annfile.InputError, match="exactly"):
        annfile.build(path, rows, element="f16", overwrite=True)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("form", [
    lambda bits: bits,
    lambda bits: np.packbits(bits, axis=1),
    lambda bits: [set(np.flatnonzero(row).tolist()) for row in bits],
], ids=["booleans", "packed", "sets"])
def test_bits_and_sets(path, rng, metric, form):
    bits = rng.random((60, 24)) < 0.4
    index = annfile.build(path, form(bits), metric=metric)
    wanted = nearest(bits, bits, 5, metric)
    assert_same_hits(index.search(form(bits), 5), wanted)
    assert_same_hits(index.search(form(bits)[9], 5), (wanted[0][9], wanted[1][9]))
    np.testing.assert_equal(index.get(range(60)), form(bits))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csr_array, sparse.coo_array, sparse.csc_array])
def test_sparse_matrices(path, rng, form):
    values = rng.random((80, 50), np.float32) * (rng.random((80, 50)) < 0.3)
    index = annfile.build(path, form(values), metric="cosine")
    assert (index.element, index.dim) == ("sparse", 50)
    assert_same_hits(index.search(form(values), 4), nearest(values, values, 4, "cosine"))
    assert index.search(sparse.coo_array(values[6]), 1)[0].tolist() == [6]
    np.testing.assert_array_equal(index.get([4, 2]).toarray(), values[[4, 2]])


def test_repeated_sparse_entries_add_up_in_a_copy(path):
    matrix = sparse.csr_array(([1.0, 2.0, 4.0], [3_000_000_000, 1, 3_000_000_000], [0, 3]), (1, 2**32 - 1))
    row = annfile.build(path, matrix).get(0)
    assert (row.indices.tolist(), row.data.tolist(), matrix.nnz) == ([1, 3_000_000_000], [2, 5], 3)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("annfile._batches.MOST_CHUNK_ROWS", 64)


def test_batches_make_the_same_file(tmp_path, rows, small_chunks):
    ids, years = np.arange(200) * 3, np.arange(200) % 7
    cuts = [slice(0, 1), slice(1, 1), slice(1, 150), slice(150, 200)]

    def reusing():
        buffer = np.empty((50, 8), np.float32)
        for first in range(0, 200, 50):
            buffer[:] = rows[first:first + 50]
            yield buffer

    np.save(tmp_path / "rows.npy", rows)
    builds = [
        (np.load(tmp_path / "rows.npy", mmap_mode="r"), ids, {"year": years}),
        ([rows[cut] for cut in cuts], iter(ids), pd.DataFrame({"year": years})),
        (reusing(), ids.tolist(), [{"year": year} for year in years]),
        (iter(rows), pd.Series(ids), np.rec.fromarrays([years], names="year")),
        ((annfile.Batch(rows[cut], ids[cut], {"year": years[cut]}) for cut in cuts),),
    ]
    indexes = [annfile.build(tmp_path / str(number), *given) for number, given in enumerate(builds)]
    assert len({index.path.read_bytes() for index in indexes}) == 1
    np.testing.assert_array_equal(indexes[0].get(ids), rows)
    assert indexes[0].get_fields(ids) == [{"year": year} for year in years]


def test_sparse_rows_in_chunks(path, rows, small_chunks):
    index = annfile.build(path, sparse.csr_array(np.maximum(rows, 0)))
    np.testing.assert_array_equal(index.get(range(200)).toarray(), np.maximum(rows, 0))
    np.testing.assert_allclose(index.search(rows[:1], 1)[1], distances_of(rows[:1], np.maximum(rows, 0)).min(), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_no_copy_of_the_whole_is_made(path, rng, dtype, small_chunks):
    values = rng.random((1000, 512)).astype(dtype)
    tracemalloc.start()
    index = annfile.build(path, values)
    index.search(values if dtype == "f4" else values[0], 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 6


@pytest.mark.parametrize("given, message", [
    (([[1, 2], [3]],), "row 1 has 1 values"),
    (([["a", "b"]],), "real numbers"),
    (([[1j]],), "real numbers"),
    ((np.zeros((2, 2, 2)),), "3 dimensions"),
    ((None,), "0 dimensions"),
    (("vectors.npy",), "no matrix"),
    (([],), "no vectors"),
    (([[1], [1e300]],), "row 1 has NaN or infinity"),
    (([np.ones((70, 1)), np.array([[1], [np.nan]])],), "row 71 has NaN"),
    (([np.ones((1, 2)), np.ones((1, 3))],), "dimension 3"),
    (([{1}, {-1}],), "row 1 is not a set"),
    (([[1], [2]], [1]), "1 ids for 2 vectors"),
    ((iter([[1], [2]]), [1]), "more vectors"),
    ((iter([[1], [2]]), [1, 2, 3]), "more ids"),
    (([[1], [2]], {1, 2}), "must be a sequence"),
    ((np.ones((70, 1)), [*range(69), -1]), "row 69 has a bad id"),
    (([[1], [2]], [1, 2.5]), "row 1 has a bad id"),
    (([[1], [2]], [1, "b"]), "does not fit"),
    (([[1], [2]], [4, 4]), "id 4 is given twice"),
    (([annfile.Batch([[1]], [1])], [2]), "not both"),
])
def test_bad_input_leaves_nothing(tmp_path, given, message, small_chunks):
    with pytest.raises(annfile.InputError, match=message):
        annfile.build(tmp_path / "index.ann", *given)
    assert not list(tmp_path.iterdir())
