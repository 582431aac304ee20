#!/usr/bin/env python3
"""The recall that annfile delivers for each k and asked recall, on an index that race.py has built.

    delivered.py sift-128

The last figure is the speed of `query --recall 0.95` over the speed that the race finds at recall 0.95.
"""
import json
import sys
from pathlib import Path

import numpy as np
from command import query_stats
from datasets import DATA
from engines import AnnfileCli
from race import TARGETS, speed_at


def query(engine: AnnfileCli, *options: str) -> tuple[Path, float]:
    """Answer all queries. Return the file of ids, and the queries per second."""
    found = engine.folder.parent / "out.npy"
    told = query_stats(engine.path, engine.data / "queries.npy", found, *options)
    return found, told["queries"] / told["search_seconds"]


def recall(engine: AnnfileCli, found: Path) -> float:
    """The share of true ids among the hits. A tie with the last of them counts as a miss, unlike in the race."""
    hits, truth = np.load(found), np.load(engine.data / "truth.npy")
    return float((hits[:, :, None] == truth[:, None, :hits.shape[1]]).any(2).mean())


def main(name: str) -> None:
    engine = AnnfileCli(DATA / "indexes" / name / "annfile-cli", DATA / name)
    print(name, end="")
    for k in (1, 10, 100):
        recalls = (recall(engine, query(engine, "-k", str(k), "--recall", str(asked))[0]) for asked in TARGETS)
        print(f" | k={k}:", *(f"{value:.3f}" for value in recalls), end="", flush=True)
    curve = json.loads(engine.folder.with_suffix(".search.json").read_text())["curve"]
    default_speed = max(query(engine, "--threads", "1")[1] for _ in range(3))
    print(f" | default speed: {default_speed / speed_at(curve, 0.95):.0%}")


if __name__ == "__main__":
    main(sys.argv[1])
