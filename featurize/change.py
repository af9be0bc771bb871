"""Measure how far an author's posts lie from their earlier ones, with no labels or training.

Each measure is a difference of two means in standard errors, from the earlier posts' spread.
"""

import numpy as np

from harken.featurize.blocks.encoded import log_odds
from harken.featurize.examples import Examples, Rows
from harken.featurize.part import Matrix
from harken.featurize.scores import NAMES

FEWEST_EARLIER = 3
MOST_EARLIER = 30
MOST_LATEST = 10
MARKED = 1.8
"""The least change that is shown to a moderator."""
RISEN = 3.0
"""The least rise that is shown to a moderator."""
_AHEAD = 5
# A few posts tell little of their author's spread, so this many with the usual spread are added.
_USUAL_POSTS = 5
_AFFECT_SPREAD = 1.25
_GLOOM_SPREAD = 1.0
_RISK_SPREAD = 0.25
_GLOOMY = "sentiment_negative tweet_sadness emotion_sadness emotion_fear emotion_nervousness"


def change(authors: Examples, scores: Matrix) -> Matrix:
    """Compare each post and the next four with the earlier ones, over all the scores' log-odds."""
    posts = np.arange(len(scores))
    first = authors.start.repeat(authors.sizes)
    stop = np.minimum(posts + _AHEAD, authors.stop.repeat(authors.sizes))
    shifts = _shifts(log_odds(scores), first, posts, stop, _AFFECT_SPREAD)
    return np.sqrt((shifts**2).mean(axis=1))


def gloom(scores: Matrix) -> Matrix:
    """Average the log-odds of negative sentiment, sadness and fear.

    Sentiment alone tells far less.
    """
    columns = [NAMES.index(name) for name in _GLOOMY.split()]
    return log_odds(scores[:, columns]).mean(axis=1)


def mood_drop(authors: Examples, scores: Matrix) -> Matrix:
    """Measure how much gloomier each author's latest posts are than their earlier ones."""
    return _rise(authors, gloom(scores), _GLOOM_SPREAD)


def risk_rise(authors: Examples, risks: Matrix) -> Matrix:
    """Measure how much riskier each author's latest posts are than their earlier ones."""
    return _rise(authors, risks, _RISK_SPREAD)


def _rise(authors: Examples, values: Matrix, usual_spread: float) -> Matrix:
    """Find the most by which each author's latest one to ten posts pass those before."""
    first = authors.start.repeat(MOST_LATEST)
    stop = authors.stop.repeat(MOST_LATEST)
    cut = np.maximum(first, stop - np.tile(np.arange(MOST_LATEST), len(authors)) - 1)
    shifts = _shifts(values[:, None], first, cut, stop, usual_spread)
    return np.fmax.reduce(shifts.reshape(-1, MOST_LATEST), axis=1)


def _shifts(values: Matrix, first: Rows, cut: Rows, stop: Rows, usual_spread: float) -> Matrix:
    """Compare the rows `cut:stop` with the rows `first:cut`. NaN is an unknown value."""
    known = np.nan_to_num(values.astype(float))
    sums = np.cumsum([~np.isnan(values), known, known**2], axis=1)
    sums = np.pad(sums, [(0, 0), (1, 0), (0, 0)])
    count, total, squares = sums[:, cut] - sums[:, np.maximum(first, cut - MOST_EARLIER)]
    later_count, later_total, _ = sums[:, stop] - sums[:, cut]
    count[count < FEWEST_EARLIER] = np.nan
    later_count[later_count == 0] = np.nan
    usual_squares = _USUAL_POSTS * usual_spread**2
    variance = (squares - total**2 / count + usual_squares) / (count - 1 + _USUAL_POSTS)
    error = np.sqrt(variance * (1 / count + 1 / later_count))
    return ((later_total / later_count - total / count) / error).astype(np.float32)
