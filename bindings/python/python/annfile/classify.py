"""Labels for queries, from a field of an index's rows.

The examples are the rows that have a value in the field `label` and match `where`. The options that both functions
share with `Index.search` mean the same.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from . import _annfile
from ._index import Index
from ._options import check_counts
from ._progress import Progress, Reporter

__all__ = ["Verdict", "Vote", "nbnn", "vote"]


class Vote(NamedTuple):
    """The label that the most neighbours have, and how many have it."""

    label: Any
    votes: int


class Verdict(NamedTuple):
    """The class of one bag, and its sum of squared distances."""

    bag: Any
    label: Any
    sum: float


class Examples(NamedTuple):
    snapshot: Index
    label: str
    filter: str | None
    params: Sequence[Any] | None
    recall: float | None
    effort: int | None
    exact: bool


def vote(index: Index, queries: Any, label: str, k: int = 10, *, recall: float | None = None, effort: int | None = None,
         exact: bool = False, where: str | None = None, params: Sequence[Any] | None = None) -> list[Vote]:
    """For each query, the commonest label among its `k` nearest examples. A tie goes to the nearest."""
    check_counts(k=k)
    examples = Examples(index, label, where, params, recall, effort, exact)
    return [Vote(**found) for found in _annfile.vote(examples, queries, k)]


def nbnn(index: Index, descriptors: Any, bags: Iterable[Any], label: str, *, recall: float | None = None,
         effort: int | None = None, exact: bool = False, where: str | None = None, params: Sequence[Any] | None = None,
         progress: Progress = None) -> list[Verdict]:
    """Classifies bags by naive Bayes nearest neighbour (Boiman et al. 2008). `bags` names each descriptor's bag.

    A bag gets the class with the least sum of squared distances, from each descriptor to that class's nearest row.
    The verdicts are in the order in which the bags first appear.
    """
    examples = Examples(index, label, where, params, recall, effort, exact)
    with closing(Reporter(progress)) as report:
        return [Verdict(**found) for found in _annfile.nbnn(examples, descriptors, bags, report)]
