"""Threads, forks, pickles, signals, progress and the command."""

import copy
import io
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import annfile
import numpy as np
import pytest
from model import assert_same_hits

COMMAND = Path(sysconfig.get_path("scripts"), "annfile")
# Only a hang takes so long.
PATIENCE = 120


def test_threads_share_an_index(large):
    index, _, queries = large
    with ThreadPoolExecutor(4) as threads:
        for found in threads.map(index.search, [queries] * 8):
            assert_same_hits(found, index.search(queries))


@pytest.mark.parametrize("threads", [1, None])
def test_a_search_releases_the_gil(large, threads):
    index, base, _ = large
    gate, order, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: (gate.wait(), order.append("other")))
    other.start()
    # The other thread now gets the GIL only if it is given up.
    sys.setswitchinterval(1000)
    try:
        gate.set()
        for _ in range(100):
            if not order:
                index.search(base[:500], threads=threads)
        order.append("searches")
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert order == ["other", "searches"]


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(PATIENCE)
    child.kill()
    assert child.exitcode == 0


def test_use_after_fork(path, large):
    index, base, queries = large
    wanted = index.search(queries)

    def work():
        assert_same_hits(index.search(queries), wanted)
        assert annfile.classify.vote(index, queries, "tenth") and index.fsck()
        with annfile.build(path, base[:3000]).write() as txn:
            txn.add(base[3000:])

    in_child(work)
    assert len(annfile.open(path)) == 6000
    assert_same_hits(index.search(queries), wanted)


def test_a_child_leaves_its_parents_transaction_alone(path, rows):
    index = annfile.create(path, 8)
    with index.write() as txn:
        txn.add(rows)

        def work():
            with pytest.raises(annfile.InputError, match="after a fork"):
                txn.commit()

        in_child(work)
    assert len(index) == 200 and index.fsck()


def test_an_index_is_pickled_by_its_path(tmp_path, rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index = annfile.build("relative.ann", rows)
    monkeypatch.chdir("/")
    pickled = pickle.dumps(index)
    assert len(pickled) < 300
    assert_same_hits(pickle.loads(pickled).search(rows), copy.deepcopy(index).search(rows))


@pytest.mark.parametrize("replaces", [False, True])
def test_ctrl_c_stops_a_build_and_leaves_nothing(tmp_path, rng, rows, replaces):
    path = tmp_path / "index.ann"
    before = {path: annfile.build(path, rows).path.read_bytes()} if replaces else {}
    in_native_code = threading.Event()

    def interrupt():
        if in_native_code.wait(PATIENCE):
            os.kill(os.getpid(), signal.SIGINT)

    def progress(stage, *_):
        if stage != "reading":
            in_native_code.set()

    threading.Thread(target=interrupt, daemon=True).start()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            annfile.build(path, rng.random((200_000, 32), np.float32), overwrite=True, progress=progress)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    annfile.build(path, rows, overwrite=True, wait=0)


def test_a_signal_ends_the_wait_for_a_lock(path):
    def ring(*_):
        raise InterruptedError

    index, handler = annfile.create(path, 2), signal.signal(signal.SIGALRM, ring)
    with index.write(), pytest.raises(InterruptedError):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        index.write(wait=PATIENCE)
    signal.signal(signal.SIGALRM, handler)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream, is_notebook, progress, is_shown", [
    (Terminal, False, None, True),
    (io.StringIO, True, None, True),
    (io.StringIO, False, None, False),
    (io.StringIO, False, True, True),
    (Terminal, False, False, False),
])
def test_where_progress_shows(path, rows, monkeypatch, stream, is_notebook, progress, is_shown):
    monkeypatch.setattr("annfile._progress.QUIET_SECONDS", -1)
    monkeypatch.setattr(sys, "stderr", stream())
    if is_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    annfile.build(path, rows, progress=progress)
    assert ("100%" in sys.stderr.getvalue()) == bool(sys.stderr.getvalue()) == is_shown


def test_progress_goes_to_a_function(path, large):
    steps = []
    annfile.build(path, large[1][:3000], progress=lambda *step: steps.append(step))
    assert steps[0] == ("reading", 3000, 3000) and steps[-1][0] != "reading"
    assert all(done <= total for _, done, total in steps)


def test_the_wheel_has_the_command(tmp_path, path, rows):
    def run(*arguments):
        return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)

    np.save(tmp_path / "rows.npy", rows)
    assert run("build", tmp_path / "rows.npy", "-o", path).returncode == 0
    hits = json.loads(run("query", path, tmp_path / "rows.npy", "--json").stdout.splitlines()[-1])["hits"]
    assert [hit["id"] for hit in hits] == annfile.open(path).search(rows[-1])[0].tolist()
    assert run("--version").stdout == f"annfile {annfile.__version__}\n"
    assert (run("info").returncode, run("info", __file__).returncode) == (2, 3)


def test_ctrl_c_ends_the_command(tmp_path):
    with subprocess.Popen([COMMAND, "build", "-", "--format", "csv", "-o", tmp_path / "index.ann"], stdin=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as command:  # noqa: PLW1509
        # This is more than a pipe holds, so the command is reading once it has been written.
        command.stdin.write(b"1,2\n" * 100_000)
        command.stdin.flush()
        command.send_signal(signal.SIGINT)
        assert command.wait(PATIENCE) == -signal.SIGINT
    assert not list(tmp_path.iterdir())
