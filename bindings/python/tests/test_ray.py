"""Shards on a real local Ray, against one file of the same rows."""

import ipaddress
import json
import os
import secrets
import shutil
import signal
import sys
import tempfile
from functools import partial

import annfile
import annfile.ray
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray

ROWS, DIM = 10_001, 12
RANDOM = np.random.default_rng(8)
QUERIES = RANDOM.normal(size=(200, DIM)).astype("f4")
VECTORS = RANDOM.normal(size=(ROWS, DIM)).astype("f4")
# Copies in every shard make ties.
VECTORS[::500] = QUERIES[0]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # The path must be short enough for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        # The workers cannot import this file.
        ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
        annfile.ray.init(num_cpus=2, object_store_memory=200 << 20)
        yield
        ray.shutdown()


def table_of(vectors, **columns):
    return pa.table({"vector": pa.array(list(np.float32(vectors))), **columns})


def saved(folder, *tables):
    folder.mkdir()
    for place, table in enumerate(tables):
        pq.write_table(table, folder / f"{place}.parquet", row_group_size=700)
    return folder


def contents(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.name != "lock")


def assert_same_hits(sharded, whole, *arguments, **options):
    for found, expected in zip(sharded.search(*arguments, **options), whole.search(*arguments, **options)):
        np.testing.assert_array_equal(found, expected, strict=True)


def die_once(marker, *_):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


class DeadlyQueries:
    """Kills the first worker that the search makes read them."""

    def __init__(self, marker):
        self.marker = marker

    def __array__(self, *_, **__):
        die_once(self.marker)
        return QUERIES


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    """Four shards and one file. A worker was killed in the build, and only the last Parquet file has `note`."""
    folder = tmp_path_factory.mktemp("four")
    table = table_of(VECTORS, year=np.arange(ROWS) % 30)
    parts = [table[:10], table[:0], table[10:9000], table[9000:].append_column("note", [["late"] * (ROWS - 9000)])]
    whole = annfile.build(folder / "whole.ann", pa.concat_tables(parts, promote_options="default"))
    source, progress = saved(folder / "source", *parts), partial(die_once, folder / "killed")
    with annfile.ray.build(folder / "index", source, shards=4, progress=progress) as sharded:
        yield sharded, whole


def test_a_build_survives_a_killed_worker_and_gives_ordinary_files(four):
    sharded, whole = four
    assert (sharded.path.parent / "killed").exists()
    assert (len(sharded), sharded.dim, sharded.metric, sharded.fields) == (ROWS, DIM, "l2", whole.fields)
    assert len(contents(sharded.path)) == 2 + 4
    assert all(annfile.fsck(path).ok for path in sharded.shards)
    assert np.concatenate([annfile.open(path).ids() for path in sharded.shards]).tolist() == list(range(ROWS))


@pytest.mark.parametrize("queries", [QUERIES[:20], QUERIES[0], QUERIES[:0]], ids=["matrix", "one", "none"])
@pytest.mark.parametrize("options", [
    {}, {"k": 0}, {"k": 100}, {"k": None, "radius": 2.0}, {"where": "year < ?", "params": [3]},
    {"where": "note = 'late'"}, {"where": "id IN (7, 9999)"}, {"where": "year < 0"},
], ids=str)
def test_exact_hits_are_those_of_one_file(four, queries, options):
    assert_same_hits(*four, queries, exact=True, **options)


@pytest.mark.parametrize("recall, where", [(0.9, None), (0.95, None), (0.99, None), (0.95, "year < 20")])
def test_approximate_hits_have_the_asked_recall(four, recall, where):
    sharded, whole = four
    assert all(annfile.open(path).info().segments[0].edges for path in sharded.shards)
    found, truth = sharded.search(QUERIES, recall=recall, where=where)[0], whole.search(QUERIES, exact=True, where=where)[0]
    assert np.mean([np.isin(*rows) for rows in zip(found, truth)]) >= recall


def test_fields_and_errors_are_those_of_one_file(four):
    sharded, whole = four
    assert sharded.get_fields([9999, 3]) == whole.get_fields([9999, 3])
    with pytest.raises(annfile.MissingIdError):
        sharded.get_fields(ROWS)
    with pytest.raises(annfile.FilterError, match="colour"):
        sharded.search(QUERIES, where="colour = 1")
    with pytest.raises(annfile.InputError, match="dimension"):
        sharded.search([1, 2])


def test_a_search_survives_a_killed_actor(four, tmp_path):
    sharded, whole = four
    found = sharded.search(DeadlyQueries(tmp_path / "killed"), exact=True)
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(found, whole.search(QUERIES, exact=True))


def test_the_cluster_is_on_loopback_and_has_no_dashboard(four):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    pids = {process.pid for process in processes}
    ends = [end for link in psutil.net_connections() if link.pid in pids for end in (link.laddr, link.raddr) if end]
    assert ends and all(ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback for end in ends)
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children() if child.status() != "zombie"]
    assert any("raylet" in command for command in commands) and not any("dashboard.py" in command for command in commands)


