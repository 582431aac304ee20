import annfile
import numpy as np
import pytest
from annfile.novelty import Detector, detection_curve
from model import distances_of, nearest, recall_of
from scipy import sparse

POSTS = ["Volcano erupts in Iceland", "Council approves the bridge", "volcano erupts in Iceland again", "A bright comet"]


def test_novelty_of_texts_lasts_through_a_resume(path):
    whole = Detector()
    verdicts = [whole.observe(post) for post in POSTS]
    assert [(verdict.nearest, verdict.thread) for verdict in verdicts] == [(None, 0), (None, 1), (0, 0), (None, 3)]
    assert (whole.text_of(1), whole.fastest_threads()[0][:2]) == (POSTS[1], (0, 2))
    for post, verdict in zip(POSTS, verdicts):
        resumed = Detector(path)
        assert resumed.documents == verdict.doc and resumed.observe(post) == verdict
        resumed.save()
    with pytest.raises(annfile.InputError, match="tables"):
        Detector(path, tables=3)
    curve = detection_curve(["volcano", "bridge", "volcano", "comet"], [verdict.novelty for verdict in verdicts])
    assert (curve[0].cost, min(point.cost for point in curve)) == (1, 0)


def test_novelty_of_embeddings_is_the_least_distance(rows):
    detector, distances = Detector(exact=True), distances_of(rows, rows, "cosine")
    verdicts = [detector.observe(row) for row in rows.astype(np.float64)][20:]
    assert [verdict.nearest for verdict in verdicts] == [distances[doc, :doc].argmin() for doc in range(20, 200)]
    np.testing.assert_allclose([verdict.novelty for verdict in verdicts],
                               [distances[doc, :doc].min() for doc in range(20, 200)], atol=1e-5)
    with pytest.raises(annfile.InputError, match="a document must be"):
        detector.observe(rows)


def test_unlabelled_documents_are_left_out_of_the_cost():
    assert detection_curve([None, 1, "", 1.0, np.nan], [0.1, 0.9, 0.9, 0.1, 0.3]) == detection_curve("aa", [0.9, 0.1])
    with pytest.raises(annfile.InputError, match="document 1 is NaN"):
        detection_curve("aa", [1, np.nan])


def test_a_state_stays_where_it_was_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    detector = Detector("state.ann", tables=2)
    with pytest.raises(annfile.InputError, match="surrogate"):
        detector.observe("a \ud83d")
    detector.observe("apple")
    (tmp_path / "other").mkdir()
    monkeypatch.chdir("other")
    detector.save()
    assert Detector(tmp_path / "state.ann", tables=2).documents == 1


def test_novelty_of_counts():
    detector, counts = Detector(history="8M"), sparse.csr_array([[2, 1, 0, 0], [0, 0, 1, 1], [2, 1, 0, 0]])
    assert [detector.observe(counts[[row]]).nearest for row in range(3)] == [None, None, 0]


def test_votes(path, rows):
    labels = np.where(rows[:, 0] > 0, "east", "west")
    index = annfile.build(path, rows[50:], fields={"side": labels[50:]})
    easts = (labels[50:][nearest(rows[:50], rows[50:], 5)[0]] == "east").sum(axis=1)
    assert annfile.classify.vote(index, rows[:50], "side", 5) == [
        ("east", count) if count > 2 else ("west", 5 - count) for count in easts]
    assert set(annfile.classify.vote(index, rows[:50], "side", 5, where="side = ?", params=["west"])) == {("west", 5)}


def test_nbnn(path, rows):
    labels, bags = np.arange(150) % 3, np.arange(50) % 5
    index = annfile.build(path, rows[50:], fields={"class": labels})
    squares = distances_of(rows[:50], rows[50:]) ** 2
    sums = np.array([[squares[bags == bag][:, labels == label].min(axis=1).sum() for label in range(3)] for bag in range(5)])
    assert annfile.classify.nbnn(index, rows[:50], bags, "class", exact=True) == [
        (bag, sums[bag].argmin(), pytest.approx(sums[bag].min(), rel=1e-5)) for bag in range(5)]


def test_eval_recall(large):
    index, base, queries = large
    truth = nearest(queries, base, 10)[0]
    delivered = recall_of(index.search(queries, effort=10)[0], truth)
    for given in (None, truth):
        [measured] = annfile.eval.recall(index, queries, effort=10, truth=given)
        assert (measured.recall, measured.effort) == (pytest.approx(delivered), 10)
    curve = annfile.eval.recall(index, queries, curve=True)
    assert curve[0].recall == pytest.approx(delivered) and delivered < 0.999 <= curve[-1].recall


def test_eval_codes_and_graph(large):
    base = large[1][:1000]
    short, long = annfile.eval.codes(base, ["lsh"], bits=[4, 64], splits=1)
    assert (short.bits, long.bits) == (4, 64) and 0 < short.auprc < long.auprc < 1
    exact, hashed = (annfile.eval.graph(base, annfile.Method(graph=graph, degree=5)) for graph in ("fast", "aknn"))
    assert hashed.recall < exact.recall == 1 and hashed.scan_rate < exact.scan_rate


def test_an_exception_stops_an_evaluation(large):
    def give_up(*_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        annfile.eval.codes(large[1], splits=10**6, progress=give_up)
