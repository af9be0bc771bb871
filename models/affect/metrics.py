"""The metric by which each affect set is judged in the literature."""

import numpy as np
from sklearn.metrics import f1_score, recall_score

from harken.featurize.encodings import Float32Array
from harken.featurize.scores import GROUPS, MULTI_LABEL, SLICES
from harken.models.affect.data import rows_of

TITLES = {
    "emotion": "GoEmotions macro-F1",
    "sentiment": "TweetEval sentiment macro-recall",
    "tweet": "TweetEval emotion macro-F1",
}
# Coarse, because the rarest emotions have about a dozen validation rows.
_CANDIDATES = np.arange(1, 19, dtype=np.float32) / 20


def best_thresholds(scores: Float32Array, targets: Float32Array) -> Float32Array:
    """Find, for each GoEmotions label, the threshold that gives the best F1."""
    group_scores, truth = _group(MULTI_LABEL, scores, targets)
    predicted = group_scores >= _CANDIDATES[:, None, None]
    f1 = 2 * (predicted * truth).sum(1) / np.maximum(predicted.sum(1) + truth.sum(0), 1)
    thresholds: Float32Array = _CANDIDATES[f1.argmax(0)]
    return thresholds


def figures(
    scores: Float32Array, targets: Float32Array, thresholds: Float32Array
) -> dict[str, float]:
    """Compute each group's metric, as `TITLES` names it."""
    metrics = {}
    for group in GROUPS:
        group_scores, truth = _group(group, scores, targets)
        if group == MULTI_LABEL:
            predicted = group_scores >= thresholds
        else:
            truth = truth.argmax(axis=1)
            predicted = group_scores.argmax(axis=1)
        metric = recall_score if group == "sentiment" else f1_score
        metrics[group] = float(metric(truth, predicted, average="macro", zero_division=0))
    return metrics


def _group(
    group: str, scores: Float32Array, targets: Float32Array
) -> tuple[Float32Array, Float32Array]:
    rows = rows_of(group, targets)
    return scores[rows, SLICES[group]], targets[rows, SLICES[group]]
