"""Put labels in their order of urgency. The ordered labels are a model's levels."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from harken.corpus.errors import UsageError

UNSURE = "unsure"
"""A model gives this label in place of a level that it cannot stand behind."""
_KNOWN_ORDERS = (
    "0,1",
    "green,amber,red,crisis",
    "not depression,moderate,severe",
    "safe to ignore,possibly concerning,strongly concerning",
    "si,pc,sc",
    "no,low,moderate,severe",
    "o,ie,is",
    "none,supportive,indicator,ideation,behavior,attempt",
)
_MOST_LEVELS = 20
_LONGEST_LABEL = 40


def parse_levels(given: str) -> list[str]:
    """Split a list of levels at its commas, and spell them as labels are when they are read."""
    levels = [unicodedata.normalize("NFKC", name).strip().lower() for name in given.split(",")]
    if "" in levels or len(set(levels)) < len(levels) or not 2 <= len(levels) <= _MOST_LEVELS:
        raise UsageError(
            f"--levels takes 2 to {_MOST_LEVELS} different labels from the least urgent to the "
            "most, as in --levels green,amber,red."
        )
    return levels


def order(labels: Collection[str], usual: Sequence[str] = ()) -> list[str]:
    """Order the labels that occur, as in the `usual` levels or in one of the papers' sets."""
    distinct = set(labels)
    _refuse_texts(distinct)
    if len(distinct) < 2:
        raise UsageError(f"Every label is {_listed(labels)}. A model needs two levels or more.")
    for known in (usual, *(names.split(",") for names in _KNOWN_ORDERS)):
        if distinct <= set(known):
            return [level for level in known if level in distinct]
    raise UsageError(
        f"The labels are {_listed(labels)}, and Harken cannot tell which is the most urgent. "
        "List them from the least urgent to the most, as in --levels LOW,MIDDLE,HIGH."
    )


def refuse_others(labels: Collection[str], levels: Sequence[str], whose: str) -> None:
    """Refuse labels that are not among the levels. `whose` names the levels in the message."""
    others = [label for label in labels if label not in levels]
    if others:
        _refuse_texts(set(others))
        raise UsageError(
            f"Some labels are not among {whose} ({', '.join(levels)}): {_listed(others)}. "
            "Correct them, or leave them empty."
        )


def _refuse_texts(distinct: set[str]) -> None:
    """Refuse a wrong column, which may hold what people wrote. No message may quote that."""
    if len(distinct) > _MOST_LEVELS or max(map(len, distinct), default=0) > _LONGEST_LABEL:
        raise UsageError(
            f"The labels look like texts or ids: there are over {_MOST_LEVELS} different ones, or "
            f"one is over {_LONGEST_LABEL} characters long. Name the right column with "
            "--column label=NAME."
        )


def _listed(labels: Iterable[str]) -> str:
    """List labels with their counts, for a message.

    A phrase that occurs once is not shown: it may be a post, from a row whose cells have shifted.
    """
    counts = Counter(labels)
    shown = [
        f'"{label}" ({count:,})'
        for label, count in counts.most_common()
        if count > 1 or " " not in label
    ]
    hidden = len(counts) - len(shown)
    if hidden:
        shown.append(f"{hidden} of several words")
    return ", ".join(shown)
