import pytest

from harken.corpus.errors import JobError
from harken.corpus.store.retry import MOST_TRIES, StaleSnapshotError, retry_if_stale


def stale_until(last, tries):
    tries.append(None)
    if len(tries) < last:
        raise StaleSnapshotError
    return "committed"


def test_a_run_that_always_loses_is_given_up():
    tries = []
    with pytest.raises(JobError, match="Other runs wrote to the store first"):
        retry_if_stale(lambda: stale_until(MOST_TRIES + 1, tries))
    assert len(tries) == MOST_TRIES


def test_a_run_that_commits_now_and_then_is_never_given_up():
    tries = []
    result = retry_if_stale(
        lambda: stale_until(5 * MOST_TRIES, tries), progress=lambda: len(tries) // MOST_TRIES
    )
    assert result == "committed"
