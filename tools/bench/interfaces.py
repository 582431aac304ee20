"""One job through each interface, for everything.py. Each function returns the seconds of each call."""
import math
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import annfile
import command
import numpy as np

RELEASE = Path(__file__).resolve().parents[2] / "target/release"


@dataclass(frozen=True)
class Job:
    """`vectors` is a file of raw f32, and the same with the suffix .npy."""

    name: str
    index: Path
    vectors: Path
    dim: int
    calls: int = 1
    k: int = 10
    exact: bool = False
    radius: float = math.inf
    where: str = ""


def timed(calls: int, call: Callable[[int], object]) -> list[float]:
    def once(number: int) -> float:
        start = time.perf_counter()
        call(number)
        return time.perf_counter() - start

    return [once(number) for number in range(calls)]


def by_driver(program: Path, job: Job) -> list[float]:
    words = job.name, job.index, job.vectors, job.dim, job.calls, job.k, int(job.exact), job.radius, job.where
    return [float(line) for line in subprocess.check_output([program, *map(str, words)]).split()]


def from_python(job: Job) -> list[float]:
    vectors = np.load(job.vectors.with_suffix(".npy"))
    if job.name == "build":
        return timed(job.calls, lambda _: annfile.build(job.index, vectors, overwrite=True, progress=False))
    index, rows = annfile.open(job.index), list(vectors)
    search = partial(index.search, k=job.k, exact=job.exact, radius=job.radius, where=job.where or None, threads=1)

    def change(call: int) -> None:
        with index.write(progress=False) as transaction:
            transaction.add(rows[call]) if job.name == "add" else transaction.delete(call)

    calls: dict[str, Callable[[int], object]] = {
        "open": lambda _: annfile.open(job.index), "single": lambda call: search(rows[call % len(rows)]),
        "batch": lambda _: search(vectors), "add": change, "delete": change,
        "compact": lambda _: index.compact(progress=False), "fsck": lambda _: index.fsck()}
    return timed(job.calls, calls[job.name])


def by_command(job: Job) -> list[float]:
    """Each call is a process, so there are at most 10."""
    vectors, one = job.vectors.with_suffix(".npy"), job.index.with_name("one.npy")
    np.save(one, np.load(vectors, mmap_mode="r")[:1])
    wish = ["-k", job.k, "--threads", 1, "-o", job.index.with_name("hits.npy"), *["--exact"] * job.exact,
            *["--radius", job.radius] * math.isfinite(job.radius), *["--where", job.where] * bool(job.where)]

    def call(number: int) -> None:
        words: dict[str, list[object]] = {
            "build": ["build", vectors, "-o", job.index, "--force"], "open": ["info", job.index],
            "single": ["query", job.index, one, *wish], "batch": ["query", job.index, vectors, *wish],
            "add": ["add", job.index, one], "delete": ["delete", job.index, number]}
        command.annfile(*words.get(job.name, [job.name, job.index]))

    return timed(min(job.calls, 10), call)


def interfaces(folder: Path) -> dict[str, Callable[[Job], list[float]]]:
    """Compiles the C driver into `folder`."""
    source, include = Path(__file__).with_name("drivers") / "driver.c", RELEASE.parents[1] / "bindings/c/include"
    subprocess.run(["cc", "-O2", source, "-I", include, RELEASE / "libannfile_c.a", "-lm", "-o", folder / "driver"], check=True)
    return {"Rust": partial(by_driver, RELEASE / "examples/driver"), "C": partial(by_driver, folder / "driver"),
            "Python": from_python, "Command": by_command}
