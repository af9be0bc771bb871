"""Do one piece of work in a process of its own, whose crash this one survives."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

import cloudpickle

_Result = TypeVar("_Result")


def in_subprocess(work: Callable[[], _Result]) -> _Result | None:
    """Give the result of the work, or None if it fails in any way.

    Its errors are not shown, since they may quote a post.
    """
    # -P keeps the current folder, where a user may have a `harken` too, off the import path.
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=cloudpickle.dumps(work), capture_output=True)
    return None if done.returncode else pickle.loads(done.stdout)


if __name__ == "__main__":
    # Native libraries may print, so the result has the pipe to itself.
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        pickle.dump(pickle.load(sys.stdin.buffer)(), pipe)
