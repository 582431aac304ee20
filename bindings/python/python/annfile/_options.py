"""The choices of how an index is made and searched, and of the means that a change may use."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ._progress import Progress, Reporter
from .errors import InputError

if TYPE_CHECKING:
    from typing_extensions import Self

SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?", re.IGNORECASE)


def check_counts(**numbers: object) -> None:
    for name, number in numbers.items():
        if isinstance(number, (int, float)) and not number >= 0:
            raise InputError(f"{name} cannot be {number}")


@dataclass(frozen=True, kw_only=True)
class Method:
    """The parts of a classic index. What is left out gets a default, and all defaults are the tuned index.

    Attributes:
        projection: Gives each row a hash code: lsh, pcah, itq, sh, sikh, ssh, bre or minhash.
        quantizer: sbq, dbq, mq, npq or vbq.
        bits: The length of each table's code.
        tables: The number of independent codes.
        given_code_bytes: For `create`, the size of the `codes` that rows will come with.
        graph: none, naive, fast, aknn or small-world.
        degree: The most edges of a row.
        max_hamming: For aknn, the code distance within which rows are compared.
        rounds: For aknn, how often that is done.
        column_bits: For mq and npq, the bits of each column.
        alpha: For npq, the weight of the F-measure against the squared error.
        beta: For npq and vbq, the F-measure's weight of recall.
    """

    projection: str | None = None
    quantizer: str | None = None
    bits: int | None = None
    tables: int | None = None
    given_code_bytes: int | None = None
    graph: str | None = None
    degree: int | None = None
    max_hamming: int | None = None
    rounds: int | None = None
    column_bits: int | None = None
    alpha: float | None = None
    beta: float | None = None

    def __post_init__(self) -> None:
        check_counts(**vars(self))


@dataclass(frozen=True)
class Buckets:
    """A search of the rows whose code is within `max_hamming` of the query's: by default 2, or 0 for MinHash."""

    max_hamming: int | None = None

    def __post_init__(self) -> None:
        check_counts(**vars(self))


@dataclass(frozen=True, kw_only=True)
class Gnns:
    """A search by greedy walks on the graph (Hajebi et al. 2011).

    Attributes:
        restarts: The number of walks.
        steps: The most steps of each.
        expand: The neighbours to look at in a step. The default is all.
        start: At random rows, or at those with the nearest codes.
        stop_early: Ends a walk at the first step that brings it no nearer.
    """

    restarts: int = 10
    steps: int = 10
    expand: int | None = None
    start: Literal["random", "hash"] = "random"
    stop_early: bool = False

    def __post_init__(self) -> None:
        check_counts(**vars(self))


Strategy = Literal["auto", "buckets", "codes", "gnns", "walk"] | Buckets | Gnns


def size_bytes(size: float | str) -> int:
    if not isinstance(size, str):
        return int(size)
    if not (match := SIZE.fullmatch(size.strip())):
        raise InputError(f"{size!r} is no size; give bytes, or text such as '512M' or '4G'")
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))


class Work:
    """The settings that every change has. As a context manager it clears its progress bar."""

    def __init__(self, memory: int | str | None, threads: int | None, wait: float, progress: Progress,
                 overwrite: bool = False) -> None:
        check_counts(memory=memory, threads=threads, wait=wait)
        self.memory = None if memory is None else size_bytes(memory)
        self.threads, self.wait, self.overwrite = threads or 0, wait, bool(overwrite)
        self.report = Reporter(progress)

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.report.close()


@dataclass
class Shape:
    """What a new file is to be like."""

    metric: str
    element: str | None
    store: str | None
    code_bytes: int | None
    method: Method
    label: str | None
    seed: int
    expected_rows: int | None = None

    def __post_init__(self) -> None:
        check_counts(**vars(self))
