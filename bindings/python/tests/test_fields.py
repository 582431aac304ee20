import uuid
from datetime import date, datetime, timedelta, timezone

import annfile
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from model import assert_same_hits, nearest, recall_of

NOON = datetime(2024, 5, 1, 12, tzinfo=timezone.utc)
PAPERS = [
    {"year": 2019, "score": 0.5, "open": True, "title": "it's ?", "seen": NOON, "tags": ["a", "b"]},
    {"year": 2021, "score": 2.0, "open": False, "title": "007", "seen": NOON + timedelta(1), "tags": []},
    dict.fromkeys(["year", "score", "open", "title", "seen", "tags"]),
]
IDS = [1, 2, 2**64 - 1]


@pytest.fixture
def papers(path):
    return annfile.build(path, [[0], [1], [2]], IDS, PAPERS)


@pytest.mark.parametrize("form", [
    lambda table: table,
    lambda table: table.to_pydict(),
    lambda table: {name: table[name] for name in table.column_names},
    lambda table: table.to_pandas().convert_dtypes(),
    lambda table: dict(table.to_pandas().convert_dtypes().items()),
], ids=["table", "lists", "arrow columns", "frame", "series"])
def test_fields_come_back(path, form):
    index = annfile.build(path, [[0], [1], [2]], fields=form(pa.Table.from_pylist(PAPERS)))
    assert index.fields == {"year": "integer", "score": "float", "open": "boolean", "title": "text", "seen": "timestamp",
                            "tags": "list"}
    assert index.get_fields([0, 1, 2]) == PAPERS
    assert index.get_fields(1) == PAPERS[1]