def test_a_dataset_with_text_ids(tmp_path):
    import ray.data

    names, vectors = ["é", "z", "🦀", "a\0", "\uffff", "a"], np.zeros((6, 2), "f4")
    rows = {"name": names, "vector": vectors, "id": np.arange(6)}
    dataset = ray.data.from_items([dict(zip(rows, row)) for row in zip(*rows.values())], override_num_blocks=3)
    whole = annfile.build(tmp_path / "whole.ann", vectors, names, {"id": rows["id"]})
    source = annfile.Table(dataset.map_batches(lambda batch: batch), id_column="name")
    with annfile.ray.build(tmp_path / "index", source, shards=2) as sharded:
        assert annfile.open(sharded.shards[0]).ids().tolist() == sorted(names[:3])
        for options in {"k": 4}, {"k": 8}, {"where": "id = 4"}:
            assert_same_hits(sharded, whole, vectors[:2], **options)


def test_large_ids_and_a_replaced_then_lost_index(tmp_path):
    import pandas as pd

    folder, vectors = tmp_path / "index", VECTORS[1:5]
    table = table_of(vectors, id=pa.array([5, 1, 2**64 - 1, 0], pa.uint64()))
    whole = annfile.build(tmp_path / "whole.ann", table)
    old = annfile.ray.build(folder, saved(tmp_path / "old", table), shards=2)

    # pandas keeps such ids only in the file's metadata.
    pd.DataFrame({"vector": list(vectors)}, pd.RangeIndex(10, 50, 10, name="id")).to_parquet(tmp_path / "new.parquet")
    with pytest.raises(annfile.ExistsError, match="overwrite"):
        annfile.ray.build(folder, tmp_path / "new.parquet")
    with annfile.ray.build(folder, tmp_path / "new.parquet", shards=2, overwrite=True) as new:
        assert new.search(vectors, k=1)[0].ravel().tolist() == [10, 20, 30, 40]
    assert len(contents(folder)) == 2 + 2

    for options in {"k": 6}, {"k": 6, "where": "id < 9"}, {"k": 1}:
        assert_same_hits(old, whole, vectors[:2], **options)
    # The actor that replaces the dead one finds its shard gone.
    with pytest.raises(annfile.ray.ShardError, match="is missing"):
        old.search(DeadlyQueries(tmp_path / "killed"))


@pytest.mark.parametrize("last, error, words, row", [
    (table_of([[1, 2], [3, np.nan]], id=[3, 4]), annfile.InputError, "from row 2 of the source.*row 1 has NaN", 3),
    (table_of([[1], [3]], id=[3, 4]), annfile.InputError, "row 2 has 1 values, but row 0 has 2", 2),
    (table_of([[1, 2], [3, 4]], id=[4, 2]), annfile.DuplicateIdError, "id 2 .* rows 0 to 1 and in rows 2 to 3", None),
    (table_of([[1, 2], [3, 4]], id=["c", "d"]), annfile.InputError, "do not agree", None),
])
def test_a_failed_build_publishes_nothing(four, tmp_path, last, error, words, row):
    folder, source = four[0].path, saved(tmp_path / "source", table_of([[1, 2], [3, 4]], id=[1, 2]), last)
    before = contents(folder), (folder / "shards.json").read_bytes()
    with pytest.raises(error, match=words) as raised:
        annfile.ray.build(folder, source, shards=2, overwrite=True)
    assert raised.value.row == row
    assert (contents(folder), (folder / "shards.json").read_bytes()) == before


def test_bad_sources_are_refused(tmp_path):
    for source, error, words in [
        (tmp_path / "absent.parquet", annfile.NotFoundError, "absent.parquet"),
        (__file__, annfile.InputError, "as Parquet"),
        ([], annfile.InputError, "no rows"),
        (QUERIES, annfile.InputError, "not a ndarray"),
    ]:
        with pytest.raises(error, match=words):
            annfile.ray.build(tmp_path / "index", source)
    with pytest.raises(annfile.NotFoundError, match="no sharded index"):
        annfile.ray.open(tmp_path / "index")


def test_a_missing_swapped_or_changed_shard_is_an_error(four, tmp_path):
    with annfile.ray.build(tmp_path / "index", saved(tmp_path / "source", table_of([[1], [2]]))) as sharded:
        (shard,) = sharded.shards

    def refused(words):
        with pytest.raises(annfile.ray.ShardError, match=words):
            annfile.ray.open(tmp_path / "index")

    with annfile.open(shard).write() as transaction:
        transaction.delete(0)
    refused("has 1 rows, but was published with 2")
    shutil.copy(four[0].shards[0], tmp_path / "other.ann")
    (tmp_path / "other.ann").replace(shard)
    refused("not the shard")
    shard.unlink()
    refused("is missing")

    for manifest, error in ({"rows": []}, annfile.ForeignFileError), ({"format_version": 2}, annfile.TooNewError):
        (tmp_path / "index" / "shards.json").write_text(json.dumps(manifest))
        with pytest.raises(error):
            annfile.ray.open(tmp_path / "index")
