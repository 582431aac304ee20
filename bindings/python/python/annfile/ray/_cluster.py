"""Joining or starting a cluster, sharing out its resources, and waiting for its work."""

import os
from collections.abc import Sequence
from typing import Any
from unittest import mock

import ray
from ray._private import node, ray_constants

from ._folder import ShardError


def init(address: str | None = None, **options: Any) -> None:
    """Connects to Ray, unless this process already is connected. `build` and `open` call it.

    Without an address, here or in RAY_ADDRESS, it starts a local cluster that uses only the loopback
    interface, reports no usage and has no dashboard. Call it before making a Ray Dataset, which would
    start a cluster with Ray's own defaults.

    Args:
        address: The cluster to join.
        options: For `ray.init`, such as `num_cpus`.
    """
    if ray.is_initialized():
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address != "local":
        ray.init(address, **options)
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray swaps a loopback address for one that other hosts can reach, unless it is in single-machine mode.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    # Its dashboard process probes the clouds' metadata addresses even when switched off, so it is not started.
    with mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False), mock.patch.object(node.Node, "start_api_server"):
        ray.init("local", include_dashboard=False, **options)


def machines() -> list[dict[str, float]]:
    """The resources of each machine that can run tasks."""
    return [machine["Resources"] for machine in ray.nodes() if machine["Alive"] and machine["Resources"].get("CPU")]


def gather(tasks: Sequence[ray.ObjectRef], timeout: float | None = None) -> list[Any]:
    """The result of each shard's task. The first failure is raised as the worker raised it."""
    try:
        return ray.get(list(tasks), timeout=timeout)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.GetTimeoutError:
        raise ShardError(f"not all shards answered within {timeout} seconds") from None
    except ray.exceptions.RayError as error:
        raise ShardError(f"Ray could not finish a shard's work: {error}") from error
