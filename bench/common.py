"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
HARKEN = Path(sys.executable).with_name("harken")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured, even while Ray has stdout."""
    print(file=sys.__stdout__)
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", file=sys.__stdout__, flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", file=sys.__stdout__, flush=True)


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run_harken(*arguments: str | Path) -> float:
    """The command's seconds."""
    command = [HARKEN, *arguments]
    return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def best_times(rivals: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's least time. They take turns, so that a slow spell of the machine is shared."""
    turns = [list(map(timed, rivals)) for _ in range(rounds)]
    return list(map(min, zip(*turns, strict=True)))


def peak_memory(
    command: Sequence[str | Path], when: Callable[[], bool] = lambda: True
) -> tuple[float, float]:
    """The seconds that a command takes, and the most megabytes that its processes hold `when`."""
    import psutil  # Here, since bench.device needs only what the encoder does.

    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)] if when() else []
                # The proportional size counts a shared page once. Only Linux has it.
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.5)
    if process.returncode:
        raise SystemExit(f"The command failed with status {process.returncode}.")
    return time.perf_counter() - start, peak / 1e6
