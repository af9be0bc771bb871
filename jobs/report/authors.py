"""The authors with a recent post whose mood has dropped, or whose risk is high or rising."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from harken.corpus.io.database import Database
from harken.corpus.store.predictions import ChosenModel
from harken.corpus.store.store import Store
from harken.corpus.units import Unit
from harken.featurize.change import MARKED, MOST_EARLIER, MOST_LATEST, RISEN, gloom
from harken.featurize.part import Matrix
from harken.jobs.report.facts import urgent_levels
from harken.jobs.scoring.histories import Histories, histories
from harken.models.levels import UNSURE

_MOMENTS = {"is": "switch", "ie": "escalation"}
# The log-odds between which nearly every post's gloom lies.
_BRIGHTEST, _GLOOMIEST = -6.5, 1.0


@dataclass(frozen=True)
class Point:
    mood: float
    """From 0, the gloomiest, to 1."""
    label: str | None
    moment: str | None
    time: datetime | None


@dataclass(frozen=True)
class Author:
    name: str
    community: str | None
    posts: int
    label: str | None
    reasons: list[str]
    points: list[Point]
    urgency: tuple[int, float]


def to_look_at(
    db: Database, store: Store, models: Mapping[Unit, ChosenModel], limit: int
) -> tuple[list[Author], int]:
    """The most urgent, and how many there are in all. Only those who posted are looked at."""
    db.execute("CREATE TABLE active AS SELECT DISTINCT source, author FROM facts WHERE recent")
    kept, count = list[Author](), 0
    for some in histories(db, store, models, "active"):
        found = list(_flagged(some, models))
        kept = heapq.nlargest(limit, [*kept, *found], lambda each: (each.urgency, each.name))
        count += len(found)
    return kept, count


def _flagged(some: Histories, models: Mapping[Unit, ChosenModel]) -> Iterator[Author]:
    authors, model = some.authors, models.get("author")
    labels = authors.last("author_label") if model else [None] * len(authors)
    reasons = {
        "High risk": np.array(
            [model and own in urgent_levels(model.levels) for own in labels], bool
        ),
        "Risk is rising": some.risk_rise >= RISEN,
        "Mood has dropped": some.mood_drop >= RISEN,
    }
    for row in np.flatnonzero(np.any(list(reasons.values()), axis=0)):
        stop = authors.stop[row]
        shown = slice(max(authors.start[row], stop - MOST_EARLIER - MOST_LATEST), stop)
        posts = authors.posts[shown].drop_columns(["windows", "scores"]).to_pylist()
        moods = (_GLOOMIEST - gloom(some.scores[shown])) / (_GLOOMIEST - _BRIGHTEST)
        moments = _peaks(some.change[shown])
        if timeline := models.get("timeline"):
            calm = {None, UNSURE, timeline.levels[0]}
            said = (post["timeline_label"] for post in posts)
            moments = [None if own in calm else _MOMENTS.get(own, own) for own in said]
        own = [reason for reason, holds in reasons.items() if holds[row]]
        latest = max(post["post_risk"] or 0 for post in posts[-MOST_LATEST:])
        yield Author(
            name=posts[-1]["author"],
            community=posts[-1]["community"],
            posts=int(authors.sizes[row]),
            label=labels[row],
            reasons=own,
            points=[
                Point(float(mood), post["post_label"], moment, post["created_at"])
                for mood, post, moment in zip(moods.clip(0, 1), posts, moments, strict=True)
            ],
            urgency=(len(own), latest),
        )


def _peaks(change: Matrix) -> list[str | None]:
    """A shift raises the score of the posts around it too, so only the highest is marked."""
    padded = np.pad(np.nan_to_num(change), 2)
    near = np.lib.stride_tricks.sliding_window_view(padded, 5).max(axis=1)
    return [
        "change" if own >= max(MARKED, most) else None
        for own, most in zip(change, near, strict=True)
    ]