@pytest.mark.parametrize("given, returned", [
    (np.array(["2024-05-01T12", "NaT"], "M8[ns]"), [NOON, None]),
    (np.array(["2024-05-01T12:00:00.000000001", "1600-01-01"], "M8[s]"), [NOON, datetime(1600, 1, 1, tzinfo=timezone.utc)]),
    ([pd.Timestamp(1), date(1970, 1, 2)], [np.datetime64(1, "ns"), datetime(1970, 1, 2, tzinfo=timezone.utc)]),
    ([NOON.replace(tzinfo=None), NOON.astimezone(timezone(timedelta(hours=2)))], [NOON, NOON]),
    ([1, 2.5], [1.0, 2.5]),
    ([float("nan"), "a"], [None, "a"]),
    ([np.float32(0.5), np.int8(3)], [0.5, 3.0]),
    (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    ([("b", "a"), {"d", "c"}], [["b", "a"], ["c", "d"]]),
    ([uuid.UUID(int=1), None], [str(uuid.UUID(int=1)), None]),
])
def test_values_of_other_types(path, given, returned):
    index = annfile.build(path, [[0], [1]], fields={"x": given})
    assert [row["x"] for row in index.get_fields([0, 1])] == returned


@pytest.mark.parametrize("value", [b"bytes", {"a": 1}, 2**63, [1], "text", "\ud800"])
def test_a_bad_value_is_named(path, value):
    with pytest.raises(annfile.InputError, match='row 1 has a bad value for the field "x"'):
        annfile.build(path, [[0], [1]], fields={"x": [1, value]})


@pytest.mark.parametrize("where, params, rows", [
    ("year >= 2020", None, [1]),
    ("year < ? AND open = ?", (np.int64(2020), True), [0]),
    ("title = ?", ["it's ?"], [0]),
    ("title = ?", ["' OR 1 = 1 OR title = '"], []),
    ("year IN ?", [np.array([2019, 2021, -4])], [0, 1]),
    ("title NOT IN ?", [{"007"}], [0]),
    ("year IN ?", [[]], []),
    ("id IN ?", [[2, 2**64 - 1]], [1, 2]),
    ("id = ?", [2**64 - 1], [2]),
    ("seen > ?", [NOON], [1]),
    ("? IN tags", ["b"], [0]),
    ("? IS NULL OR score > ?", [None, 1], [0, 1, 2]),
])
def test_filters(papers, where, params, rows):
    wanted, selection = [IDS[row] for row in rows], papers.select(where, params)
    assert papers.search([0], where=where, params=params)[0].tolist() == wanted
    assert papers.search([0], where=selection)[0].tolist() == wanted
    assert (len(selection), selection.ids().tolist()) == (len(wanted), wanted)


@pytest.mark.parametrize("where, params, message", [
    ("yeer = 1", None, "year"),
    ("year = ?", [], "no parameter is left"),
    ("year = ?", [1, 2], "have no ?"),
    ("year = ?", [[1]], "which only `IN"),
    ("year IN ?", [["a"]], "integer"),
    ("year = ?", [b"1"], "parameter 0"),
])
def test_bad_filters(papers, where, params, message):
    with pytest.raises(annfile.FilterError, match=message):
        papers.search([0], where=where, params=params)


def test_filters_hold_their_recall(large):
    index, base, queries = large
    ids, _ = index.search(queries, where="tenth = ?", params=[3])
    assert (ids % 10 == 3).all() and recall_of(ids // 10, nearest(queries, base[3::10], 10)[0]) >= 0.95


@pytest.mark.parametrize("form", [
    lambda table: table,
    lambda table: table.to_pandas(),
    lambda table: table.to_pandas().set_index("id").rename_axis(None),
    lambda table: table.to_batches(30),
    lambda table: pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(30))),
], ids=["table", "frame", "frame with an index", "batches", "stream"])
def test_a_table_has_ids_vectors_and_fields(path, rows, form):
    names = [f"row {row:03}" for row in range(200)]
    table = pa.table({"id": names, "embedding": list(rows), "year": range(200)})
    index = annfile.build(path, form(table))
    np.testing.assert_array_equal(index.get(names), rows)
    assert index.get_fields(names) == [{"year": year} for year in range(200)]
    assert_same_hits(index.search(table), index.search(rows))
    assert_same_hits(index.search(table["embedding"]), index.search(rows))
    with index.write() as txn:
        txn.upsert(pa.table({"id": names[:1], "vector": [rows[1]]}), fields={"year": [-1]})
    assert index.get_fields(names[0]) == {"year": -1}


def test_a_frame_of_numbers_is_a_matrix(path, rows):
    np.testing.assert_array_equal(annfile.build(path, pd.DataFrame(rows)).get(range(200)), rows)


def test_the_parts_of_columns_can_be_named(path):
    table = pa.table({"url": ["a", "b"], "x": [[1.0], [2.0]], "y": [[3.0], [4.0]], "zip": [1, 2], "id": [8, 9]})
    with pytest.raises(annfile.InputError, match="Table's vector_column"):
        annfile.build(path, table)
    for options in [{"skip_columns": ["x", "zap"]}, {"columns": ["zap"]}]:
        with pytest.raises(annfile.InputError, match="no column 'zap'"):
            annfile.build(path, annfile.Table(table, vector_column="y", **options))
    index = annfile.build(path, annfile.Table(table, id_column="url", vector_column="y", skip_columns=["x"],
                                              types={"zip": "text"}))
    assert (index.get("b").tolist(), index.get_fields("b")) == ([4], {"zip": "2", "id": 9})


def test_a_failing_stream_leaves_nothing(tmp_path):
    batch = pa.record_batch({"vector": [[1.0]]})

    def batches():
        yield batch
        raise OSError("the line is down")

    with pytest.raises(annfile.InputError, match="the line is down"):
        annfile.build(tmp_path / "index.ann", pa.RecordBatchReader.from_batches(batch.schema, batches()))
    with pytest.raises(annfile.InputError, match="row 1.*null"):
        annfile.build(tmp_path / "index.ann", pa.table({"vector": [[1.0], None]}))
    assert not list(tmp_path.iterdir())
