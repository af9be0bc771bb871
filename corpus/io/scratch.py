"""Make private temporary folders that do not outlive their job, even a killed one."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harken.corpus.errors import JobError, UsageError

_PREFIX = "harken-tmp-"
_MARK = "in-use"
_LEAST_ROOM_BYTES = 1 << 20
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class FolderFullError(JobError):
    """A temporary folder has no room left."""

    def __init__(self, parent: Path, variable: str = "TMPDIR") -> None:
        super().__init__(parent, variable)

    def __str__(self) -> str:
        parent, variable = self.args
        return (
            f"The temporary folder {parent} is full. Make room on its disk, or set {variable} to "
            "a folder on another."
        )


@contextmanager
def scratch(variable: str = "TMPDIR") -> Iterator[Path]:
    """Make a folder that only its owner can read, inside the one that the variable names.

    Folders that killed jobs left there are removed. If the disk is full, now or when the block
    fails, the error says so.
    """
    # Python's own choice would pass over a full folder in silence, for one that nobody chose.
    parent = Path(os.environ.get(variable) or "/tmp").resolve()
    with ExitStack() as cleanup:
        try:
            _remove_abandoned(parent)
            folder = cleanup.enter_context(_private_folder(parent))
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise FolderFullError(parent, variable) from None
            raise UsageError(
                f"The temporary folder {parent} cannot be used: {error.strerror}. "
                f"Set {variable} to another."
            ) from None
        if _is_full(folder):
            raise FolderFullError(parent, variable)
        try:
            yield folder
        except (UsageError, FolderFullError):
            raise
        except Exception:
            # Each library reports a full disk in its own way, and few say which disk it is.
            if _is_full(folder):
                raise FolderFullError(parent, variable) from None
            raise


@contextmanager
def _private_folder(parent: Path) -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name,
        _locked(Path(name)),
    ):
        # Marked only once locked, so that no other job takes a new folder for a dead one.
        Path(name, _MARK).touch()
        yield Path(name)


def _remove_abandoned(parent: Path) -> None:
    for mark in parent.glob(f"{_PREFIX}*/{_MARK}"):
        with suppress(OSError), _locked(mark.parent):
            shutil.rmtree(mark.parent)


def _is_full(folder: Path) -> bool:
    """Try to write there, since the disk's free space does not show a user's quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_LEAST_ROOM_BYTES))
    except OSError as error:
        return error.errno in _NO_ROOM
    return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock a folder. The system drops the lock when its process ends, however it ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
