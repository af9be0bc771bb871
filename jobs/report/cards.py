"""Make the card that the page shows for each post in the queue."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from harken.corpus.io.database import Database
from harken.corpus.reading.label_files import TEXT_MARK
from harken.corpus.schema import FEATURES, POST
from harken.corpus.store.store import StoredPosts
from harken.corpus.units import read_units
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Examples
from harken.featurize.scores import GROUPS, MULTI_LABEL, SLICES
from harken.models.calibration import risk
from harken.models.model import Model

Card = dict[str, Any]
_WEB = re.compile(r"https?://[^\s\x00-\x1f]+$", re.IGNORECASE)
_MOST_EMOTIONS = 3
_FAINTEST_EMOTION = 0.1
_FROM_QUEUE = [
    "lane", "uncorrected_lane", "called", "corrected", "raised", "raised_above", "was_higher",
    "risk", "answered", "has_reply", "recent", "label_decided_at", "handled_decided_at",
]  # fmt: skip


def make_cards(db: Database, posts: StoredPosts, shown: str, model: Model) -> list[Card]:
    """Make a card for each post in the table `shown`, from the most pressing."""
    columns = [*POST.names, *FEATURES.names, "scored_at", *_FROM_QUEUE, f"{TEXT_MARK} AS text_mark"]
    links = posts.threads.links if "replies" in model.recipe.reads else None
    cards: list[Card] = []
    for batch in read_units(db, "post", columns, posts=posts.current, wanted=shown, links=links):
        cards += map(_card, batch.to_pylist(), _riskiest_windows(batch, model))
    return sorted(cards, key=_rank)


def _rank(card: Card) -> tuple[bool, bool, float, str]:
    """Put posts raised by hand first, then those that no model has seen, then the rest by risk."""
    return not card["raised"], card["risk"] is not None, -(card["risk"] or 0), card["id"]


def _riskiest_windows(posts: pa.Table, model: Model) -> list[int]:
    """Find each post's window that the model, shown that window alone, puts at the highest risk."""
    examples = Examples.of(posts, "post")
    riskiest = np.zeros(len(posts), int)
    long_rows = np.flatnonzero(examples.features.counts > 1)
    if len(long_rows):
        long_posts = examples[long_rows]
        risks = risk(model.probabilities(Extracts(long_posts.by_window())))
        by_post = np.split(risks, long_posts.features.starts[1:])
        riskiest[long_rows] = [window_risks.argmax() for window_risks in by_post]
    return list(map(int, riskiest))


def _card(post: dict[str, Any], window: int) -> Card:
    title = post["title"] or ""
    text = post["text"] or ""
    start = post["windows"][window]["start"]
    end = post["windows"][window]["end"]
    # A window's offsets count the title, and the blank line after it.
    shift = len(title) + 2 if title else 0
    scores = zip(post["scores"][window][SLICES[MULTI_LABEL]], GROUPS[MULTI_LABEL], strict=True)
    emotions = [
        name
        for score, name in sorted(scores, reverse=True)
        if score >= _FAINTEST_EMOTION and name != "neutral"
    ]
    plain = ("source", "kind", "id", "text_mark", "author", "community", *_FROM_QUEUE)
    return {name: post[name] for name in plain} | {
        "time": (post["created_at"] or post["scored_at"]).timestamp(),
        "dated": post["created_at"] is not None,
        "title": _split_at_passage(title, start, end),
        "text": _split_at_passage(text, start - shift, end - shift),
        "emotions": emotions[:_MOST_EMOTIONS],
        "stated_replies": post["metadata"]["replies"] or 0,
        "link": post["link"] if _WEB.match(post["link"] or "") else None,
    }


def _split_at_passage(text: str, start: int, end: int) -> list[str]:
    """Cut the text before and after the passage, since JavaScript counts characters otherwise."""
    start = max(start, 0)
    end = max(end, 0)
    return [text[:start], text[start:end], text[end:]]
