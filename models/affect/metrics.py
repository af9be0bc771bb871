"""The figure by which each affect set is judged in the literature."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score, recall_score

from harken.featurize.scores import GROUPS, MULTI_LABEL, SLICES
from harken.models.affect.data import rows_of

Matrix = NDArray[np.float32]
TITLES = {
    "emotion": "GoEmotions macro-F1",
    "sentiment": "TweetEval sentiment macro-recall",
    "tweet": "TweetEval emotion macro-F1",
}
# Coarse, because the rarest emotions have about a dozen dev rows.
_CANDIDATES = np.arange(1, 19, dtype=np.float32) / 20


def best_thresholds(scores: Matrix, targets: Matrix) -> Matrix:
    """For each GoEmotions label, the score from which calling it gives the best F1."""
    own, truth = _of(MULTI_LABEL, scores, targets)
    called = own >= _CANDIDATES[:, None, None]
    f1 = 2 * (called * truth).sum(1) / np.maximum(called.sum(1) + truth.sum(0), 1)
    thresholds: Matrix = _CANDIDATES[f1.argmax(0)]
    return thresholds


def figures(scores: Matrix, targets: Matrix, thresholds: Matrix) -> dict[str, float]:
    """Each group's figure, as `TITLES` names it."""
    result = {}
    for group in GROUPS:
        own, truth = _of(group, scores, targets)
        if group == MULTI_LABEL:
            pair = truth, own >= thresholds
        else:
            pair = truth.argmax(1), own.argmax(1)
        metric = recall_score if group == "sentiment" else f1_score
        result[group] = float(metric(*pair, average="macro", zero_division=0))
    return result


def _of(group: str, scores: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    rows = rows_of(group, targets)
    return scores[rows, SLICES[group]], targets[rows, SLICES[group]]
