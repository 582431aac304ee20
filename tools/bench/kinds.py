#!/usr/bin/env python3
"""Race the searches over bits, sets and sparse rows, and the exact ones.

    kinds.py codes-64 codes-256          # exact Hamming search against faiss's binary indexes, on one thread
    kinds.py exact-sift-128 graph        # `query --exact` and the exact kNN graph against faiss.knn, on all cores
    kinds.py word-sets tfidf l1          # default options against `--exact`, on one thread

The engines take turns, and each one's best time counts. A race stops if exact distances disagree.
"""
import argparse
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import faiss
import numpy as np
from command import annfile, json_lines, query_stats
from datasets import DATA, load_rows, make, save_rows
from engines import THREADS
from race import K

MEAN_RESULTS = 10, 1000  # of the small and the moderate radius
SUBSTRING_BITS, MOST_PROBES = (16, 21, 32), 30_000  # with more probes, faiss's tables lose to its scan
TRIAL_QUERIES, SCIPY_QUERIES = 100, 200

# The distances of all hits, by query and then ascending, and the queries per second.
Outcome = tuple[np.ndarray, float]
Search = Callable[[np.ndarray], np.ndarray]


class Case:
    """A set's rows and queries, in memory and in files, and annfile's default index of them."""

    def __init__(self, args: argparse.Namespace, name: str, metric: str):
        make(name)
        self.folder = DATA / "indexes" / name / f"kinds-{metric}-{args.rows or 'all'}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.base, self.queries = load_rows(name, "base")[:args.rows], load_rows(name, "queries")[:args.queries]
        self.index, self.query_file = self.folder / "index.ann", save_rows(self.folder / "queries", self.queries)
        print(f"{name}, {metric}: {self.base.shape[0]} rows, {self.queries.shape[0]} queries", flush=True)
        if not (args.keep and self.index.exists()):
            rows, start = save_rows(self.folder / "base", self.base), time.perf_counter()
            annfile("build", rows, "-o", self.index, "--metric", metric, "--force")
            print(f"  built in {time.perf_counter() - start:.1f} s, {self.index.stat().st_size / 1e6:.0f} MB", flush=True)
            rows.unlink()

    def query(self, *options: object) -> Outcome:
        found = self.folder / "found.tsv"
        told = query_stats(self.index, self.query_file, found, *options)
        return np.loadtxt(found, skiprows=1, usecols=3), told["queries"] / told["search_seconds"]


def timed(search: Search, queries: Any) -> Outcome:
    start = time.perf_counter()
    distances = search(queries)
    return distances.ravel(), queries.shape[0] / (time.perf_counter() - start)


def take_turns(rounds: int, *engines: Callable[[], Outcome]) -> list[Outcome]:
    turns = [[engine() for engine in engines] for _ in range(rounds)]
    return [max(outcomes, key=lambda outcome: outcome[1]) for outcomes in zip(*turns)]


def check_agreement(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> None:
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=tolerance):
        sys.exit(f"the distances disagree:\n{ours.size} of annfile: {ours}\n{theirs.size} of the other: {theirs}")


def report(task: str, speed: float, peer: str, peer_speed: float) -> None:
    print(f"  {task}: {speed:.0f} q/s; {peer}: {peer_speed:.0f} q/s; ratio {speed / peer_speed:.2f}", flush=True)


def nearest_codes(flat: Any, use_heap: bool, queries: np.ndarray) -> np.ndarray:
    flat.use_heap = use_heap
    return flat.search(queries, K)[0]


def nearest_by_tables(tables: Any, most_flips: int, flat: Any, queries: np.ndarray) -> np.ndarray:
    """Flip more bits for the queries whose hits are not yet certain, and scan for those that remain."""
    distances, pending = np.empty((len(queries), K), np.int32), np.arange(len(queries))
    for flips in range(most_flips + 1):
        tables.nflip = flips
        distances[pending], found = tables.search(queries[pending], K)
        # A row that no table gave differs in more than `flips` bits of every substring.
        pending = pending[(found[:, -1] < 0) | (distances[pending, -1] > tables.nhash * (flips + 1))]
    distances[pending] = nearest_codes(flat, True, queries[pending])
    return distances


def codes_within(index: Any, radius: int, queries: np.ndarray) -> np.ndarray:
    """In no order. faiss leaves out the rows that lie at its radius."""
    if hasattr(index, "nflip"):
        index.nflip = radius // index.nhash
    return index.range_search(queries, radius + 1)[1]


def can_probe(tables: Any, flips: int) -> bool:
    return tables.nhash * sum(math.comb(tables.b, count) for count in range(flips + 1)) <= MOST_PROBES


def radii(case: Case) -> list[tuple[int, float, int]]:
    """Each radius, with the mean and the largest number of results."""
    words, bits = case.base.view(np.uint64).T.copy(), 8 * case.base.shape[1]
    within = np.array([
        np.bincount(np.bitwise_count(words ^ query[:, None]).sum(0, dtype=np.uint16), minlength=bits + 1).cumsum()
        for query in case.queries.view(np.uint64)])
    chosen = np.searchsorted(within.mean(0), MEAN_RESULTS).clip(max=bits)
    return [(int(radius), within[:, radius].mean(), within[:, radius].max()) for radius in chosen]


