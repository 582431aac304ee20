"""Shows how far a long operation has come."""

import sys
import time
from collections.abc import Callable
from typing import Any

# None shows a bar in terminals and notebooks, True anywhere and False nowhere. A function takes its place, and gets
# the stage, the work done, and all the work of the stage if that is known.
Progress = bool | Callable[[str, int, int | None], object] | None

QUIET_SECONDS = 0.5
WITH_TOTAL = "{desc:20} {bar:30} {percentage:3.0f}%  {elapsed}"
WITHOUT_TOTAL = "{desc:20} {n:,}  {elapsed}"


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Reporter:
    """One line of text on standard error, which notebooks show without any widget."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.bar: Any = None
        self.started: float | None = None

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if callable(self.progress):
            self.progress(stage, done, total)
        elif self.progress or (self.progress is None and self.has_lasted() and is_watched()):
            self.draw(stage, done, total)

    def has_lasted(self) -> bool:
        self.started = self.started or time.monotonic()
        return time.monotonic() - self.started > QUIET_SECONDS

    def draw(self, stage: str, done: int, total: int | None) -> None:
        layout = WITH_TOTAL if total else WITHOUT_TOTAL
        if self.bar is None:
            # The import takes longer than most operations.
            from tqdm import tqdm

            self.bar = tqdm(desc=stage, initial=done, total=total, bar_format=layout, leave=False, miniters=0)
        self.bar.desc, self.bar.total, self.bar.n, self.bar.bar_format = stage, total, done, layout
        self.bar.update(0)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = self.started = None
