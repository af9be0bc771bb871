"""Count the posts and average their mood, by day and by community."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from harken.corpus.io.database import Database
from harken.corpus.io.sql import new_table
from harken.corpus.schema import KEY_SQL
from harken.featurize.scores import NAMES

DAYS = 28
_COMMUNITIES = 50
# A post from a clock that runs ahead counts on the day of its arrival.
_DAY = "least(created_at, scored_at)::DATE"
# Lists in SQL count from 1.
_POSITIVE = NAMES.index("sentiment_positive") + 1
_NEGATIVE = NAMES.index("sentiment_negative") + 1


@dataclass
class Trend:
    """The posts of one day or community: how many are in each lane, and their mood."""

    name: str = ""
    lanes: Counter[str] = field(default_factory=Counter)
    mood_sum: float = 0.0

    @property
    def posts(self) -> int:
        """The number of posts in all lanes."""
        return self.lanes.total()

    @property
    def mood(self) -> float:
        """The mean of positive less negative sentiment, from -1 to 1."""
        return self.mood_sum / max(self.posts, 1)


def measure_moods(db: Database, facts: str, current: str) -> str:
    """Make a table of the moods of the recent posts, and of those of the last days."""
    query = f"""
        SELECT day, fact.community, recent, lane,
            list_sum(list_transform(
                scores,
                lambda score, i: (score[{_POSITIVE}] - score[{_NEGATIVE}]) * windows[i].tokens
            )) / list_sum(list_transform(windows, lambda part: part.tokens)) AS mood
        FROM {current} JOIN (
            SELECT {KEY_SQL}, community, recent, lane, {_DAY} AS day FROM {facts}
            WHERE recent OR {_DAY} > (SELECT max({_DAY}) - {DAYS} FROM {facts})
        ) AS fact USING ({KEY_SQL})
    """
    return new_table(db, "moods", query)


def by_day(db: Database, moods: str) -> list[Trend]:
    """Sum up each day until that of the newest post, even a day without posts."""
    trends = _grouped(db, moods, key="day", where=f"day > (SELECT max(day) - {DAYS} FROM {moods})")
    if not trends:
        return []
    first = min(trends)
    days = [first + timedelta(days=offset) for offset in range((max(trends) - first).days + 1)]
    return [replace(trends[day], name=f"{day:%-d %b}") for day in days]


def by_community(db: Database, moods: str) -> list[Trend]:
    """Sum up the recent posts of each community. The smallest communities share the last row."""
    trends = _grouped(db, moods, key="coalesce(community, '(none)')", where="recent")
    ranked = sorted(trends.values(), key=lambda trend: (-trend.posts, trend.name))
    smallest = ranked[_COMMUNITIES:]
    if len(smallest) < 2:
        return ranked
    others = Trend(f"{len(smallest):,} others")
    for trend in smallest:
        others.lanes += trend.lanes
        others.mood_sum += trend.mood_sum
    return [*ranked[:_COMMUNITIES], others]


def _grouped(db: Database, moods: str, *, key: str, where: str) -> defaultdict[Any, Trend]:
    trends: defaultdict[Any, Trend] = defaultdict(Trend)
    query = f"SELECT {key}, lane, count(*), sum(mood) FROM {moods} WHERE {where} GROUP BY ALL"
    for name, lane, count, mood_sum in db.sql(query).fetchall():
        trend = trends[name]
        trend.name = str(name)
        trend.lanes[lane] = count
        trend.mood_sum += mood_sum or 0
    return trends
