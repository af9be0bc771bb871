"""What surrounds every call of the API, so that it leaves its caller's process as it was."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from harken.api.flags import as_arguments
from harken.corpus.errors import JobError, UsageError

if TYPE_CHECKING:
    from harken.corpus.batch import Reject

# The libraries read these once, when they are imported.
QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
PRIVATE_UMASK = 0o077
SHOWN_REJECTS = 5
# From this module's generator, through contextlib and the API's function, to its caller.
_CALLER = 4


class HarkenWarning(UserWarning):
    """Some rows were left out, or were not read as they stand. It never holds post text."""


@dataclass
class Call:
    """One call's messages for its caller."""

    verbatim: list[str] = field(default_factory=list)
    """The paths that the caller gave, which no message may reword."""
    notes: list[str] = field(default_factory=list)
    """Each becomes a warning when the call ends."""

    def keep_verbatim(self, *arguments: object) -> None:
        """Remember the paths among these arguments, each of which may be a list."""
        for argument in arguments:
            if isinstance(argument, str | os.PathLike):
                self.verbatim.append(os.fspath(argument))
            elif isinstance(argument, list | tuple):
                self.keep_verbatim(*argument)

    def reworded(self, message: str) -> str:
        """Name arguments in place of the message's flags."""
        return as_arguments(message, self.verbatim)

    def reworded_reject(self, reject: "Reject") -> "Reject":
        """Name arguments in place of the flags in the reason for which a row was rejected."""
        return replace(reject, reason=self.reworded(reject.reason))

    def note_rejects(self, count: int, rejects: "Iterable[Reject]") -> None:
        """Say how many rows were rejected, and where and why for the first few."""
        if not count:
            return
        lines = [f"Rejected {count:,} of the rows:", *list(map(str, rejects))[:SHOWN_REJECTS]]
        if count > SHOWN_REJECTS:
            lines.append(f"and {count - SHOWN_REJECTS:,} more")
        self.notes.append("\n  ".join(lines))


@contextmanager
def api_call(*paths: object, writes: bool = False) -> Iterator[Call]:
    """Run the body of an API function, and reword its errors and notes for a Python caller.

    `paths` are the arguments that may hold paths. Files are private if the call `writes`.
    """
    call = Call()
    call.keep_verbatim(*paths)
    umask: AbstractContextManager[None] = _umask.held() if writes else nullcontext()
    try:
        with _environment.held(), umask:
            yield call
    except (UsageError, JobError) as error:
        error.args = tuple(
            call.reworded(part) if isinstance(part, str) else part for part in error.args
        )
        raise
    for note in call.notes:
        warnings.warn(call.reworded(note), HarkenWarning, stacklevel=_CALLER)


class _ProcessSetting:
    """A setting of the whole process. The first call to start makes it, and the last undoes it."""

    def __init__(self, change: Callable[[], Callable[[], object]]) -> None:
        self._change = change
        self._lock = threading.Lock()
        self._calls = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._undo = self._change()
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._undo()


def _make_files_private() -> Callable[[], object]:
    earlier = os.umask(PRIVATE_UMASK)
    return lambda: os.umask(earlier)


def _quieten_libraries() -> Callable[[], object]:
    """Undoing this also undoes what Ray and the libraries' imports set in the environment."""
    earlier = dict(os.environ)
    os.environ.update({name: value for name, value in QUIET.items() if name not in earlier})

    def restore() -> None:
        for name in os.environ.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier.items() - os.environ.items())

    return restore


_umask = _ProcessSetting(_make_files_private)
_environment = _ProcessSetting(_quieten_libraries)
