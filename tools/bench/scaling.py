#!/usr/bin/env python3
"""Time single queries, forced AVX2 kernels and two threads, each against a batch on one thread.

    scaling.py fashion-784 sift-128      # after race.py SET annfile-cli, whose index it takes

It needs the Rust driver of everything.py. The ways take turns, and each ratio is the median of the rounds.
"""
import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from command import annfile, query_stats
from datasets import DATA
from interfaces import RELEASE, Job, by_driver


def measure(name: str, folder: Path, rounds: int) -> None:
    def single_seconds() -> list[float]:
        return by_driver(RELEASE / "examples/driver", Job("single", index, folder / "queries.f32", queries.shape[1], 2 * len(queries)))

    def batch_seconds(threads: int = 1, kernels: str = "") -> float:
        os.environ["ANNFILE_KERNELS"] = kernels
        told = query_stats(index, DATA / name / "queries.npy", folder / "hits.npy", "--threads", threads)
        del os.environ["ANNFILE_KERNELS"]
        return told["search_seconds"]

    def build_seconds(threads: int) -> float:
        start = time.perf_counter()
        annfile("build", DATA / name / "base.npy", "-o", folder / "index.ann", "--metric", metric, "--threads", threads, "--force")
        return time.perf_counter() - start

    index, queries = DATA / "indexes" / name / "annfile-cli/index", np.load(DATA / name / "queries.npy")
    metric = json.loads((DATA / name / "meta.json").read_text())["metric"]
    queries.tofile(folder / "queries.f32")
    batch_seconds()
    ratios, latencies = [], []
    for _ in range(rounds):
        batch, singles = batch_seconds(), single_seconds()[len(queries):]
        ratios.append([batch / other for other in (sum(singles), batch_seconds(kernels="avx2"), batch_seconds(2))])
        latencies += singles
    cells = [f"{1e6 * median(latencies):.0f}", f"{1e6 * np.percentile(latencies, 99):.0f}",
             *(f"{ratio:.2f}" for ratio in (*np.median(ratios, axis=0), build_seconds(1) / build_seconds(2)))]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    print("| Set | Median µs | 99th percentile | Single queries | AVX2 forced | Two threads | Build on two threads |\n" + "|---" * 7 + "|")
    for name in args.sets:
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            measure(name, Path(folder), args.rounds)


if __name__ == "__main__":
    main()
