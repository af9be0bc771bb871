"""Labels in their order of urgency."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from harken.corpus.errors import UsageError

UNSURE = "unsure"
"""What a model says in place of a level that it cannot stand behind."""
_KNOWN = (
    "0,1",
    "green,amber,red,crisis",
    "not depression,moderate,severe",
    "safe to ignore,possibly concerning,strongly concerning",
    "si,pc,sc",
    "no,low,moderate,severe",
    "o,ie,is",
    "none,supportive,indicator,ideation,behavior,attempt",
)
_MOST, _LONGEST = 20, 40


def parse_levels(given: str) -> list[str]:
    """Spelled as labels are when they are read."""
    levels = [unicodedata.normalize("NFKC", each).strip().lower() for each in given.split(",")]
    if "" in levels or len(set(levels)) < len(levels) or not 2 <= len(levels) <= _MOST:
        raise UsageError(
            f"--levels takes 2 to {_MOST} different labels from the least urgent to the most, as "
            "in --levels green,amber,red."
        )
    return levels


def order(labels: Collection[str], usual: Sequence[str] = ()) -> list[str]:
    """The labels that occur, in the order of the `usual` set or of one of the papers' sets."""
    found = set(labels)
    _refuse_texts(found)
    if len(found) < 2:
        raise UsageError(f"Every label is {_listed(labels)}. A model needs two levels or more.")
    for known in (usual, *(each.split(",") for each in _KNOWN)):
        if found <= set(known):
            return [level for level in known if level in found]
    raise UsageError(
        f"The labels are {_listed(labels)}, and Harken cannot tell which is the most urgent. "
        "List them from the least urgent to the most, as in --levels LOW,MIDDLE,HIGH."
    )


def refuse_others(labels: Collection[str], levels: Sequence[str], whose: str) -> None:
    if others := [label for label in labels if label not in levels]:
        _refuse_texts(set(others))
        raise UsageError(
            f"Some labels are not among {whose} ({', '.join(levels)}): {_listed(others)}. "
            "Correct them, or leave them empty."
        )


def _refuse_texts(found: set[str]) -> None:
    """A wrong column may hold what people wrote, which no message may quote."""
    if len(found) > _MOST or max(map(len, found), default=0) > _LONGEST:
        raise UsageError(
            f"The labels look like texts or ids: there are over {_MOST} different ones, or one is "
            f"over {_LONGEST} characters long. Name the right column with --column label=NAME."
        )


def _listed(labels: Iterable[str]) -> str:
    """A phrase that occurs once may be a post, from a row whose cells have shifted."""
    counts = Counter(labels)
    shown = {label: n for label, n in counts.most_common() if n > 1 or " " not in label}
    hidden = [f"{len(counts) - len(shown)} of several words"] * (len(counts) > len(shown))
    return ", ".join([*(f'"{label}" ({count:,})' for label, count in shown.items()), *hidden])
