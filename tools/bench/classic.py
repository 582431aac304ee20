#!/usr/bin/env python3
"""Repeat the published tables of the classic methods, as Markdown, and draw the plots of GNNS and AKNN.

    classic.py graph-table graph-times --sift bigann10k_base.bvecs
    classic.py reuters tdt2 --reuters reuters21578_counts.svm.gz --tdt2 tdt2_in_time_order.svm.gz
    classic.py gist lsh-lengths plots

Each cell is our figure, with the published one in brackets. gist-960 stands in for GIST_10k and CIFAR-10.
"""
import argparse
import json
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from command import annfile, json_lines
from datasets import DATA, make, save_rows

# Hu, final-year project. By bits and radius: recall and scan rate in percent, on SIFT1m_10k and on GIST_10k.
PCAH_GRAPHS = {
    (8, 2): (84.17, 14.64, 67.44, 14.98), (8, 4): (99.37, 62.36, 97.46, 63.65),
    (16, 4): (69.30, 4.46, 40.51, 4.13), (16, 8): (99.67, 59.01, 97.39, 59.79),
    (32, 8): (39.40, 0.65, 10.50, 0.45), (32, 16): (99.79, 56.24, 96.22, 56.93),
}
GRAPH_SECONDS = {"naive": 286.990, "fast": 171.005, "aknn": 25.055}
GRAPH_ROWS = 10_000

# Moran, Lavrenko and Osborne (2013): AUPRC by projection, in the order of QUANTIZERS. Only CIFAR-10 has NPQ.
QUANTIZERS = "sbq", "mq", "dbq", "vbq", "npq"
REUTERS = {"sikh": (0.102, 0.112, 0.087, 0.389), "lsh": (0.276, 0.201, 0.175, 0.538),
           "sh": (0.033, 0.028, 0.030, 0.154), "pcah": (0.095, 0.034, 0.027, 0.154)}
TDT2 = {"sikh": (0.034, 0.045, 0.031, 0.092), "lsh": (0.189, 0.097, 0.089, 0.229),
        "sh": (0.146, 0.212, 0.167, 0.370), "pcah": (0.281, 0.208, 0.094, 0.374)}
CIFAR = {"sikh": (0.042, 0.046, 0.047, 0.161, 0.090), "lsh": (0.119, 0.091, 0.066, 0.207, 0.153),
         "sh": (0.051, 0.144, 0.111, 0.202, 0.167), "pcah": (0.036, 0.132, 0.107, 0.219, 0.153)}
LSH_BITS = 16, 32, 64, 128, 256

PLOTTED_SETS, PLOTTED_QUERIES = ("gist-960", "fashion-784"), 1000
DEGREES, USUAL_DEGREE, RESTARTS = (5, 10, 20, 40), 20, (1, 2, 4, 8, 16, 32, 64)
BITS, RADII = 16, range(6)

Results = list[dict[str, Any]]


def listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = ("| " + " | ".join(map(str, cells)) + " |" for cells in (header, ["---"] * len(header), *rows))
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)


def first_rows(args: argparse.Namespace, name: str, part: str, count: int | None) -> Path:
    """The file of a set's "base", "queries" or "truth", cut to `count` rows if that is given."""
    make(name)
    path = DATA / name / f"{part}.npy"
    return save_rows(args.scratch / f"{name}-{part}-{count}", np.load(path, mmap_mode="r")[:count]) if count else path


def aknn(rows: Path, projection: str, bits: int, radii: Iterable[int], rounds: int = 1) -> Results:
    return json_lines("eval", "graph", rows, "--graph", "aknn", "--projection", projection, "--bits", bits,
                      "--max-hamming", listed(radii), "--rounds", rounds)


def graph_table(args: argparse.Namespace) -> None:
    files, rows = (args.sift, first_rows(args, "gist-960", "base", args.rows or GRAPH_ROWS)), []
    for (bits, radius), published in PCAH_GRAPHS.items():
        scores = (aknn(file, "pcah", bits, [radius])[0] for file in files)
        ours = (100 * score[key] for score in scores for key in ("recall", "scan_rate"))
        rows.append([bits, radius, *(f"{own:.2f} ({theirs:.2f})" for own, theirs in zip(ours, published))])
    header = "Bits", "Radius", "SIFT recall", "SIFT scan rate", "gist-960 recall", "gist-960 scan rate"
    print_table("The PCAH graph of degree 10, in percent", header, rows)


