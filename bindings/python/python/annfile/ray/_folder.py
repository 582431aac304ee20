"""The folder of a sharded index: a manifest, and the files of the one build that it names.

Each build writes into a subfolder of its own, so that one rename of the manifest publishes all of its shards.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import filelock

from .._index import Index
from ..errors import Error, ExistsError, ForeignFileError, LockedError, NotFoundError, TooNewError

MANIFEST = "shards.json"
FORMAT_VERSION = 1
BUILD_NAME = re.compile("build-[0-9a-f]{32}")


class ShardError(Error):
    """A shard is missing, is not the one that was published, or keeps losing its worker."""


@dataclass(frozen=True)
class Shard:
    """`name` is the file's path within `folder`. The file has it as its metadata, which tells it from any other."""

    folder: Path
    name: str
    rows: int

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def seal(self, index: Index) -> None:
        with index.write(progress=False, upkeep=False) as transaction:
            transaction.set_metadata(self.name.encode())

    def open(self) -> Index:
        try:
            index = Index(self.path)
        except NotFoundError:
            raise ShardError(f"the shard {self.path} is missing; every machine must see it at that path") from None
        if index.metadata != self.name.encode():
            raise ShardError(f"{self.path} is not the shard that was published there")
        if len(index) != self.rows:
            raise ShardError(f"the shard {self.path} has {len(index)} rows, but was published with {self.rows}")
        return index


@dataclass(frozen=True)
class Manifest:
    build: str
    rows: list[int]
    format_version: int = FORMAT_VERSION

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST
        try:
            found = json.loads(path.read_bytes())
            if found["format_version"] > FORMAT_VERSION:
                raise TooNewError(f"{path} needs a newer annfile")
            manifest = Manifest(**found)
            if not (BUILD_NAME.fullmatch(manifest.build) and sum(manifest.rows) > 0):
                raise ValueError
        except (FileNotFoundError, NotADirectoryError):
            raise NotFoundError(f"{folder} is no sharded index: it has no {MANIFEST}") from None
        except (ValueError, TypeError, KeyError):
            raise ForeignFileError(f"{path} is not the manifest of a sharded index") from None
        return manifest

    def shards(self, folder: Path) -> list[Shard]:
        # With the count in the names, a manifest that has lost a line matches no file.
        count = len(self.rows)
        return [Shard(folder, f"{self.build}/{place:04}-of-{count:04}.ann", rows) for place, rows in enumerate(self.rows)]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, wait: float) -> Iterator[None]:
    try:
        held = filelock.FileLock(folder / "lock").acquire(timeout=wait)
    except filelock.Timeout:
        raise LockedError(f"{folder} is still locked by another build after {wait} seconds") from None
    with held:
        yield


@contextmanager
def publishing(folder: Path, overwrite: bool, wait: float) -> Iterator[Manifest]:
    """Gives a manifest to fill and to write the shards of. Publishes those, or removes them if the body fails."""
    if folder.is_file():
        raise ExistsError(f"{folder} is a file, and a sharded index needs a folder")
    folder.mkdir(exist_ok=True)
    manifest = Manifest(f"build-{uuid.uuid4().hex}", [])
    own = folder / manifest.build
    with locked(folder, wait):
        if (folder / MANIFEST).exists() and not overwrite:
            raise ExistsError(f"{folder} already has an index; pass overwrite=True to replace it")
        own.mkdir()
        try:
            yield manifest
            (own / MANIFEST).write_text(json.dumps(asdict(manifest)) + "\n")
            for path in own / MANIFEST, folder, folder.parent:
                sync(path)
        except BaseException:
            # Tasks may still be writing. Once it is renamed they add nothing to it, and stop.
            with suppress(OSError):
                shutil.rmtree(own.rename(folder / f"build-{uuid.uuid4().hex}"))
            raise
        os.replace(own / MANIFEST, folder / MANIFEST)
        sync(folder)
        for other in folder.iterdir():
            if BUILD_NAME.fullmatch(other.name) and other != own:
                # NFS keeps a file that is still mapped. The next build tries again.
                shutil.rmtree(other, ignore_errors=True)
