"""Prove that a path means the same to the cluster's head as to whoever submits the job."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class PathCheck:
    path: str
    """Absolute. It need not exist."""
    is_relative: bool
    anchor: str
    """The longest start of the path that exists."""
    size: int | None
    """Of a file."""
    marker: str | None
    """An empty file left in the anchor. Another machine's folder of the same name lacks it."""

    @classmethod
    def of(cls, given: str, job: str) -> Self:
        path = Path(given.removeprefix("file://")).expanduser()
        anchor, marker = _anchor(path.absolute()), None
        with suppress(OSError):
            (own := anchor / f".{job}").touch()
            marker = str(own)
        return cls(str(path.absolute()), not path.is_absolute(), str(anchor), _size(anchor), marker)

    def is_shared(self) -> bool:
        """Asked on the head. An absolute path may also lie on a disk that only the head has."""
        anchor = _anchor(Path(self.path))
        if str(anchor) != self.anchor:
            return not self.is_relative and anchor.is_relative_to(self.anchor)
        return _size(anchor) == self.size and (not self.marker or Path(self.marker).exists())

    def unmark(self) -> None:
        if self.marker:
            with suppress(OSError):
                Path(self.marker).unlink()


def _anchor(path: Path) -> Path:
    # Unlike Path's, this `exists` is false in a folder that may not be entered.
    return next(each for each in (path, *path.parents) if os.path.exists(each))  # noqa: PTH110


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
