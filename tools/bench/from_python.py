#!/usr/bin/env python3
"""Times the Python package beside the same loops in Rust: one call, batches, and two Python threads.

    cargo build --release -p annfile-python --example rust-loop
    from_python.py fashion-784 sift-128

Searches are for 10 hits at the default recall. The sides take turns, and each one's best round counts.
Indexes are kept under $ANNFILE_DATA/indexes.
"""
import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import annfile
import numpy as np
from datasets import DATA

RUST_LOOP = Path(__file__).parents[2] / "target/release/examples/rust-loop"


@contextmanager
def in_rust(index, queries):
    """Gives a function from a way of searching to the seconds that Rust takes."""
    with tempfile.NamedTemporaryFile() as file:
        queries.tofile(file.name)
        with subprocess.Popen([RUST_LOOP, index.path, file.name], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as rust:
            def seconds(way):
                print(way, file=rust.stdin, flush=True)
                return float(rust.stdout.readline())

            yield seconds


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def best(rounds, *timers):
    return np.min([[timer() for timer in timers] for _ in range(rounds)], axis=0)


def one_by_one(index, queries):
    for query in queries:
        index.search(query)


def as_batch(index, queries):
    index.search(queries, threads=1)


def one_call(folder):
    rng = np.random.default_rng(0)
    index = annfile.build(Path(folder, "ten.ann"), rng.random((10, 16), np.float32))
    queries = rng.random((2000, 16), np.float32)
    with in_rust(index, queries) as rust:
        seconds = best(200, partial(timed, one_by_one, index, list(queries)), partial(rust, "single"))
    ours, theirs = 1e6 * seconds / len(queries)
    print(f"one call, 10 rows: {ours:.2f} µs from Python, {theirs:.2f} µs in Rust, {ours - theirs:.2f} µs more")


def index_of(name):
    path = DATA / "indexes" / f"{name}.from-python.ann"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        metric = json.loads((DATA / name / "meta.json").read_text())["metric"]
        annfile.build(path, np.load(DATA / name / "base.npy", mmap_mode="r"), metric=metric)
    return annfile.open(path)


def on_set(name, rounds):
    index, queries = index_of(name), np.load(DATA / name / "queries.npy").astype(np.float32)
    with in_rust(index, queries) as rust:
        ours, theirs = len(queries) / best(rounds, partial(timed, as_batch, index, queries), partial(rust, "batch"))
    print(f"{name}, batches: {ours:,.0f} queries/s from Python, {theirs:,.0f} in Rust, {ours / theirs:.2f} times")
    with ThreadPoolExecutor(2) as threads:
        for way, search, given in ("batches", as_batch, queries), ("single queries", one_by_one, list(queries)):
            def each_thread(count, search=search, given=given):
                return timed(lambda: list(threads.map(search, [index] * count, [given] * count))) / count

            one, two = len(queries) / best(rounds, partial(each_thread, 1), partial(each_thread, 2))
            print(f"{name}, {way}: {one:,.0f} queries/s on one thread, {two:,.0f} on two, {two / one:.2f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        one_call(folder)
    for name in args.sets:
        on_set(name, args.rounds)


if __name__ == "__main__":
    main()