def race_codes(name: str, args: argparse.Namespace) -> None:
    def race(task: str, peers: dict[str, Search], arrange: Search, *options: object) -> None:
        best = max(peers, key=lambda peer: timed(peers[peer], case.queries[:TRIAL_QUERIES])[1])
        ours, theirs = take_turns(args.rounds, partial(case.query, "--exact", "--threads", 1, *options),
                                  partial(timed, peers[best], case.queries))
        check_agreement(arrange(ours[0]), arrange(theirs[0]), 0)
        report(task, ours[1], f"faiss {best}", theirs[1])

    case = Case(args, name, "hamming")
    bits = 8 * case.base.shape[1]
    flat = faiss.IndexBinaryFlat(bits)
    hashes = {f"MultiHash {bits // b}x{b}": faiss.IndexBinaryMultiHash(bits, bits // b, b) for b in SUBSTRING_BITS}
    for index in (flat, *hashes.values()):
        index.add(case.base)
    faiss.omp_set_num_threads(1)
    peers: dict[str, Search] = {"Flat": partial(nearest_codes, flat, True),
                                "Flat, counting": partial(nearest_codes, flat, False)}
    peers |= {f"{label}, up to {flips} flips, then Flat": partial(nearest_by_tables, tables, flips, flat)
              for label, tables in hashes.items() for flips in range(5) if can_probe(tables, flips)}
    race(f"top {K}", peers, np.ravel, "-k", K)
    for radius, mean, most in radii(case):
        usable = {label: tables for label, tables in hashes.items() if can_probe(tables, radius // tables.nhash)}
        peers = {label: partial(codes_within, index, radius) for label, index in (usable | {"Flat": flat}).items()}
        race(f"radius {radius}, {mean:.0f} results on average", peers, np.sort, "--radius", radius, "-k", most + 1)


def race_exact(name: str, metric: str, args: argparse.Namespace) -> None:
    case, kind = Case(args, name, metric), faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
    faiss.omp_set_num_threads(THREADS)
    ours, theirs = take_turns(args.rounds, partial(case.query, "--exact", "--threads", THREADS),
                              partial(timed, lambda queries: faiss.knn(queries, case.base, K, kind)[0], case.queries))
    # faiss subtracts products from squared norms, so its error is in proportion to those.
    check_agreement(ours[0]**2 if metric == "l2" else 1 - ours[0], theirs[0], 1e-4 * (case.queries**2).sum(1).max())
    report(f"--exact on {THREADS} threads", ours[1], "faiss.knn", theirs[1])


def race_graph(args: argparse.Namespace) -> None:
    def annfile_graph() -> Outcome:
        told = json_lines("eval", "graph", rows, "--graph", "fast", "--degree", K, "--threads", THREADS)[0]
        return np.empty(0), len(base) / told["seconds"]

    make("fashion-784")
    base, folder = load_rows("fashion-784", "base")[:args.rows], DATA / "indexes/fashion-784"
    folder.mkdir(parents=True, exist_ok=True)
    rows = save_rows(folder / "graph-rows", base)
    faiss.omp_set_num_threads(THREADS)
    ours, theirs = take_turns(args.rounds, annfile_graph, partial(timed, lambda it: faiss.knn(it, it, K + 1)[0], base))
    rows.unlink()
    print(f"fashion-784, {len(base)} rows\n  exact graph of degree {K} on {THREADS} threads: {len(base) / ours[1]:.1f} s; "
          f"faiss.knn: {len(base) / theirs[1]:.1f} s; ratio {ours[1] / theirs[1]:.2f}", flush=True)


def by_sparse_product(columns: Any, sizes: np.ndarray | None, queries: Any) -> np.ndarray:
    """`columns` is the transposed base. `sizes` are those of its sets, or None for unit vectors."""
    products, distances = queries @ columns, np.ones((queries.shape[0], K))
    for nearest, size, start, end in zip(distances, np.diff(queries.indptr), products.indptr, products.indptr[1:]):
        shared = products.data[start:end]
        found = 1 - (shared if sizes is None else shared / (size + sizes[products.indices[start:end]] - shared))
        nearest[:len(found)] = np.sort(np.partition(found, K - 1)[:K] if len(found) > K else found)
    return distances


def race_default(name: str, metric: str, args: argparse.Namespace) -> None:
    case = Case(args, name, metric)
    ours, exact = take_turns(args.rounds, partial(case.query, "--threads", 1), partial(case.query, "--threads", 1, "--exact"))
    recall = (ours[0].reshape(-1, K) <= exact[0].reshape(-1, K)[:, -1:]).mean()
    report(f"default, recall {recall:.3f}", ours[1], "--exact", exact[1])
    if not isinstance(case.base, np.ndarray):
        sizes = np.diff(case.base.indptr).astype(np.float32) if metric == "jaccard" else None
        search = partial(by_sparse_product, case.base.T.tocsr(), sizes)
        [(distances, speed)] = take_turns(args.rounds, partial(timed, search, case.queries[:SCIPY_QUERIES]))
        check_agreement(exact[0][:len(distances)], distances, 1e-5)
        report("--exact", exact[1], "SciPy's sparse product", speed)


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "codes-64": partial(race_codes, "codes-64"),
    "codes-256": partial(race_codes, "codes-256"),
    "exact-fashion-784": partial(race_exact, "fashion-784", "l2"),
    "exact-sift-128": partial(race_exact, "sift-128", "l2"),
    "exact-minilm-384": partial(race_exact, "minilm-384", "cosine"),
    "graph": race_graph,
    "word-sets": partial(race_default, "word-sets", "jaccard"),
    "tfidf": partial(race_default, "tfidf", "cosine"),
    "l1": partial(race_default, "sift-128", "l1"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rows", type=int, help="use only the first rows of each set")
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each engine gets")
    parser.add_argument("--keep", action="store_true", help="do not build annfile's indexes again")
    args = parser.parse_args()
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
