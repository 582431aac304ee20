#!/usr/bin/env python3
"""Compare `annfile classify` with its `--exact` on Fashion-MNIST, on one thread.

    classify.py knn      # a vote among whole images: the accuracy must be within 0.3 points
    classify.py nbnn     # bags of patches: 97% of the labels must be the same, at 10 times the speed

The two take turns, and each one's best time counts. The status is 1 if a target is missed.
"""
import argparse
import json
import resource
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from command import annfile, json_lines
from datasets import DATA, make

SET = "fashion-784"
SIDE, PATCH, STRIDE = 28, 14, 7
MOST_POINTS_APART, LEAST_AGREEMENT, LEAST_RATIO = 0.3, 0.97, 10


@dataclass
class Outcome:
    labels: np.ndarray
    accuracy: float
    seconds: float


def patches(images: np.ndarray) -> np.ndarray:
    """Nine for each image: their pixels, and then their row and column, scaled to the range of a pixel."""
    squares, corners = images.reshape(-1, SIDE, SIDE), range(0, SIDE - PATCH + 1, STRIDE)
    places = [(top, left) for top in corners for left in corners]
    found = np.empty((len(images), len(places), PATCH * PATCH + 2), np.uint8)
    for number, (top, left) in enumerate(places):
        found[:, number, :-2] = squares[:, top:top + PATCH, left:left + PATCH].reshape(len(images), -1)
        found[:, number, -2:] = top * 255 // corners[-1], left * 255 // corners[-1]
    return found.reshape(-1, found.shape[2])


def save(stem: Path, part: str, source: str, count: int | None) -> tuple[Path, Path]:
    """Write the vectors of the first images, and a table of each vector's label and image."""
    images = np.load(DATA / SET / f"{source}.npy", mmap_mode="r")[:count]
    labels = np.load(DATA / SET / ("base-labels.npy" if source == "base" else "query-labels.npy"))
    vectors = patches(images) if part == "nbnn" else images
    numbers = np.arange(len(images)).repeat(len(vectors) // len(images))
    paths = stem.with_suffix(".npy"), stem.with_suffix(".csv")
    np.save(paths[0], vectors)
    np.savetxt(paths[1], np.column_stack([labels[numbers], numbers]), "%d", ",", header="label,image", comments="")
    return paths


def classify(stats: Path, by_cpu: bool, *arguments: object) -> Outcome:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    lines = json_lines("classify", *arguments, "--label", "label", "--threads", 1, "--stats", stats)
    cpu_seconds, told = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before, json.loads(stats.read_text())
    seconds = cpu_seconds if by_cpu else told["search_seconds"]
    return Outcome(np.array([line["label"] for line in lines]), told["accuracy"], seconds)


def meets_targets(part: str, args: argparse.Namespace) -> bool:
    folder = DATA / "indexes" / SET / f"classify-{part}-{args.images or 'all'}"
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "index.ann"
    if not (args.keep and index.exists()):
        rows, fields = save(folder / "base", part, "base", args.images)
        annfile("build", rows, "--fields", fields, "-o", index, "--force")
        rows.unlink()
    queries, fields = save(folder / "queries", part, "queries", args.bags if part == "nbnn" else None)
    arguments = [index, queries, "--fields", fields, *(["--bag", "image"] if part == "nbnn" else [])]
    turns = [[classify(folder / "stats.json", args.cpu, *arguments, *quality) for quality in ([], ["--exact"])]
             for _ in range(args.rounds)]
    default, exact = (min(outcomes, key=lambda outcome: outcome.seconds) for outcomes in zip(*turns))
    agreement, ratio = float((default.labels == exact.labels).mean()), exact.seconds / default.seconds
    print(f"{part}, {len(exact.labels)} queries: accuracy {default.accuracy:.2%} in {default.seconds:.2f} s; "
          f"--exact {exact.accuracy:.2%} in {exact.seconds:.2f} s; same label {agreement:.2%}; ratio {ratio:.1f}",
          flush=True)
    if part == "knn":
        return 100 * abs(default.accuracy - exact.accuracy) <= MOST_POINTS_APART
    return agreement >= LEAST_AGREEMENT and ratio >= LEAST_RATIO


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["knn", "nbnn"], metavar="PART", help="knn, nbnn")
    parser.add_argument("--images", type=int, help="use only the first training images")
    parser.add_argument("--bags", type=int, default=1000, help="the test images for nbnn")
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each gets")
    parser.add_argument("--cpu", action="store_true", help="count the whole command's user CPU time, for a busy machine")
    parser.add_argument("--keep", action="store_true", help="do not build the indexes again")
    args = parser.parse_args()
    make(SET)
    missed = [part for part in args.parts if not meets_targets(part, args)]
    if missed:
        sys.exit(f"missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
