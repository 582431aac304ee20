#!/usr/bin/env python3
"""Times the Python package beside the same loops in Rust: one call, batches, and two Python threads.

    cargo build --release -p annfile-python --example rust-loop
    from_python.py fashion-784 sift-128

Searches are for 10 hits at the default recall. The sides take turns, and each figure is the median of the rounds.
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
from statistics import median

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
            def seconds(way, threads=1):
                print(way, threads, file=rust.stdin, flush=True)
                return float(rust.stdout.readline())

            yield seconds


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def turns(rounds, *timers):
    """The seconds of each timer, by round."""
    return np.transpose([[timer() for timer in timers] for _ in range(rounds)])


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
        ours, theirs = 1e6 * turns(200, partial(timed, one_by_one, index, list(queries)), partial(rust, "single")) / len(queries)
    print(f"one call, 10 rows: {median(ours):.2f} µs from Python, {median(theirs):.2f} in Rust, {median(ours - theirs):.2f} more")


def index_of(name):
    path = DATA / "indexes" / f"{name}.from-python.ann"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        metric = json.loads((DATA / name / "meta.json").read_text())["metric"]
        annfile.build(path, np.load(DATA / name / "base.npy", mmap_mode="r"), metric=metric)
    return annfile.open(path)


def on_set(name, rounds):
    index, queries = index_of(name), np.load(DATA / name / "queries.npy").astype(np.float32)
    with in_rust(index, queries) as rust, ThreadPoolExecutor(1) as pool:
        def in_two_threads(search, given):
            other = pool.submit(search, index, given)
            search(index, given)
            other.result()

        for way, search, given in ("batch", as_batch, queries), ("single", one_by_one, list(queries)):
            one, rust_one, two, rust_two = turns(rounds, partial(timed, search, index, given), partial(rust, way),
                                                 partial(timed, in_two_threads, search, given), partial(rust, way, 2))
            print(f"{name}, {way}: {len(queries) / median(one):,.0f} queries/s from Python, {median(rust_one / one):.2f} times "
                  f"Rust's; two threads give {median(2 * one / two):.2f} times one, and in Rust {median(2 * rust_one / rust_two):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        one_call(folder)
    for name in args.sets:
        on_set(name, args.rounds)


if __name__ == "__main__":
    main()
