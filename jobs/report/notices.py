"""What a moderator should know before trusting the queue."""

import shlex
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
from scipy.stats import chi2_contingency

from harken.corpus.io.database import Database, count_of
from harken.corpus.store.runs import Run, last_with_news
from harken.jobs.report.queue import Lane

_RUN_IS_LATE, _POSTS_ARE_OLD = timedelta(hours=36), timedelta(days=3)
_EARLIER_RUNS, _FEWEST = 28, 20
_UNLIKELY = 0.001
# On a large forum a trifling change is significant too.
_POINTS, _FACTOR = 0.1, 1.5


def stale(db: Database, runs: list[Run], now: datetime, location: str) -> list[str]:
    """Say what is old, unlabelled or unread in the store at `location`."""
    [last] = (
        db.sql("""
            -- An undated post may be of any age, so arrivals count only if no post has a date.
            SELECT coalesce(
                    max(least(created_at, scored_at)) FILTER (created_at IS NOT NULL),
                    max(scored_at)
                ) AS newest,
                count(*) FILTER (label IS NULL) AS waiting
            FROM facts
        """)
        .to_arrow_table()
        .to_pylist()
    )
    said = []
    # Runs do not count: one that finds only old exports would pass for a good night.
    [[arrived]] = db.sql("SELECT max(scored_at) FROM current").to_arrow_table().to_pydict().values()
    if arrived and now - arrived > _RUN_IS_LATE:
        said.append(f"The data is stale: no new posts have arrived since {arrived:%-d %B %Y}.")
    elif last["newest"] and now - last["newest"] > _POSTS_ARE_OLD:
        said.append(f"The data may be stale: the newest post is from {last['newest']:%-d %B %Y}.")
    if last["waiting"]:
        said.append(
            f"{last['waiting']:,} posts have no label yet, and count as unsure. "
            f"To label them: {shlex.join(['harken', 'score', '--store', location])}"
        )
    news = last_with_news(runs)
    if news and news.rejected:
        said.append(
            f"The last run could not read {news.rejected:,} rows, so they are in no lane. "
            f"To list them: {shlex.join(['harken', 'status', '--store', location, '--rejects'])}"
        )
    return said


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


def in_doubt(db: Database) -> list[str]:
    """Say how many posts stay because downloads with no times disagree about them."""
    count = count_of(db, "SELECT count(*) FROM facts WHERE in_doubt AND NOT handled")
    notice = (
        f"The labels of {count:,} posts disagree, and some have no time, so the more urgent stands."
        " To settle them, mark them on this page and download the labels."
    )
    return [notice] if count else []


def shifted(db: Database, runs: list[Run]) -> list[str]:
    """Compare the last run that scored posts with those before it, under the one model."""
    scoring = [run for run in runs if run.scored][-_EARLIER_RUNS - 1 :]
    if len(scoring) < 2:
        return []
    query = """
        SELECT scored_at > $last, label, count(*) FROM facts
        WHERE label IS NOT NULL AND scored_at >= $first GROUP BY ALL
    """
    bounds = {"first": scoring[0].started_at, "last": scoring[-2].finished_at}
    counts = Counter({(new, label): n for new, label, n in db.execute(query, bounds).fetchall()})
    labels = sorted({label for _, label in counts})
    table = np.array([[counts[new, label] for label in labels] for new in (True, False)])
    if len(labels) < 2 or table.sum(axis=1).min() < _FEWEST:
        return []
    tonight, before = table / table.sum(axis=1, keepdims=True)
    changes = [
        f"{label} is {new:.1%} of posts, against {old:.1%}"
        for label, new, old in zip(labels, tonight, before, strict=True)
        if abs(new - old) >= _POINTS or max(new, old) >= _FACTOR * min(new, old)
    ]
    if not changes or chi2_contingency(table).pvalue > _UNLIKELY:
        return []
    return [
        f"The latest mix of levels departs from earlier nights: {'; '.join(changes)}. "
        "Something may have happened in the community, or to the export."
    ]
