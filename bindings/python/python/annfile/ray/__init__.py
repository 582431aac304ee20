"""One index in many files, built and searched on a Ray cluster. It needs the extra `annfile[ray]`.

    index = annfile.ray.build("/shared/docs", "/shared/parquet", shards=4, metric="cosine")
    ids, distances = annfile.ray.open("/shared/docs").search(queries, k=10, where="year >= 2020")
"""

from ._build import build
from ._cluster import init
from ._folder import ShardError
from ._search import ShardedIndex, open

__all__ = ["ShardError", "ShardedIndex", "build", "init", "open"]
