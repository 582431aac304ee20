import errno
import pickle

import annfile
import numpy as np
import pytest
from model import assert_same_hits, nearest, recall_of


@pytest.fixture
def index(path, rows):
    return annfile.build(path, rows[:100], fields={"odd": np.arange(100) % 2 == 1})


def test_transactions_follow_a_dict(path, rng):
    index, model = annfile.create(path, 4), {}
    for _ in range(12):
        with index.write() as txn:
            ids, vectors = rng.integers(0, 300, 40), rng.standard_normal((40, 4), np.float32)
            txn.upsert(vectors, ids)
            model.update(zip(ids.tolist(), vectors))
            gone = rng.integers(0, 300, 30).tolist()
            assert txn.delete(gone, missing_ok=True) == sum(model.pop(id, None) is not None for id in gone)
        assert index.ids().tolist() == sorted(model)
        np.testing.assert_array_equal(index.get(model), list(model.values()))
    assert index.fsck()


def test_others_see_a_commit_after_refresh(index, rows):
    other = annfile.open(index.path)
    with index.write() as txn:
        assert txn.add([rows[100:110], rows[110:120]]) == range(100, 120)
        assert txn.add(rows[120], ids=500) is None
        assert txn.delete_where("odd = ?", [True]) == 50
        txn.set_metadata(b"model 2")
        assert len(index) == 100 and not other.refresh()
    assert (len(index), len(other), 500 in index, 1 in index) == (71, 100, True, False)
    assert other.refresh() and (len(other), other.metadata) == (71, b"model 2")


def test_an_exception_rolls_back_and_unlocks(index, rows):
    before = index.path.read_bytes()
    with pytest.raises(ZeroDivisionError), index.write() as txn:
        txn.add(rows)
        txn.delete(1 // 0)
    assert index.path.read_bytes() == before
    with pytest.raises(annfile.InputError, match="already been"):
        txn.add(rows)
    index.write(wait=0).rollback()


def test_a_refused_call_changes_nothing(index, rows):
    with index.write() as txn:
        with pytest.raises(annfile.DuplicateIdError) as caught:
            txn.add(rows[:2], [700, 5])
        assert (caught.value.id, caught.value.row) == (5, 1)
        with pytest.raises(annfile.MissingIdError):
            txn.delete(700)
        with pytest.raises(annfile.InputError, match="needs ids"):
            txn.upsert(rows)
        txn.delete([0, 0])
    assert index.ids().tolist() == list(range(1, 100))


@pytest.mark.parametrize("half_done", [
    lambda txn, rows: txn.add([rows, rows * np.nan]),
    lambda txn, rows: txn.delete([1, 700]),
])
def test_half_a_call_is_never_committed(index, rows, half_done):
    with pytest.raises(annfile.InputError, match="rolled back"), index.write() as txn, pytest.raises(annfile.Error):
        half_done(txn, rows)
    assert not index.refresh()


def test_one_writer_at_a_time(index):
    with index.write(), pytest.raises(annfile.LockedError):
        annfile.open(index.path).write(wait=0.01)


def test_missing_ids_are_named(index):
    with pytest.raises(KeyError, match="^the index has no ids 100, 700$") as caught:
        index.get([1, 100, 700])
    assert pickle.loads(pickle.dumps(caught.value)).ids == [100, 700]


def test_nothing_is_replaced_unasked(index, rows):
    with pytest.raises(FileExistsError, match="overwrite=True"):
        annfile.build(index.path, rows)
    assert len(annfile.build(index.path, rows, overwrite=True, memory="256M", threads=1)) == 200
    assert len(index) == 100 and index.refresh() and len(index) == 200
    with pytest.raises(annfile.InputError, match="budget of 1024 bytes"):
        annfile.build(index.path, rows, overwrite=True, memory="1K")


def test_compact(index, rows):
    with index.write(upkeep=False) as txn:
        txn.delete(range(50, 100))
    before = index.info()
    assert (before.rows, before.segments[0].deleted_rows) == (50, 50) and before.reclaimable_bytes > 0
    index.compact()
    after = index.info()
    assert after.reclaimable_bytes == 0 and after.file_bytes == sum(after.sections.values()) == index.path.stat().st_size
    assert_same_hits(index.search(rows), nearest(rows, rows[:50], 10))


def test_merge(tmp_path, index, rows):
    other = annfile.build(tmp_path / "other", rows[100:], range(100, 200))
    merged = annfile.merge(tmp_path / "merged", [index.path, other.path])
    assert_same_hits(merged.search(rows), nearest(rows, rows, 10))
    with pytest.raises(annfile.DuplicateIdError):
        annfile.merge(tmp_path / "twice", [index.path, merged.path])


def test_tune(path, large):
    source, base, queries = large
    path.write_bytes(source.path.read_bytes())
    index, far = annfile.open(path), np.vstack([queries, -queries]) * 3
    assert index.tune(far) == 200 and index.is_tuned
    assert recall_of(index.search(far)[0], nearest(far, base, 10)[0]) >= 0.95
    index.tune(None)
    assert not index.is_tuned


def test_damage_is_found_and_the_rest_salvaged(tmp_path, path, rng):
    values = rng.random((900, 64), np.float32)
    content = bytearray(annfile.build(tmp_path / "whole", values).path.read_bytes())
    content[content.index(values[450].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(annfile.DamagedError):
        annfile.open(path).get(450)
    report = annfile.fsck(path)
    assert not report and not report.ok and report.problems[0].section == "vectors"
    losses = annfile.salvage(tmp_path / "saved", path)
    saved = annfile.open(tmp_path / "saved")
    assert 450 in losses.lost_ids and len(saved) > 0 and sorted([*saved.ids(), *losses.lost_ids]) == list(range(900))
    np.testing.assert_array_equal(saved.get(saved.ids()), values[saved.ids()])


def test_files_that_do_not_open(path, index):
    with pytest.raises(FileNotFoundError) as caught:
        annfile.open(path.with_name("absent"))
    assert isinstance(caught.value, annfile.StorageError) and caught.value.errno == errno.ENOENT
    with pytest.raises(annfile.ForeignFileError):
        annfile.open(__file__)
    with index:
        assert len(index) == 100
    with pytest.raises(annfile.InputError, match="closed"):
        index.search([0] * 8)
