"""The block for VADER, a rule-based sentiment model (Hutto and Gilbert 2014)."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from harken.featurize.blocks.base import Dense
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.featurize.text.cleaning import Cleaning

# VADER's time grows with the square of a text's words, so a longer text is a mean of pieces.
_WORDS = 300
_SCORES = ("neg", "neu", "pos", "compound")


@dataclass(kw_only=True)
class Vader(Dense):
    """VADER's negative, neutral, positive and compound scores."""

    block: Literal["vader"] = "vader"

    def extract(self, examples: Examples) -> Matrix:
        return np.array([vader_scores(text) for text in examples.texts()], np.float32)


def vader_scores(text: str) -> Matrix:
    """Compute a text's negative, neutral, positive and compound scores."""
    words = Cleaning()(text).split() or [""]
    pieces = [words[start : start + _WORDS] for start in range(0, len(words), _WORDS)]
    polarities = (_analyzer().polarity_scores(" ".join(piece)) for piece in pieces)
    scores = [[polarity[name] for name in _SCORES] for polarity in polarities]
    return np.average(scores, axis=0, weights=list(map(len, pieces)))


@cache
def _analyzer() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()
