"""Find the authors with a recent post whose mood has dropped, or whose risk is high or rising."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from harken.corpus.io.database import Database
from harken.corpus.io.sql import new_table
from harken.corpus.store.predictions import ChosenModel
from harken.corpus.store.store import Store, StoredPosts
from harken.corpus.units import Unit
from harken.featurize.change import MARKED, MOST_EARLIER, MOST_LATEST, RISEN, gloom
from harken.featurize.part import Matrix
from harken.jobs.report.facts import urgent_levels
from harken.jobs.scoring.histories import Histories, histories
from harken.models.levels import UNSURE

_MOMENTS = {"is": "switch", "ie": "escalation"}
# The log-odds between which nearly every post's gloom lies.
_BRIGHTEST = -6.5
_GLOOMIEST = 1.0


@dataclass(frozen=True)
class Point:
    """One post on the chart of an author's mood."""

    mood: float
    """From 0, the gloomiest, to 1."""
    label: str | None
    moment: str | None
    time: datetime | None


@dataclass(frozen=True)
class Author:
    """An author whom the page flags, with the reasons and their latest posts."""

    name: str
    community: str | None
    posts: int
    label: str | None
    reasons: list[str]
    points: list[Point]
    urgency: tuple[int, float]


def flagged_authors(
    db: Database,
    store: Store,
    posts: StoredPosts,
    facts: str,
    models: Mapping[Unit, ChosenModel],
    limit: int,
) -> tuple[list[Author], int]:
    """List the most urgent of the flagged authors with a recent post, and count them all."""
    active = new_table(db, "active", f"SELECT DISTINCT source, author FROM {facts} WHERE recent")
    most_urgent: list[Author] = []
    count = 0
    for batch in histories(db, store, posts, models, among=active):
        flagged = list(_flagged(batch, models))
        count += len(flagged)
        most_urgent = heapq.nlargest(
            limit, most_urgent + flagged, key=lambda author: (author.urgency, author.name)
        )
    return most_urgent, count


def _flagged(batch: Histories, models: Mapping[Unit, ChosenModel]) -> Iterator[Author]:
    authors = batch.authors
    model = models.get("author")
    labels = authors.last("author_label") if model else [None] * len(authors)
    urgent = urgent_levels(model.levels) if model else []
    flags = {
        "High risk": np.array([label in urgent for label in labels], bool),
        "Risk is rising": batch.risk_rise >= RISEN,
        "Mood has dropped": batch.mood_drop >= RISEN,
    }
    for row in np.flatnonzero(np.any(list(flags.values()), axis=0)):
        stop = authors.stop[row]
        shown = slice(max(authors.start[row], stop - MOST_EARLIER - MOST_LATEST), stop)
        posts = authors.posts[shown].drop_columns(["windows", "scores"]).to_pylist()
        moods = (_GLOOMIEST - gloom(batch.scores[shown])) / (_GLOOMIEST - _BRIGHTEST)
        if "timeline" in models:
            moments = [_moment(post["timeline_label"], models["timeline"]) for post in posts]
        else:
            moments = _peaks(batch.change[shown])
        reasons = [reason for reason, holds in flags.items() if holds[row]]
        latest_risk = max(post["post_risk"] or 0 for post in posts[-MOST_LATEST:])
        yield Author(
            name=posts[-1]["author"],
            community=posts[-1]["community"],
            posts=int(authors.sizes[row]),
            label=labels[row],
            reasons=reasons,
            points=[
                Point(float(mood), post["post_label"], moment, post["created_at"])
                for mood, post, moment in zip(moods.clip(0, 1), posts, moments, strict=True)
            ],
            urgency=(len(reasons), latest_risk),
        )


def _moment(label: str | None, model: ChosenModel) -> str | None:
    """Name the moment of change that a model of timelines sees in a post, if it sees one."""
    if label is None or label in (UNSURE, model.levels[0]):
        return None
    return _MOMENTS.get(label, label)


def _peaks(change: Matrix) -> list[str | None]:
    """Mark the posts at which the change peaks, since a shift raises those around it too."""
    padded = np.pad(np.nan_to_num(change), 2)
    highest_nearby = np.lib.stride_tricks.sliding_window_view(padded, 5).max(axis=1)
    return [
        "change" if score >= max(MARKED, highest) else None
        for score, highest in zip(change, highest_nearby, strict=True)
    ]
