"""Prove that a path means the same to the cluster's head as to whoever submits the job."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class PathCheck:
    """What a path looks like to the machine that submits a job."""

    path: str
    """The absolute path, which need not exist."""
    is_relative: bool
    anchor: str
    """The longest start of the path that exists."""
    size: int | None
    """The size of the anchor, if that is a file."""
    marker: str | None
    """An empty file left in the anchor. Another machine's folder of the same name lacks it."""

    @classmethod
    def of(cls, given: str, job: str) -> Self:
        """Look at a path, and leave a marker beside it if that is allowed."""
        path = Path(given.removeprefix("file://")).expanduser()
        anchor = _anchor(path.absolute())
        marker = None
        with suppress(OSError):
            (anchor / f".{job}").touch()
            marker = str(anchor / f".{job}")
        return cls(str(path.absolute()), not path.is_absolute(), str(anchor), _size(anchor), marker)

    def is_shared(self) -> bool:
        """Say, on the head, whether the path is the same there or lies on the head's own disk."""
        anchor = _anchor(Path(self.path))
        if str(anchor) != self.anchor:
            return not self.is_relative and anchor.is_relative_to(self.anchor)
        return _size(anchor) == self.size and (not self.marker or Path(self.marker).exists())

    def unmark(self) -> None:
        """Delete the marker."""
        if self.marker:
            with suppress(OSError):
                Path(self.marker).unlink()


def _anchor(path: Path) -> Path:
    # Unlike Path's, this `exists` is false in a folder that may not be entered.
    return next(filter(os.path.exists, (path, *path.parents)))


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
