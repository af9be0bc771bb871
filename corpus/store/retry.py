"""Try again when another run has changed a table since its snapshot was taken."""

from collections.abc import Callable
from typing import TypeVar

from harken.corpus.errors import JobError

# A run can lose to every commit of a long run beside it, which commits about once a minute.
MOST_TRIES = 1000
_Result = TypeVar("_Result")


class StaleSnapshotError(Exception):
    """Another writer committed first, so what was planned from this snapshot may be wrong."""


def retry_if_stale(
    attempt: Callable[[], _Result], *, progress: Callable[[], int] = lambda: 0
) -> _Result:
    """Call `attempt` until it ends without a `StaleSnapshotError`, and return its result.

    `progress` counts what the caller has committed. Only the tries since that count last changed
    go towards the cap, so a run that is getting somewhere is never given up.
    """
    failures = 0
    while failures < MOST_TRIES:
        before = progress()
        try:
            return attempt()
        except StaleSnapshotError:
            failures = failures + 1 if progress() == before else 0
    raise JobError(
        f"Other runs wrote to the store first, {MOST_TRIES:,} times in a row. "
        "Run this again once they have finished."
    )
