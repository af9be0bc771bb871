"""What the page shows of each post in the queue."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from harken.corpus.io.database import Database
from harken.corpus.reading.label_files import TEXT_MARK
from harken.corpus.schema import FEATURES, POST
from harken.corpus.units import read_units
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Examples
from harken.featurize.scores import GROUPS, MULTI_LABEL, SLICES
from harken.models.calibration import risk
from harken.models.model import Model

Card = dict[str, Any]
_WEB = re.compile(r"https?://[^\s\x00-\x1f]+$", re.IGNORECASE)
_EMOTIONS, _FAINTEST = 3, 0.1
_FROM_QUEUE = [
    "lane", "uncorrected_lane", "called", "corrected", "raised", "raised_above", "was_higher",
    "risk", "answered", "has_reply", "recent", "label_decided_at", "handled_decided_at",
]  # fmt: skip


def cards(db: Database, model: Model) -> list[Card]:
    """Make a card for each post in the table `wanted`, from the most pressing."""
    columns = [*POST.names, *FEATURES.names, "scored_at", *_FROM_QUEUE, f"{TEXT_MARK} AS text_mark"]
    found = [
        _card(post, window)
        for posts in read_units(db, "post", columns, "replies" in model.recipe.reads)
        for post, window in zip(posts.to_pylist(), _driving(posts, model), strict=True)
    ]
    return sorted(found, key=_rank)


def _rank(card: Card) -> tuple[bool, bool, float, str]:
    """Put posts raised by hand first, then those that no model has seen, then the rest by risk."""
    return not card["raised"], card["risk"] is not None, -(card["risk"] or 0), card["id"]


def _driving(posts: pa.Table, model: Model) -> list[int]:
    """Each post's window that the model, shown that window alone, puts at the highest risk."""
    whole, driving = Examples.of(posts, "post"), np.zeros(len(posts), int)
    if len(long := whole[several := np.flatnonzero(whole.features.counts > 1)]):
        risks = risk(model.probabilities(Extracts(long.by_window())))
        driving[several] = [own.argmax() for own in np.split(risks, long.features.starts[1:])]
    return list(map(int, driving))


def _card(post: dict[str, Any], window: int) -> Card:
    title, text = post["title"] or "", post["text"] or ""
    start, end = post["windows"][window]["start"], post["windows"][window]["end"]
    shift = len(title) + 2 if title else 0
    scores = zip(post["scores"][window][SLICES[MULTI_LABEL]], GROUPS[MULTI_LABEL], strict=True)
    felt = [name for score, name in sorted(scores, reverse=True) if score >= _FAINTEST]
    plain = ("source", "kind", "id", "text_mark", "author", "community", *_FROM_QUEUE)
    return {name: post[name] for name in plain} | {
        "time": (post["created_at"] or post["scored_at"]).timestamp(),
        "dated": post["created_at"] is not None,
        "title": _parted(title, start, end),
        "text": _parted(text, start - shift, end - shift),
        "emotions": [name for name in felt if name != "neutral"][:_EMOTIONS],
        "stated_replies": post["metadata"]["replies"] or 0,
        "link": post["link"] if _WEB.match(post["link"] or "") else None,
    }


def _parted(text: str, start: int, end: int) -> list[str]:
    """Before, within and after the passage. JavaScript counts characters in another way."""
    start, end = max(start, 0), max(end, 0)
    return [text[:start], text[start:end], text[end:]]
