"""Private temporary folders that do not outlive their job, even a killed one."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "harken-tmp-"
_MARK = "in-use"


@contextmanager
def scratch(parent: str | None = None) -> Iterator[Path]:
    """A folder that only its owner can read. Those that killed jobs left beside it are removed."""
    with tempfile.TemporaryDirectory(
        prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True
    ) as name:
        folder = Path(name).resolve()
        with _locked(folder):
            # Marked only once locked, so that no other job takes a new folder for a dead one.
            (folder / _MARK).touch()
            for mark in folder.parent.glob(f"{_PREFIX}*/{_MARK}"):
                with suppress(OSError), _locked(mark.parent):
                    shutil.rmtree(mark.parent)
            yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops this lock when its process ends, however it ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
