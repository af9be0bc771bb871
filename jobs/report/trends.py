"""Counts and mood, by day and by community."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from harken.corpus.io.database import Database
from harken.corpus.schema import KEY_SQL
from harken.featurize.scores import NAMES

DAYS = 28
_COMMUNITIES = 50
# A post from a clock that runs ahead counts on the day of its arrival.
_DAY = "least(created_at, scored_at)::DATE"
_POSITIVE, _NEGATIVE = (NAMES.index(f"sentiment_{each}") + 1 for each in ("positive", "negative"))


@dataclass
class Row:
    name: str = ""
    lanes: Counter[str] = field(default_factory=Counter)
    moods: float = 0.0

    @property
    def posts(self) -> int:
        return self.lanes.total()

    @property
    def mood(self) -> float:
        """Positive less negative sentiment, from -1 to 1."""
        return self.moods / max(self.posts, 1)


def measure(db: Database) -> None:
    """Make the table `moods`, for the recent posts and for those of the last days."""
    db.execute(f"""
        CREATE TABLE moods AS
        SELECT day, facts.community, recent, lane,
            list_sum(list_transform(
                scores, lambda own, i: (own[{_POSITIVE}] - own[{_NEGATIVE}]) * windows[i].tokens
            )) / list_sum(list_transform(windows, lambda each: each.tokens)) AS mood
        FROM current JOIN (
            SELECT {KEY_SQL}, community, recent, lane, {_DAY} AS day FROM facts
            WHERE recent OR {_DAY} > (SELECT max({_DAY}) - {DAYS} FROM facts)
        ) AS facts USING ({KEY_SQL})
    """)


def by_day(db: Database) -> list[Row]:
    """Up to the newest post's day. A day without posts has a row too."""
    rows = _rows(db, "day", f"day > (SELECT max(day) - {DAYS} FROM moods)")
    days = (
        [min(rows) + timedelta(n) for n in range((max(rows) - min(rows)).days + 1)] if rows else []
    )
    return [Row(f"{day:%-d %b}", rows[day].lanes, rows[day].moods) for day in days]


def by_community(db: Database) -> list[Row]:
    """Of the recent posts. The smallest communities share the last row."""
    rows = _rows(db, "coalesce(community, '(none)')", "recent")
    ranked = sorted(rows.values(), key=lambda row: (-row.posts, row.name))
    if len(rest := ranked[_COMMUNITIES:]) < 2:
        return ranked
    lanes, moods = sum((row.lanes for row in rest), Counter[str]()), sum(r.moods for r in rest)
    return [*ranked[:_COMMUNITIES], Row(f"{len(rest):,} others", lanes, moods)]


def _rows(db: Database, key: str, condition: str) -> defaultdict[Any, Row]:
    rows: defaultdict[Any, Row] = defaultdict(Row)
    query = f"SELECT {key}, lane, count(*), sum(mood) FROM moods WHERE {condition} GROUP BY ALL"
    for name, lane, count, moods in db.sql(query).fetchall():
        row = rows[name]
        row.name, row.lanes[lane], row.moods = str(name), count, row.moods + (moods or 0)
    return rows
