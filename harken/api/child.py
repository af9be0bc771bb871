"""Run a Ray job for a Python caller: on the caller's Ray, or else in a process of its own.

Ray reads its settings when it is imported, and changes its process's environment, folder and signal
handlers. A new process gives Harken's private Ray a clean start, and leaves the caller as it was.
"""

import codecs
import os
import pickle
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

import harken
from harken.api.calls import PRIVATE_UMASK
from harken.corpus.errors import JobError, UsageError, describe
from harken.corpus.io.interrupts import handle_signals
from harken.jobs.output.terminal import LOG_SECONDS

_Result = TypeVar("_Result")
_POLL_SECONDS = 0.2
_SECONDS_TO_CLEAN_UP = 120


def run_job(job: Callable[[], _Result]) -> _Result:
    """Run the job here if the caller's Ray is running, and otherwise in a child process."""
    ray = sys.modules.get("ray")
    return job() if ray and ray.is_initialized() else in_child(job)


def in_child(job: Callable[[], _Result]) -> _Result:
    """Run the job in a child process, show its progress, and return its result or raise its error.

    Ctrl-C lets it commit its work and clean up, and a second Ctrl-C kills it.
    """
    work = cloudpickle.dumps(job)
    with (
        tempfile.TemporaryFile() as answer,
        subprocess.Popen(
            # -P keeps the caller's folder, with any `random.py` of its own, off the import path.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=answer,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=_child_environment(),
            umask=PRIVATE_UMASK,
            # Or a terminal's Ctrl-C would reach it twice, the second time as it cleans up.
            start_new_session=True,
        ) as child,
    ):
        try:
            _send(work, child)
            _relay_progress(child)
        except BaseException:
            child.terminate()
            _relay_progress(child)
            raise
        finally:
            child.kill()
        if child.returncode:
            raise JobError(
                f"The job's process ended with status {child.returncode}, and gave no result. "
                "If the status is -9, the machine may have run out of memory."
            )
        answer.seek(0)
        outcome: _Result | BaseException = pickle.load(answer)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _child_environment() -> dict[str, str]:
    """Let the child import this copy of Harken, which the caller may have put on `sys.path`."""
    folders = [os.environ.get("PYTHONPATH"), str(Path(harken.__file__).parents[1])]
    settings = {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "PYTHONIOENCODING": "utf-8",
        LOG_SECONDS: "5",
    }
    if sys.stderr.isatty():
        settings["TTY_COMPATIBLE"] = "1"  # rich then draws its bar, although into a pipe.
    return os.environ | settings


def _send(work: bytes, child: "subprocess.Popen[bytes]") -> None:
    """Leave the pipe open, since the child takes its end for the death of this process."""
    assert child.stdin
    unsent = memoryview(work)
    with suppress(BrokenPipeError):  # The child has died, and its stderr says why.
        while unsent:
            unsent = unsent[child.stdin.write(unsent) :]


def _relay_progress(child: "subprocess.Popen[bytes]") -> None:
    """Copy the child's stderr to `sys.stderr`, which a notebook shows, until the child ends."""
    assert child.stderr
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with selectors.DefaultSelector() as selector:
        selector.register(child.stderr, selectors.EVENT_READ)
        while True:
            has_ended = child.poll() is not None
            if selector.select(_POLL_SECONDS):
                output = child.stderr.read(1 << 16)
                if not output:
                    break
                print(decoder.decode(output), end="", file=sys.stderr, flush=True)
            elif has_ended:  # A process that it started may still hold the pipe.
                break
    child.wait()


def _main() -> None:
    # Native libraries may print, so the answer has its file to itself.
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)
        pickle.dump(_outcome(), answer)


def _outcome() -> Any:
    """Run the job that arrives on stdin, and return its result or an error that is safe to show."""
    try:
        job = pickle.load(sys.stdin.buffer)
        handle_signals()
        threading.Thread(target=_end_with_caller, daemon=True).start()
        return job()
    except (UsageError, JobError, OSError) as error:
        return error
    except KeyboardInterrupt:
        return JobError("The job was stopped by a signal. Run it again to go on.")
    except Exception as error:
        return JobError(f"Failed with {describe(error)}")


def _end_with_caller() -> None:
    """Stop the job as Ctrl-C would once the caller is gone, which closes this process's stdin."""
    os.read(0, 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Nobody reads it now, and a write would fail.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _main()
