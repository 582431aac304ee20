"""Actors that map the shards, and searches that fan out to them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import ray
from numpy.typing import NDArray

from .._index import FilePath, Index
from .._values import listed_ids
from ..errors import InputError, MissingIdError
from ._cluster import gather, init
from ._folder import Manifest, Shard

if TYPE_CHECKING:
    from typing_extensions import Self

Hits = tuple[NDArray[Any], NDArray[np.float64]]


class ShardServer:
    """It holds nothing but a mapping, so Ray can start it again on any machine and repeat any call."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard

    # An error in the constructor would reach the caller only as the actor's death.
    @cached_property
    def index(self) -> Index:
        return self.shard.open()

    def describe(self) -> tuple[int, str, str | None, dict[str, str]]:
        return self.index.dim, self.index.metric, self.index.id_kind, self.index.fields

    def search(self, queries: Any, k: int | None, options: dict[str, Any]) -> Hits:
        return self.index.search(queries, k, **options)

    def fields_by_id(self, ids: list[int | str]) -> dict[int | str, dict[str, Any]]:
        return {id: self.index.get_fields(id) for id in ids if id in self.index}


# An actor reserves no core, so that idle indexes keep no build waiting.
ShardActor = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=3, scheduling_strategy="SPREAD")(ShardServer)


def open(path: FilePath, *, timeout: float | None = None) -> "ShardedIndex":
    """Starts an actor for each shard in the folder `path`. A missing shard is a `ShardError`.

    `timeout` is the most seconds that this and each later call waits for all shards.
    """
    return ShardedIndex(path, timeout=timeout)


class ShardedIndex:
    """The shards of one build, each mapped by an actor. Threads may search it at once.

    Attributes:
        shards: The paths of the files, each an ordinary index.
        dim, metric, id_kind, fields: As for `annfile.Index`.
        timeout: The most seconds that a call waits for all shards, or None.
    """

    def __init__(self, path: FilePath, *, timeout: float | None = None) -> None:
        self.path, self.timeout = Path(path).absolute(), timeout
        shards = Manifest.read(self.path).shards(self.path)
        self.shards, self._rows = [shard.path for shard in shards], sum(shard.rows for shard in shards)
        init()
        self._actors: list[Any] = [ShardActor.remote(shard) for shard in shards]
        try:
            self.dim, self.metric, self.id_kind, self.fields = max(self._ask("describe"), key=lambda found: found[0])
        except BaseException:
            self.close()
            raise

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        if not self._actors:
            raise InputError("the index is closed")
        return gather([getattr(actor, method).remote(*arguments) for actor in self._actors], self.timeout)

    def search(self, queries: Any, k: int | None = 10, recall: float | None = None, effort: int | None = None,
               exact: bool = False, where: str | None = None, threads: int | None = None, *,
               params: Sequence[Any] | None = None, radius: float | None = None, **options: Any) -> Hits:
        """As `annfile.Index.search`, over all shards. If one of them cannot answer, that is an error."""
        options.update(recall=recall, effort=effort, exact=exact, where=where, threads=threads, params=params, radius=radius)
        return merged(self._ask("search", ray.put(queries), k, options), k, self.id_kind == "text")

    def get_fields(self, ids: Any) -> Any:
        """A dict of the fields of one id, or a list of dicts for many. Raises `MissingIdError`."""
        wanted, is_single = listed_ids(ids)
        found = {id: fields for part in self._ask("fields_by_id", wanted) for id, fields in part.items()}
        if missing := [id for id in wanted if id not in found]:
            error = MissingIdError(f"the index has no id {missing[0]!r}")
            error.ids = missing
            raise error
        return found[wanted[0]] if is_single else [found[id] for id in wanted]

    def close(self) -> None:
        """Ends the actors. Dropping the index does so too."""
        self._actors = []

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"annfile.ray.ShardedIndex({str(self.path)!r})"


def merged(answers: list[Hits], k: int | None, ids_are_text: bool) -> Hits:
    """The nearest of all shards' hits, with the order, shape and type that one file would give."""
    ids, distances = (np.concatenate(arrays, axis=-1) for arrays in zip(*answers))
    is_hit, ranks = np.isfinite(distances), ids
    if ids.dtype == object:
        # Python orders text by code points, which is the order of its UTF-8 bytes.
        ranks = np.zeros(ids.shape, np.int64)
        ranks[is_hit] = np.unique(ids[is_hit], return_inverse=True)[1]
    width = is_hit.sum(axis=-1).max(initial=0) if k is None else k
    order = np.lexsort((ranks, distances))[..., :width]
    ids, distances, is_hit = (np.take_along_axis(array, order, axis=-1) for array in (ids, distances, is_hit))
    if ids.dtype == object:
        needs_objects = ids_are_text or ids[is_hit].max(initial=0) >= 2**63
        ids[~is_hit] = None if needs_objects else -1
        return ids.astype(object if needs_objects else np.int64), distances
    return ids, distances
