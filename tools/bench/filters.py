#!/usr/bin/env python3
"""Race filtered searches against faiss with an IDSelector: one-thread queries/s at recall@10 = 0.95.

    filters.py sift-128

Each filter takes the first rows in one of three orders: random; by k-means cluster, with the clusters
shuffled; or by distance from one row, which leaves most queries far outside. faiss gets its selector
ready-made, and its best effort for each filter. annfile is asked for the recall, and its time includes
evaluating the filter once. The engines take turns on each filter.
"""
import argparse
import json
import time
from pathlib import Path

import faiss
import numpy as np
from command import annfile, query_stats
from datasets import DATA
from engines import PROBES, WIDTHS
from race import K, speed_at

ORDERS, SHARES, RECALL = ("random", "cluster", "region"), (0.5, 0.1, 0.01, 0.001), 0.95
CLUSTERS, QUERIES, FAISS_QUERIES = 200, 10_000, 1000


def ranks_by_order(base: np.ndarray) -> np.ndarray:
    """Each row's place in each order."""
    random = np.random.default_rng(0)
    kmeans = faiss.Kmeans(base.shape[1], CLUSTERS, niter=10, seed=0)
    kmeans.train(base)
    cluster = random.permutation(CLUSTERS)[kmeans.assign(base)[1]]
    distance = (base**2).sum(1) - 2 * base @ base[random.integers(len(base))]
    orders = random.permutation(len(base)), np.lexsort((distance, cluster)), np.argsort(distance)
    return np.stack([np.argsort(order) for order in orders], axis=1)


def faiss_index(path: Path, base: np.ndarray, factory: str) -> faiss.Index:
    if not path.exists():
        index = faiss.index_factory(base.shape[1], factory)
        if hasattr(index, "hnsw"):
            index.hnsw.efConstruction = 128
        index.train(base[np.random.default_rng(0).permutation(len(base))[:100_000]])
        index.add(base)
        faiss.write_index(index, str(path))
    return faiss.read_index(str(path))


class Case:
    """One filter, and how far each query's k-th matching row is."""

    def __init__(self, base: np.ndarray, queries: np.ndarray, is_match: np.ndarray):
        self.base, self.queries, self.is_match = base, queries, is_match
        self.rows = np.flatnonzero(is_match)
        truth = self.rows[faiss.knn(queries[:FAISS_QUERIES], base[self.rows], K)[1]]
        self.limits = self.distances(truth).max(1, keepdims=True) * (1 + 1e-6)

    def distances(self, found: np.ndarray) -> np.ndarray:
        return ((self.base[found].astype(np.float64) - self.queries[:len(found), None]) ** 2).sum(2)

    def recall(self, found: np.ndarray) -> float:
        found = found[:FAISS_QUERIES]
        return float(((found >= 0) & self.is_match[found] & (self.distances(found) <= self.limits[:len(found)])).mean())

    def timed(self, index: faiss.Index, params: faiss.SearchParameters) -> tuple[float, float]:
        """Recall and queries/s. A slow search gets fewer queries, and a quick one the best of three passes."""
        start = time.perf_counter()
        index.search(self.queries[:32], K, params=params)
        count = int(np.clip(16 / (time.perf_counter() - start), 100, FAISS_QUERIES))
        seconds: list[float] = []
        while len(seconds) < 3 and sum(seconds) < 0.5:
            start = time.perf_counter()
            found = index.search(self.queries[:count], K, params=params)[1]
            seconds.append(time.perf_counter() - start)
        return self.recall(found), count / min(seconds)

    def faiss_speed(self, index: faiss.Index, settings: list[faiss.SearchParameters], best: float) -> float:
        """0 if it falls below half of the `best` speed so far before it reaches the recall."""
        curve: list[tuple[float, float]] = []
        for params in settings:
            curve.append(self.timed(index, params))
            if curve[-1][0] >= RECALL or curve[-1][1] < best / 2:
                break
        return speed_at(curve, RECALL)

    def faiss_speeds(self, flat: faiss.Index, ivf: faiss.Index, hnsw: faiss.Index) -> list[float]:
        bits = np.packbits(self.is_match, bitorder="little")
        bitmap, array = faiss.IDSelectorBitmap(bits), faiss.IDSelectorArray(self.rows)
        # The flat index reads only the listed rows if it is given an array.
        speeds = [max(self.faiss_speed(flat, [faiss.SearchParameters(sel=each)], 0) for each in (array, bitmap))]
        probes = [faiss.SearchParametersIVF(sel=bitmap, nprobe=n) for n in (*PROBES, 768, 1024, 1536, 2048)]
        speeds.append(self.faiss_speed(ivf, probes, max(speeds)))
        widths = [faiss.SearchParametersHNSW(sel=bitmap, efSearch=n) for n in (*WIDTHS, 2000, 3000, 5000)]
        return [*speeds, self.faiss_speed(hnsw, widths, max(speeds))]


def annfile_speed(folder: Path, case: Case, where: str) -> tuple[float, float]:
    """Recall and queries/s, the best of three runs."""
    found, options = folder / "found.npy", ("--where", where, "--recall", RECALL, "--threads", 1)
    seconds: list[float] = []
    while len(seconds) < 3 and sum(seconds) < 3:
        seconds.append(query_stats(folder / "index.ann", folder / "queries.npy", found, *options)["search_seconds"])
    return case.recall(np.load(found)), len(case.queries) / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", help="an l2 set, or a cosine one, whose unit vectors l2 orders alike")
    parser.add_argument("--orders", nargs="*", choices=ORDERS, default=ORDERS, help="none only builds faiss's indexes")
    args = parser.parse_args()
    data, folder = DATA / args.set, DATA / "indexes" / args.set / "filters"
    folder.mkdir(parents=True, exist_ok=True)
    base, queries = np.load(data / "base.npy"), np.load(data / "queries.npy")[:QUERIES]
    if not (folder / "ranks.npy").exists():
        np.save(folder / "ranks.npy", ranks_by_order(base))
    ranks, flat = np.load(folder / "ranks.npy"), faiss.IndexFlatL2(base.shape[1])
    flat.add(base)
    ivf = faiss_index(folder / "ivf", base, f"IVF{int(2 * len(base)**0.5)},Flat")
    hnsw = faiss_index(folder / "hnsw", base, "HNSW16,Flat")
    if not args.orders:
        return
    np.save(folder / "queries.npy", queries)
    np.savetxt(folder / "fields.csv", ranks, "%d", ",", header=",".join(ORDERS), comments="")
    annfile("build", data / "base.npy", "--fields", folder / "fields.csv", "--force",
            "--metric", json.loads((data / "meta.json").read_text())["metric"], "-o", folder / "index.ann")
    print(f"{args.set:16}    flat     IVF    HNSW annfile  recall  ratio")
    for order in args.orders:
        for share in SHARES:
            count = int(share * len(base))
            faiss.omp_set_num_threads(2)
            case = Case(base, queries, ranks[:, ORDERS.index(order)] < count)
            faiss.omp_set_num_threads(1)
            reached, speed = annfile_speed(folder, case, f"{order} < {count}")
            peers = case.faiss_speeds(flat, ivf, hnsw)
            print(f"{order:9}{share:7.1%}" + "".join(f"{each:8.0f}" for each in (*peers, speed))
                  + f"{reached:8.3f}{speed / max(peers):7.2f}", flush=True)


if __name__ == "__main__":
    main()