def graph_times(args: argparse.Namespace) -> None:
    options = "--graph", listed(GRAPH_SECONDS), "--bits", 8, "--max-hamming", 2, "--threads", 1
    seconds = np.min([[it["seconds"] for it in json_lines("eval", "graph", args.sift, *options)] for _ in range(3)], axis=0)
    print_table("Graph builds on one thread, the best of three", ("Graph", "Seconds", "Times as fast as naive"), (
        (graph, f"{own:.3f}", f"{seconds[0] / own:.1f} ({GRAPH_SECONDS['naive'] / theirs:.1f})")
        for own, (graph, theirs) in zip(seconds, GRAPH_SECONDS.items())))


def auprcs(args: argparse.Namespace, rows: Path, projections: Iterable[str], bits: Iterable[int],
           *options: object) -> dict[tuple[str, int], list[float]]:
    """By projection and bits, in the order of QUANTIZERS."""
    scores = json_lines("eval", "codes", rows, "--projection", listed(projections), "--quantizer", listed(QUANTIZERS),
                        "--bits", listed(bits), "--splits", args.splits, *options)
    found = {(it["projection"], it["bits"], it["quantizer"]): it["auprc"] for it in scores}
    return {key[:2]: [found[key[0], key[1], quantizer] for quantizer in QUANTIZERS] for key in found}


def code_table(args: argparse.Namespace, name: str, rows: Path, bits: int, published: dict[str, Any], *options: str) -> None:
    ours, lines = auprcs(args, rows, published, [bits], *options), []
    for projection, theirs in published.items():
        brackets = [f" ({figure:.3f})" for figure in theirs] + [""]
        lines.append([projection.upper(), *(f"{own:.3f}{other}" for own, other in zip(ours[projection, bits], brackets))])
    print_table(f"AUPRC on {name} at {bits} bits, splits: {args.splits}", ("Projection", *map(str.upper, QUANTIZERS)), lines)


def lsh_lengths(args: argparse.Namespace) -> None:
    rows = first_rows(args, "gist-960", "base", args.rows)
    ours = auprcs(args, rows, ["lsh"], LSH_BITS, "--plot", args.plots / "gist-960-lsh-lengths.svg")
    print_table(f"AUPRC of LSH on gist-960, splits: {args.splits}", ("Bits", *map(str.upper, QUANTIZERS)),
                ([bits, *(f"{auprc:.3f}" for auprc in ours["lsh", bits])] for bits in LSH_BITS))


def draw(args: argparse.Namespace, name: str, subject: str, title: str, curves: dict[str, Results]) -> None:
    files = [args.scratch / f"{label}.jsonl" for label in curves]
    for file, results in zip(files, curves.values()):
        file.write_text("".join(json.dumps(result) + "\n" for result in results))
    picture = args.plots / f"{name}-{subject}.svg"
    annfile("eval", "plot", *files, "--title", f"{name}: {title}", "-o", picture)
    print(f"![{name}: {title}]({args.plots.name}/{picture.name})", flush=True)


