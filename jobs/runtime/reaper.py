"""Run as a program, this waits until its input closes, and then clears away one private Ray.

After a job is killed, Ray's agents spend minutes trying to report it, and its logs stay on disk.
"""

import shutil
import sys
import time
from contextlib import suppress


def _reap(folder: str) -> None:
    """Kill the processes that were started from the folder. They rewrite their command lines."""
    import psutil

    for _ in range(3):  # One may have been starting another.
        for process in psutil.process_iter(["cwd"]):
            if process.info["cwd"] == folder:
                with suppress(psutil.Error):
                    process.kill()
        time.sleep(0.5)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    _reap(sys.argv[1])
