#!/usr/bin/env python3
"""Time each feature through Rust, C, Python and the command, beside a peer or a limit of the machine.

    cargo build --release --workspace --exclude annfile-fuzz --lib --bins --example driver
    pip install ./bindings/python
    everything.py 1000x2 1000x1536 50000x1536 300000x24 4000000x2

Each argument is rows x dimensions of made-up data, which no setting of annfile was chosen on. The output is Markdown.
Searches run on one thread at the default recall. Builds, compaction and fsck use all cores.
"""
import argparse
import math
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import annfile
import command
import faiss
import numpy as np
from datasets import DATA
from engines import THREADS, WIDTHS
from interfaces import Job, interfaces, timed

QUERIES, CHECKED_QUERIES, EXACT_QUERIES, COMMITS = 2000, 200, 200, 30
# The peer's build and the slower features are left out above so many values.
MOST_VALUES = 100_000_000

Yardstick = tuple[str, float]


def made_up(rows: int, dim: int) -> np.ndarray:
    """Clusters of uneven size and spread, each on a curved sheet of up to 20 dimensions, with a little noise."""
    rng, freedom = np.random.default_rng(dim), min(dim, 20)
    clusters = np.minimum(rng.zipf(1.3, rows), 200) - 1
    centres, spreads = 2 * rng.standard_normal((200, freedom), np.float32), rng.lognormal(0, 0.4, (200, 1)).astype(np.float32)
    hidden = centres[clusters] + spreads[clusters] * rng.standard_normal((rows, freedom), np.float32)
    points = hidden @ (rng.standard_normal((freedom, dim), np.float32) / np.float32(freedom**0.5))
    points += np.sin(points)
    points += np.float32(0.05 if dim > freedom else 0) * rng.standard_normal((rows, dim), np.float32)
    return points


def shown(seconds: float) -> str:
    scale, unit = next((scale, unit) for scale, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= scale or unit == "µs")
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


