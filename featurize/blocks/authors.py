"""Blocks that sum up an author's posts."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from harken.featurize.blocks.base import Dense
from harken.featurize.blocks.encoded import Encoded
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix

_PRONOUNS = (
    "i me my mine myself im i'm i've i'd i'll",
    "we us our ours ourselves we're we've we'd we'll",
    "you u your yours yourself you're you've you'd you'll",
    "yourselves y'all",
    "he him his himself he's he'd he'll she her hers herself she's she'd she'll it its itself it's",
    "they them their theirs themselves they're they've they'd they'll",
)
_SENTENCE = re.compile(r"\w[^.!?\n]*")


@dataclass(kw_only=True)
class Syntax(Dense):
    """The mean words, sentences and pronouns in an author's posts (Morales et al. 2021).

    Pronouns are counted by person and number.
    """

    block: Literal["syntax"] = "syntax"

    def extract(self, examples: Examples) -> Matrix:
        totals = np.array(list(map(_counts, examples.texts(), examples.tokens())))
        return (totals / examples.sizes[:, None]).astype(np.float32)


@dataclass(kw_only=True)
class Bandwidth(Encoded):
    """The range of each affect score over an author's posts (Bayram and Benhiba 2022)."""

    block: Literal["bandwidth"] = "bandwidth"

    def extract(self, examples: Examples) -> Matrix:
        scores = examples.post_scores
        starts = examples.bounds[:-1]
        return np.maximum.reduceat(scores, starts) - np.minimum.reduceat(scores, starts)


def _counts(text: str, tokens: list[str]) -> list[int]:
    words = Counter(token.lower() for token in tokens if any(map(str.isalnum, token)))
    pronouns = (sum(words[word] for word in group.split()) for group in _PRONOUNS)
    return [words.total(), len(_SENTENCE.findall(text)), *pronouns]
