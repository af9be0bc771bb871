"""How far an author's posts lie from their own earlier ones. It needs no labels and no training.

Each figure is a difference of two means in standard errors, from the earlier posts' own spread.
"""

import numpy as np

from harken.featurize.blocks.encoded import log_odds
from harken.featurize.examples import Examples, Rows
from harken.featurize.part import Matrix
from harken.featurize.scores import NAMES

FEWEST_EARLIER, MOST_EARLIER, MOST_LATEST = 3, 30, 10
MARKED, RISEN = 1.8, 3.0
"""From these, a change and a rise are shown to a moderator."""
_AHEAD = 5
# A few posts tell little of their author's spread, so this many of the usual one are added.
_USUAL_POSTS, _USUAL_AFFECT, _USUAL_GLOOM, _USUAL_RISK = 5, 1.25, 1.0, 0.25
_GLOOMY = "sentiment_negative tweet_sadness emotion_sadness emotion_fear emotion_nervousness"


def change(authors: Examples, scores: Matrix) -> Matrix:
    """For each post: it and the next four, against those before, over all the scores' log-odds."""
    posts = np.arange(len(scores))
    first, stop = (each.repeat(authors.sizes) for each in (authors.start, authors.stop))
    shifts = _shifts(
        log_odds(scores), first, posts, np.minimum(posts + _AHEAD, stop), _USUAL_AFFECT
    )
    return np.sqrt((shifts**2).mean(axis=1))


def gloom(scores: Matrix) -> Matrix:
    """The mean log-odds of negative sentiment, sadness and fear. Sentiment alone tells far less."""
    return log_odds(scores[:, list(map(NAMES.index, _GLOOMY.split()))]).mean(axis=1)


def mood_drop(authors: Examples, scores: Matrix) -> Matrix:
    return _rise(authors, gloom(scores), _USUAL_GLOOM)


def risk_rise(authors: Examples, risks: Matrix) -> Matrix:
    return _rise(authors, risks, _USUAL_RISK)


def _rise(authors: Examples, values: Matrix, usual: float) -> Matrix:
    """For each author, the most by which their latest one to ten posts pass those before."""
    first, stop = (each.repeat(MOST_LATEST) for each in (authors.start, authors.stop))
    cut = np.maximum(first, stop - np.tile(np.arange(MOST_LATEST), len(authors)) - 1)
    shifts = _shifts(values[:, None], first, cut, stop, usual)
    return np.fmax.reduce(shifts.reshape(-1, MOST_LATEST), axis=1)


def _shifts(values: Matrix, first: Rows, cut: Rows, stop: Rows, usual: float) -> Matrix:
    """The rows `cut:stop` against those from `first` to `cut`. NaN is a value that is not known."""
    known = np.nan_to_num(values.astype(float))
    sums = np.pad(np.cumsum([~np.isnan(values), known, known**2], axis=1), [(0, 0), (1, 0), (0, 0)])
    count, total, squares = sums[:, cut] - sums[:, np.maximum(first, cut - MOST_EARLIER)]
    later_count, later_total, _ = sums[:, stop] - sums[:, cut]
    count[count < FEWEST_EARLIER] = later_count[later_count == 0] = np.nan
    variance = (squares - total**2 / count + _USUAL_POSTS * usual**2) / (count - 1 + _USUAL_POSTS)
    error = np.sqrt(variance * (1 / count + 1 / later_count))
    return ((later_total / later_count - total / count) / error).astype(np.float32)