def plot_searches(args: argparse.Namespace, name: str) -> None:
    def build(*options: object) -> None:
        annfile("build", base, "-o", index, "--force", *options)

    def curve(*options: object) -> Results:
        return json_lines("eval", "recall", index, queries, *truth, *options)

    def gnns(degree: int, start: str = "random") -> Results:
        return curve("--search", "gnns", "--restarts", listed(RESTARTS), "--expand", degree, "--start", start)

    base, index = first_rows(args, name, "base", args.rows), args.scratch / "index.ann"
    queries = first_rows(args, name, "queries", PLOTTED_QUERIES)
    truth = () if args.rows else ("--truth", first_rows(args, name, "truth", PLOTTED_QUERIES))
    # The first neighbours in one exact graph are the graph of any lesser degree.
    build("--graph", "fast", "--degree", max(DEGREES), "--projection", "pcah", "--bits", BITS)
    by_degree = {f"degree {degree}": gnns(degree) for degree in DEGREES}
    usual, degree = by_degree[f"degree {USUAL_DEGREE}"], f"degree {USUAL_DEGREE}"
    draw(args, name, "gnns-degrees", "GNNS on the exact graph", by_degree)
    draw(args, name, "gnns-starts", f"where GNNS starts, {degree}",
         {"at random": usual, f"by {BITS} bits of PCAH": gnns(USUAL_DEGREE, "hash")})

    lookups = {f"GNNS, {degree}": usual}
    for projection in ("lsh", "pcah", "itq"):
        build("--graph", "none", "--projection", projection, "--bits", BITS)
        lookups[f"{projection.upper()}, {BITS} bits"] = curve("--search", "buckets", "--max-hamming", listed(RADII))
    draw(args, name, "gnns-lookups", "GNNS against hash lookup", lookups)

    graphs = {"exact graph": usual}
    for label, rounds in (("AKNN", 1), ("AKNN, 4 rounds", 4)):
        build("--graph", "aknn", "--degree", USUAL_DEGREE, "--rounds", rounds)
        graphs[label] = gnns(USUAL_DEGREE)
    draw(args, name, "gnns-graphs", f"GNNS by graph, {degree}", graphs)


def plot_graphs(args: argparse.Namespace, name: str) -> None:
    count = args.rows or GRAPH_ROWS
    rows, setting = first_rows(args, name, "base", count), f"of {count:,} rows, {BITS} bits"
    by_projection = {projection.upper(): aknn(rows, projection, BITS, RADII[1:]) for projection in ("lsh", "pcah", "itq")}
    draw(args, name, "aknn-projections", f"AKNN {setting}", by_projection)
    by_rounds = {f"{rounds} rounds": aknn(rows, "pcah", BITS, RADII[1:-1], rounds) for rounds in (2, 4, 8)}
    draw(args, name, "aknn-rounds", f"repeated hashing {setting}", {"1 round": by_projection["PCAH"]} | by_rounds)


def plots(args: argparse.Namespace) -> None:
    for name in PLOTTED_SETS:
        plot_searches(args, name)
        plot_graphs(args, name)


# Each part, and the option that names its public file.
PARTS: dict[str, tuple[Callable[[argparse.Namespace], None], str | None]] = {
    "graph-table": (graph_table, "sift"),
    "graph-times": (graph_times, "sift"),
    "reuters": (lambda args: code_table(args, "Reuters-21578", args.reuters, 128, REUTERS, "--tfidf"), "reuters"),
    "tdt2": (lambda args: code_table(args, "TDT-2", args.tdt2, 128, TDT2, "--tfidf"), "tdt2"),
    "gist": (lambda args: code_table(args, "gist-960", first_rows(args, "gist-960", "base", args.rows), 32, CIFAR), None),
    "lsh-lengths": (lsh_lengths, None),
    "plots": (plots, None),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--sift", type=Path, metavar="FILE", help="10,000 SIFT descriptors")
    parser.add_argument("--reuters", type=Path, metavar="FILE", help="the term counts of Reuters-21578, in svmlight")
    parser.add_argument("--tdt2", type=Path, metavar="FILE", help="those of TDT-2")
    parser.add_argument("--splits", type=int, default=10, help="the splits that an AUPRC is averaged over")
    parser.add_argument("--rows", type=int, help="use only the first rows of gist-960 and fashion-784")
    parser.add_argument("--plots", type=Path, default=Path(__file__).resolve().parents[2] / "docs/plots", metavar="FOLDER")
    args = parser.parse_args()
    for part in args.parts:
        if (option := PARTS[part][1]) and not getattr(args, option):
            parser.error(f"{part} needs --{option} FILE")
    args.plots.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = Path(scratch)
        for part in args.parts:
            PARTS[part][0](args)


if __name__ == "__main__":
    main()
