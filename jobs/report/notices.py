"""Say what a moderator should know before trusting the queue."""

import shlex
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
from scipy.stats import chi2_contingency

from harken.corpus.io.database import Database
from harken.corpus.io.sql import count_rows
from harken.corpus.store.runs import Run, last_with_news
from harken.jobs.report.queue import Lane

_RUN_IS_LATE = timedelta(hours=36)
_POSTS_ARE_OLD = timedelta(days=3)
_EARLIER_RUNS = 28
_FEWEST_POSTS = 20
_HIGHEST_P_VALUE = 0.001
# On a large forum a trifling change is significant too, so a share must move by one of these.
_LEAST_DIFFERENCE = 0.1
_LEAST_RATIO = 1.5


def stale(db: Database, facts: str, current: str, now: datetime) -> list[str]:
    """Say if nothing has arrived of late in the whole store, or the page's newest post is old."""
    # Runs do not count: one that finds only old exports would pass for a good night.
    arrived = _time_of(db, f"SELECT max(scored_at) FROM {current}")
    if arrived and now - arrived > _RUN_IS_LATE:
        return [f"The data is stale: no new posts have arrived since {arrived:%-d %B %Y}."]
    # An undated post may be of any age, so arrivals count only if no post has a date.
    dated = "max(least(created_at, scored_at)) FILTER (created_at IS NOT NULL)"
    newest = _time_of(db, f"SELECT coalesce({dated}, max(scored_at)) FROM {facts}")
    if newest and now - newest > _POSTS_ARE_OLD:
        return [f"The data may be stale: the newest post is from {newest:%-d %B %Y}."]
    return []


def unlabelled(db: Database, facts: str, location: str) -> list[str]:
    """Say how many posts wait for a label."""
    count = count_rows(db, f"{facts} WHERE label IS NULL")
    command = shlex.join(["harken", "score", "--store", location])
    notice = f"{count:,} posts have no label yet, and count as unsure. To label them: {command}"
    return [notice] if count else []


def unread(runs: list[Run], location: str) -> list[str]:
    """Say how many rows the last run rejected."""
    run = last_with_news(runs)
    if run is None or not run.rejected:
        return []
    return [
        f"The last run could not read {run.rejected:,} rows, so they are in no lane. "
        f"To list them: {shlex.join(['harken', 'status', '--store', location, '--rejects'])}"
    ]


def cut(lanes: list[Lane]) -> list[str]:
    """Name each lane that has more posts than the page shows."""
    return [
        f"The {lane.name} lane shows {lane.shown:,} of {lane.posts:,} posts: the latest "
        "arrivals, and then the highest risks. "
        "For more, raise --limit, or give --labels or --community."
        for lane in lanes
        if lane.shown < lane.posts and lane.tone != "green"
    ]


def elsewhere(count: int, lane: str) -> list[str]:
    """Say how many urgent posts `--community` has left off the page."""
    notice = f"{count:,} open {lane} posts are outside these communities, and not on this page."
    return [notice] if count else []


def in_doubt(db: Database, facts: str) -> list[str]:
    """Say how many posts stay because downloads with no times disagree about them."""
    count = count_rows(db, f"{facts} WHERE in_doubt AND NOT handled")
    notice = (
        f"The labels of {count:,} posts disagree, and some have no time, so the more urgent stands."
        " To settle them, mark them on this page and download the labels."
    )
    return [notice] if count else []


def shifted(db: Database, facts: str, runs: list[Run]) -> list[str]:
    """Compare the last run that scored posts with those before it, under the one model."""
    scoring = [run for run in runs if run.scored][-_EARLIER_RUNS - 1 :]
    if len(scoring) < 2:
        return []
    query = f"""
        SELECT scored_at > $last, label, count(*) FROM {facts}
        WHERE label IS NOT NULL AND scored_at >= $first GROUP BY ALL
    """
    bounds = {"first": scoring[0].started_at, "last": scoring[-2].finished_at}
    rows = db.execute(query, bounds).fetchall()
    counts = Counter({(is_new, label): count for is_new, label, count in rows})
    labels = sorted({label for _, label in counts})
    table = np.array([[counts[is_new, label] for label in labels] for is_new in (True, False)])
    if len(labels) < 2 or table.sum(axis=1).min() < _FEWEST_POSTS:
        return []
    tonight, before = table / table.sum(axis=1, keepdims=True)
    changes = [
        f"{label} is {new:.1%} of posts, against {old:.1%}"
        for label, new, old in zip(labels, tonight, before, strict=True)
        if abs(new - old) >= _LEAST_DIFFERENCE or max(new, old) >= _LEAST_RATIO * min(new, old)
    ]
    if not changes or chi2_contingency(table).pvalue > _HIGHEST_P_VALUE:
        return []
    return [
        f"The latest mix of levels departs from earlier nights: {'; '.join(changes)}. "
        "Something may have happened in the community, or to the export."
    ]


def authors_cut(shown: int, flagged: int) -> list[str]:
    """Say if more authors are flagged than the page shows."""
    notice = f"The page shows {shown:,} of {flagged:,} authors. For more, raise --limit."
    return [notice] if shown < flagged else []


def _time_of(db: Database, query: str) -> datetime | None:
    time: datetime | None = db.sql(query).to_arrow_table().column(0)[0].as_py()
    return time