class Trial:
    """One size of data, its files, and the rows of its table."""

    def __init__(self, folder: Path, rows: int, dim: int, names: list[str]) -> None:
        self.folder, self.dim = folder, dim
        self.interfaces = {name: run for name, run in interfaces(folder).items() if name in names}
        self.queries, self.base = np.split(made_up(QUERIES + rows, dim), [QUERIES])
        self.job = Job("batch", folder / "index.ann", self.save("queries", self.queries), dim, calls=3)
        self.peer: Any = None
        print(f"\n### {rows:,} rows of {dim} dimensions\n\n| Job | Recall |", " | ".join(self.interfaces), "| Beside | That over Rust |")
        print("|---" * (len(self.interfaces) + 4) + "|", flush=True)

    def save(self, name: str, vectors: np.ndarray) -> Path:
        np.save(self.folder / f"{name}.npy", vectors)
        vectors.tofile(self.folder / f"{name}.f32")
        return self.folder / f"{name}.f32"

    def row(self, title: str, job: Job, beside: Yardstick | None, per: int = 1, recall: float | None = None,
            prepare: Callable[[], object] = lambda: None) -> None:
        """Of calls that only read, the first half warm the caches. A single query's cell has the 99th percentile too."""
        cells, medians = [], []
        for name, run in self.interfaces.items():
            prepare()
            seconds = run(job)
            seconds = seconds if job.name in ("add", "delete") else seconds[len(seconds) // 2:]
            medians.append(median(seconds) / per)
            has_tail = job.name == "single" and name != "Command" and len(seconds) >= 100
            cells.append(shown(medians[-1]) + (f", {shown(float(np.percentile(seconds, 99)))}" if has_tail else ""))
        yardstick = [f"{shown(beside[1])}, {beside[0]}", f"{beside[1] / medians[0]:.2g}"] if beside else ["", ""]
        print("|", " | ".join([title, "" if recall is None else f"{recall:.3f}", *cells, *yardstick]), "|", flush=True)

    def recall(self, job: Job, search: Callable[[np.ndarray], np.ndarray] | None = None) -> float:
        """`search` gives a peer's squared distances."""
        index, queries = annfile.open(job.index), self.queries[:CHECKED_QUERIES]
        options: dict[str, Any] = {"k": job.k, "radius": job.radius, "where": job.where or None}
        truth = index.search(queries, exact=True, **options)[1]
        found = np.sqrt(search(queries)) if search else index.search(queries, **options)[1]
        last = np.where(np.isfinite(truth), truth, 0).max(axis=1, keepdims=True)
        return float((found <= last * (1 + 1e-5)).sum() / np.isfinite(truth).sum())

    def peer_search(self, job: Job) -> Yardstick | None:
        """faiss HNSW's batch at the least width that gives 0.95."""
        def search(queries: np.ndarray) -> np.ndarray:
            return self.peer.search(queries, min(job.k, len(self.base)))[0]

        for width in WIDTHS if self.peer else []:
            self.peer.hnsw.efSearch = width + job.k - 10 if job.k > 10 else width
            if self.recall(job, search) >= 0.95:
                return "faiss HNSW", min(timed(3, lambda _: search(self.queries[:500]))) / 500
        return None

    def build(self) -> None:
        beside = None
        if self.base.size <= MOST_VALUES:
            faiss.omp_set_num_threads(THREADS)
            self.peer = faiss.IndexHNSWFlat(self.dim, 16)
            self.peer.hnsw.efConstruction = 128
            beside = "faiss HNSW", timed(1, lambda _: self.peer.add(self.base))[0]
        faiss.omp_set_num_threads(1)
        self.row("Build", replace(self.job, name="build", vectors=self.save("base", self.base), calls=1), beside)
        opening = "`np.memmap`", median(timed(100, lambda _: np.memmap(self.job.index, mode="r")[0]))
        self.row("Open", replace(self.job, name="open", calls=200), opening)

    def search(self, title: str, job: Job, beside: Yardstick | None, singly: bool = True) -> None:
        recall = self.recall(job)
        self.row(f"{title}, in a batch", job, beside, QUERIES, recall)
        if singly:
            self.row(f"{title}, singly", replace(job, name="single", calls=2 * QUERIES), beside)

    def searches(self) -> None:
        for k in 1, 10, 100, 1000:
            self.search(f"k = {k}", replace(self.job, k=k), self.peer_search(replace(self.job, k=k)))
        few = replace(self.job, exact=True, vectors=self.save("few", self.queries[:EXACT_QUERIES]))
        product = min(timed(2, lambda _: faiss.knn(self.queries[:EXACT_QUERIES], self.base, 10))) / EXACT_QUERIES
        self.row("Exact, in a batch", few, ("`faiss.knn`", product), EXACT_QUERIES)
        reading = "one pass over the vectors", min(timed(5, lambda _: self.base.view(np.uint32).max()))
        self.row("Exact, singly", replace(few, name="single", calls=20), reading)
        radius = float(np.median(annfile.open(self.job.index).search(self.queries)[1][:, -1]))
        self.search("A radius, k = 100", replace(self.job, k=100, radius=radius), None, singly=False)
        for share in 0.5, 0.01:
            self.search(f"A filter for {share:.0%}", replace(self.job, where=f"id < {math.ceil(share * len(self.base))}"), None)

    def changes(self) -> None:
        def bare_commit(_: int) -> None:
            for offset in os.fstat(descriptor).st_size, 0:
                os.pwrite(descriptor, bytes(4096), offset)
                os.fdatasync(descriptor)

        def fresh_copy() -> None:
            shutil.copy(self.job.index, copy.index)
            os.sync()

        def worn_copy() -> None:
            fresh_copy()
            with annfile.open(copy.index).write() as transaction:
                transaction.delete(0)

        copy, descriptor = replace(self.job, index=self.folder / "copy.ann"), os.open(self.folder / "bare", os.O_CREAT | os.O_RDWR)
        bare = "two writes and syncs", median(timed(COMMITS, bare_commit))
        os.close(descriptor)
        for name in "add", "delete":
            self.row(f"Commit one {name}", replace(copy, name=name, calls=COMMITS), bare, prepare=fresh_copy)
        content = np.memmap(self.job.index, mode="r")
        checksum = "zlib's CRC-32 of the file", min(timed(2, lambda _: zlib.crc32(content.data)))
        self.row("fsck", replace(self.job, name="fsck"), checksum)
        if self.base.size <= MOST_VALUES:
            self.row("Compact", replace(copy, name="compact", calls=1), None, prepare=worn_copy)

    def other_indexes(self) -> None:
        other = replace(self.job, index=self.folder / "other.ann")
        index = annfile.create(other.index, self.dim)
        for part in np.array_split(self.base, 11):
            with index.write(progress=False) as transaction:
                transaction.add(part)
        self.search(f"Grown in 11 commits (segments: {len(index.info().segments)})", other, None, singly=False)
        for title, graph in ("LSH codes", "none"), ("LSH codes and an AKNN graph", "aknn"):
            seconds = timed(1, lambda _, graph=graph: command.annfile(  # type: ignore[misc]
                "build", self.folder / "base.npy", "-o", other.index, "--force", "--projection", "lsh", "--graph", graph))
            self.search(f"{title} (built in {shown(seconds[0])})", replace(other, calls=1), None, singly=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="+", metavar="ROWSxDIM")
    parser.add_argument("--only", default="Rust,C,Python,Command", metavar="A,B", help="the interfaces, with Rust among them")
    parser.add_argument("--parts", default="searches,changes,other_indexes", metavar="A,B")
    args = parser.parse_args()
    DATA.mkdir(parents=True, exist_ok=True)
    for size in args.sizes:
        rows, dim = map(int, size.split("x"))
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            trial = Trial(Path(folder), rows, dim, args.only.split(","))
            trial.build()
            for part in args.parts.split(","):
                getattr(trial, part)()


if __name__ == "__main__":
    main()
