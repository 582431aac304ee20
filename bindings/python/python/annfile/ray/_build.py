"""Builds the shards as Ray tasks, and checks that together they are one index."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import ray

from .. import _files
from .._index import FilePath
from .._progress import Reporter
from .._tables import Table, open_table
from ..errors import DuplicateIdError, InputError
from ._cluster import gather, init, machines
from ._folder import Shard, publishing
from ._search import ShardedIndex
from ._sources import Source

# The rest of a task's share of its machine is for reading the input.
MEMORY_SHARE = 0.7


class Built(NamedTuple):
    # None for sparse rows, whose dimensions need not agree.
    dim: int | None
    has_own_ids: bool


def build(path: FilePath, source: Any, shards: int | None = None, metric: str = "l2", memory: int | str | None = None,
          threads: int | None = None, overwrite: bool = False, *, wait: float = 5, **options: Any) -> ShardedIndex:
    """Builds an index of several files in parallel, and opens it. They are published together or not at all.

    Args:
        path: The folder to make. Every machine must see it at this path.
        source: A Ray Dataset, a Parquet file, a folder of them, or a list of those. Ids, vectors and fields are
            found as by `annfile.build`, and an `annfile.Table` around the source names them.
        shards: The number of files, which get equal runs of the rows. The default is one for each machine.
        metric: As for `annfile.build`.
        memory: For each shard's build. The default goes by its share of a machine's cores.
        threads: For each shard's build. By default the shards divide the cluster's cores.
        overwrite: Whether to replace an index in the folder, which happens in one step at the end.
        wait: The seconds to wait for another build in the folder.
        options: Further options of `annfile.build`, such as `store` and `seed`.
    """
    for name, count in ("shards", shards), ("threads", threads):
        if count is not None and not count >= 1:
            raise InputError(f"{name} must be at least 1, and not {count}")
    if given := {"ids", "fields", "codes"} & options.keys():
        raise InputError(f"a sharded build takes no {min(given)} beside its source")
    init()
    folder, table = Path(path).absolute(), source if isinstance(source, Table) else Table(source)
    with publishing(folder, overwrite, wait) as manifest:
        rows, cluster = Source.of(table.data), machines()
        count = min(shards or max(1, len(cluster)), len(rows))
        runs = [range(len(rows) * place // count, len(rows) * (place + 1) // count) for place in range(count)]
        manifest.rows.extend(map(len, runs))
        threads = cores_for_each(count, threads, cluster)
        options |= {"metric": metric, "threads": threads, "memory": memory or memory_for(threads, cluster)}
        files, task = manifest.shards(folder), build_shard.options(num_cpus=threads)
        tasks = [task.remote(file, replace(table, data=rows.within(run)), run, options) for file, run in zip(files, runs)]
        check_together(files, runs, gather(tasks))
    return ShardedIndex(folder)


def cores_for_each(shards: int, asked: int | None, cluster: list[dict[str, float]]) -> int:
    cores = [int(machine["CPU"]) for machine in cluster] or [asked or 1]
    # A task that asks for more than any machine has would wait for ever.
    return max(1, min(asked, max(cores)) if asked else min(sum(cores) // shards, *cores))


def memory_for(threads: int, cluster: list[dict[str, float]]) -> int | None:
    """The library's default is half of a machine, however many builds share it."""
    shares = [MEMORY_SHARE * threads * machine.get("memory", 0) / machine["CPU"] for machine in cluster]
    return int(min(shares, default=0)) or None


class Abandoned(Exception):
    """The build has failed or was interrupted, as the lack of its folder shows.

    Ray's own `cancel` can end the calling process if it meets a task that is just finishing.
    """


@ray.remote(max_retries=3)
def build_shard(shard: Shard, table: Table, run: range, options: dict[str, Any]) -> Built | None:
    report = Reporter(options.get("progress"))

    def watch(stage: str, done: int, total: int | None) -> None:
        if not shard.path.parent.exists():
            raise Abandoned
        report(stage, done, total)

    try:
        return write_shard(shard, table, run, options | {"progress": watch})
    except Exception:
        if shard.path.parent.exists():
            raise
        return None


def write_shard(shard: Shard, table: Table, run: range, options: dict[str, Any]) -> Built:
    def rows() -> Table:
        return replace(table, data=table.data.reader(run))

    try:
        has_own_ids = open_table(rows(), "vectors", ids_elsewhere=False, metric=options["metric"]).id_column is not None
        # An earlier try may have died after it wrote the file.
        index = _files.build(shard.path, rows(), None if has_own_ids else run, overwrite=True, **options)
    except InputError as error:
        if run.start:
            error.args = (f"counting rows from row {run.start} of the source: {error}",)
            error.row = None if error.row is None else run.start + error.row
        raise
    with index:
        shard.seal(index)
        return Built(None if index.element == "sparse" else index.dim, has_own_ids)


def check_together(files: Sequence[Shard], runs: Sequence[range], built: Sequence[Built]) -> None:
    for run, shard in zip(runs, built):
        if shard.dim != built[0].dim:
            error = InputError(f"row {run.start} has {shard.dim} values, but row 0 has {built[0].dim}")
            error.row = run.start
            raise error
    if built[0].has_own_ids:
        gather([check_ids.remote(files[place:], runs[place:]) for place in range(len(files) - 1)])


def ids_of(shard: Shard) -> pa.Array:
    with shard.open() as index:
        return pa.array(index.ids(), pa.large_string() if index.id_kind == "text" else pa.uint64())


@ray.remote(max_retries=3)
def check_ids(files: Sequence[Shard], runs: Sequence[range]) -> None:
    """Compares the ids of the first shard with those of each other, so that only two shards' are in memory."""
    own = ids_of(files[0])
    for file, run in zip(files[1:], runs[1:]):
        other = ids_of(file)
        # Ids ascend, so runs of ids that do not overlap show that at once.
        if other[0].as_py() > own[-1].as_py() or not len(shared := other.filter(pc.is_in(other, own))):
            continue
        places = " and in ".join(f"rows {rows.start} to {rows.stop - 1}" for rows in (runs[0], run))
        error = DuplicateIdError(f"id {shared[0].as_py()!r} is given twice, in {places}")
        error.id = shared[0].as_py()
        raise error
