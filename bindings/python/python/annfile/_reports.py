"""What `info`, `fsck` and `salvage` tell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SegmentInfo:
    """One segment. `rows` includes `deleted_rows`. A part that it lacks is None, or 0 for `code_bits` and `tables`."""

    rows: int
    deleted_rows: int
    stored_as: str
    code_bytes: int | None
    edges: int | None
    code_bits: int
    tables: int
    knn_edges: int | None
    posted_indices: int | None


@dataclass(frozen=True)
class Info:
    """A description of an index file.

    Attributes:
        rows: The live rows.
        commit: A number that rises with every change.
        reclaimable_bytes: What compaction would free.
        hot_bytes: The memory that keeps searches fast.
        sections: The bytes of each kind of section. They add up to `file_bytes`.
    """

    rows: int
    dim: int
    metric: str
    element: str
    store: str
    format_version: int
    commit: int
    file_bytes: int
    reclaimable_bytes: int
    hot_bytes: int
    sections: dict[str, int]
    segments: list[SegmentInfo]


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a file, and where."""

    section: str
    offset: int
    problem: str


@dataclass(frozen=True)
class FsckReport:
    """The result of checking every byte. It is true if the file is intact.

    Attributes:
        problems: The first 1,000, in the order of the file. `unlisted_problems` counts the others.
        notes: What is worth knowing but no damage, such as what a crash leaves.
        rows: The live rows, if that can be read.
    """

    ok: bool
    problems: list[Problem]
    unlisted_problems: int
    notes: list[str]
    rows: int | None
    file_bytes: int

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Salvaged:
    """What a salvaged file lacks.

    Attributes:
        lost_ids: The rows that were live, or may have been, and are not in the new file.
        lost_unnamed_rows: The number of further such rows, whose ids cannot be read.
        doubtful_ids: The rows in the new file that may have been deleted or replaced.
        lost_fields: For each field, the rows whose value was lost. None stands for any field.
        notes: Other losses, in words.
    """

    lost_ids: list[int | str]
    lost_unnamed_rows: int
    doubtful_ids: list[int | str]
    lost_fields: dict[str | None, list[int | str]]
    notes: list[str]
