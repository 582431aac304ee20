#!/usr/bin/env python3
"""Measure `annfile novelty`: its detection cost against --exact, and its speed and memory on a long stream.

    novelty.py cost tdt2_in_time_order.svm.gz
    novelty.py stream                          # 5 million texts, on one core
    novelty.py stream --documents 200000 -- --state /tmp/posts.ann
    novelty.py make                            # only write the texts

Options after `--` go to the command.
"""
import argparse
import gzip
import itertools
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from command import ANNFILE
from datasets import DATA, debian

TEXTS = 5_000_000
SHORTEST, LONGEST = 8, 25
STREAM = DATA / "spans" / "spans.txt"
DICTIONARIES = "gcide", "foldoc", "jargon", "devil"
MARKUP = re.compile(r"\[.*?\]|\\.*?\\|<.*?>|:\w+:|[{}`*_]", re.DOTALL)
WORD = re.compile(r"""["'(]*[A-Za-z][A-Za-z'-]*["'),.;:!?]*""")


def read(path: Path) -> str:
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix in (".gz", ".dz") else data).decode(errors="ignore")


def paragraphs() -> Iterator[str]:
    for path in sorted((debian("wordnet-base") / "wordnet").glob("data.*")):
        yield from (line.split("| ")[1] for line in read(path).splitlines() if "| " in line)
    paths = [debian(f"dict-{name}") / f"dictd/{name}.dict.dz" for name in DICTIONARIES]
    paths += sorted(path.with_suffix("") for path in debian("fortunes").rglob("*.dat"))
    paths += sorted(debian("anarchism").rglob("sec*.md*"))
    for package in "linux-doc-6.1", "python3.11-doc":
        paths += sorted(path for path in debian(package).rglob("*.rst.txt") if "translations" not in path.parts)
    for path in paths:
        yield from re.split(r"\n\s*\n|\n%\n", read(path))


def running_text() -> list[str]:
    """The words of each distinct paragraph that is mostly words, and so no table or program."""
    prose: dict[str, None] = {}
    for paragraph in paragraphs():
        tokens = MARKUP.sub("", paragraph).split()
        words = list(filter(WORD.fullmatch, tokens))
        if len(words) >= max(4, 0.75 * len(tokens)):
            prose[" ".join(words)] = None
    return [sys.intern(word) for paragraph in prose for word in paragraph.split()]


def make() -> None:
    """Cut the text into spans of random lengths, again and again until there are enough, and shuffle them.

    The spans of one pass share no place in the text, and no two spans start at the same one.
    """
    if STREAM.exists():
        return
    words, rng = running_text(), random.Random(0)
    if len(words) < 2 * TEXTS:
        sys.exit(f"{len(words):,} words are too few for {TEXTS:,} texts")
    texts: dict[str, None] = {}
    is_start, start, used = bytearray(len(words)), 0, 0
    while len(texts) < TEXTS:
        start, length = start if start + LONGEST < len(words) else 0, rng.randint(SHORTEST, LONGEST)
        if is_start[start]:
            start += 1
            continue
        texts[" ".join(words[start:start + length])] = None
        is_start[start], start, used = 1, start + length, used + length
    shuffled = list(texts)
    rng.shuffle(shuffled)
    STREAM.parent.mkdir(parents=True, exist_ok=True)
    draft = STREAM.with_suffix(".draft")
    with open(draft, "w") as file:
        file.writelines(text + "\n" for text in shuffled)
    draft.rename(STREAM)
    print(f"{TEXTS:,} spans of {len(words):,} words; a word of the text is in {used / len(words):.1f} spans on average")


def run(source: Path, options: list[str]) -> dict[str, Any]:
    """Return the command's own `--stats`. Its results are printed, but to nowhere."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder) / "stats.json"
        words = [ANNFILE, "novelty", str(source), "--stats", str(stats), *options]
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{' '.join(words)}\n{done.stderr}exit status {done.returncode}")
        return json.loads(stats.read_text())


def cost(source: Path, options: list[str]) -> None:
    print("| Method | Minimum cost | Threshold | Misses | False alarms | Seconds |\n|---|---|---|---|---|---|")
    for name, own in ("LSH", options), ("`--exact`", ["--exact"]):
        stats = run(source, own)
        if not stats["events"]:
            sys.exit(f"{source} has no labels")
        print(f"| {name} | {stats['min_cost']:.3f} | {stats['threshold'] or float('inf'):.3f} | {stats['miss']:.1%} "
              f"| {stats['false_alarm']:.2%} | {stats['seconds']:.1f} |", flush=True)


def stream(documents: int, options: list[str]) -> None:
    if not STREAM.exists():
        # A child's peak memory starts at that of its parent, so another process makes the texts.
        subprocess.run([sys.executable, __file__, "make"], check=True)
        os.execv(sys.executable, [sys.executable, *sys.argv])
    # The command reads on a second thread, which must share the core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.NamedTemporaryFile(suffix=".txt") as part, open(STREAM, "rb") as whole:
        if documents < TEXTS:
            part.writelines(itertools.islice(whole, documents))
            part.flush()
        stats = run(Path(part.name) if documents < TEXTS else STREAM, options)
    speeds = [tenth["documents"] / tenth["seconds"] for tenth in stats["tenths"]]
    print("| Tenth |", " | ".join(map(str, range(1, 11))), "|\n" + "|---" * 11 + "|")
    print("| Documents/s |", " | ".join(f"{speed:,.0f}" for speed in speeds), "|\n")
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{stats['documents']:,} documents at {stats['documents'] / stats['seconds']:,.0f}/s. The last tenth has "
          f"{speeds[9] / speeds[5]:.2f} of the sixth's speed. Peak resident memory: {peak_mib:.0f} MiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("make")
    parts.add_parser("cost").add_argument("file", type=Path)
    parts.add_parser("stream").add_argument("--documents", type=int, default=TEXTS, metavar="N")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1:]
    if args.part == "cost":
        cost(args.file, options)
    elif args.part == "stream":
        stream(args.documents, options)
    else:
        make()


if __name__ == "__main__":
    main()
