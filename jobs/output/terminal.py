"""Show progress on stderr, and word the pieces that summaries share."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

if TYPE_CHECKING:
    from harken.corpus.batch import Reject

LISTED_REJECTS = 1000
"""How many rejected rows a summary's JSON lists."""
_Result = TypeVar("_Result")
_SHOWN = 10
# File names and other users' words are printed as they are, never read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
LOG_SECONDS = "HARKEN_LOG_SECONDS"
"""The variable that says how often a log gets a line of progress. `submit` sets it."""


@contextmanager
def progress(title: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the number done. It draws a bar, or logs a line a minute."""
    bar = Progress(
        TextColumn(title),
        BarColumn(),
        TextColumn("{task.fields[counts]}"),
        *([TimeRemainingColumn(), TextColumn("left")] if total else []),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
    task = bar.add_task(title, total=total, counts="starting")
    logged = time.monotonic()
    log_every_seconds = float(os.environ.get(LOG_SECONDS, 60))

    def update(done: int) -> None:
        nonlocal logged
        state = bar.tasks[0]
        if state.fields["counts"] == "starting":  # Neither start-up nor a resumed part is speed.
            bar.reset(task, completed=done)
        bar.update(task, completed=done)
        counts = f"{done:,}" + (f" of {total:,}" if total else "") + f" {unit}"
        counts += f", {state.speed:,.1f} a second" if state.speed else ""
        bar.update(task, counts=counts)
        if bar.disable and time.monotonic() - logged > log_every_seconds:
            logged = time.monotonic()
            left = f", {state.time_remaining / 60:,.0f} min left" if state.time_remaining else ""
            console.print(f"{title}: {counts}{left}")

    with bar:
        yield update


def counting(title: str, results: Iterable[tuple[int, _Result]], total: int) -> Iterator[_Result]:
    """Show progress through results that each come with their number of posts."""
    with progress(title, "posts", total) as show:
        done = 0
        for posts, result in results:
            done += posts
            show(done)
            yield result


def printable(text: str) -> str:
    """Replace control characters, so that names from users' files cannot steer the terminal."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)  # deltalake colours its errors.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", plain)


def account_lines(
    skips: dict[str, int], rejects: list["Reject"], rejected: int, notes: list[str]
) -> list[str]:
    """Word the part of a summary that says which rows were not posts, and why."""
    lines = [f"Skipped: {reason} ({count:,})" for reason, count in skips.items()]
    lines += [f"Rejected: {reject}" for reject in rejects[:_SHOWN]]
    if rejected > _SHOWN:
        lines.append(f"Rejected: {rejected - _SHOWN:,} more")
    lines += [f"Note: {note}" for note in notes[:_SHOWN]]
    if len(notes) > _SHOWN:
        lines.append(f"Note: {len(notes) - _SHOWN:,} more, which --json lists")
    return lines


def span(first: datetime | None, last: datetime | None) -> str:
    """Word the span of time between the first post and the last."""
    return f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC" if first else "no times given"
