"""Find the posts most worth a person's label: uncertain, likely rare, and unlike each other."""

from functools import partial

import numpy as np
from scipy.special import entr

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.executor import Executor
from harken.models.model import Model
from harken.models.self_training.candidates import CandidateBatch, Candidates
from harken.models.self_training.pseudo_labels import PseudoLabels

_SHORTLISTED_FOR_EACH = 5


def shortlist(
    candidates: Candidates, model: Model, y: Rows, count: int, executor: Executor
) -> tuple[Matrix, Matrix]:
    """Give the numbers and the worth of several times `count` posts, for `varied` to thin."""
    quota = np.array([count * _SHORTLISTED_FOR_EACH])
    work = partial(_worthiest, model, np.bincount(y), quota)
    [best] = candidates.best(work, model.pipeline, [quota], executor)
    return best.posts, best.log_odds


def varied(texts: list[str], worth: Matrix, count: int) -> list[int]:
    """Choose `count` places in `texts`. A post's worth falls as it resembles one that is taken."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True).fit_transform(texts)
    likeness = np.zeros(len(texts))
    taken: list[int] = []
    for _ in range(min(count, len(texts))):
        left = worth * (1 - likeness)
        left[taken] = -np.inf
        taken.append(int(left.argmax()))
        likeness = np.maximum(likeness, (words @ words[taken[-1]].T).toarray().ravel())
    return taken


def _worthiest(
    model: Model, level_sizes: Rows, quota: Rows, batch: CandidateBatch
) -> list[PseudoLabels]:
    """Rank a batch as one class of pseudo-labels, with each post's worth for its log-odds."""
    probabilities = model.probabilities(batch.extracts)
    rarity = probabilities @ (level_sizes.min() / level_sizes)
    worth = entr(probabilities).sum(axis=1) * rarity
    ranked = PseudoLabels(batch.numbers, np.zeros(len(worth), np.intp), worth)
    return [PseudoLabels.joined([ranked], quota)]
