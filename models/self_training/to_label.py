"""The posts most worth a person's label: uncertain, likely rare, and unlike each other."""

from functools import partial

import numpy as np
from scipy.special import entr

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.model import Model
from harken.models.self_training.candidates import CandidateBatch, Candidates, best
from harken.models.self_training.pseudo_labels import PseudoLabels

CANDIDATES_FOR_EACH = 5


def candidates(pool: Candidates, model: Model, y: Rows, count: int) -> tuple[Matrix, Matrix]:
    """The numbers of the worthiest posts, and their worth."""
    quota = np.array([count * CANDIDATES_FOR_EACH])
    [found] = best(
        pool.scan(partial(_worth, model, np.bincount(y), quota), model.pipeline), [quota]
    )
    return found.posts, found.log_odds


def varied(texts: list[str], worth: Matrix, count: int) -> list[int]:
    """Places in `texts`. A post's worth falls as it resembles one that is already taken."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True).fit_transform(texts)
    likeness, taken = np.zeros(len(texts)), list[int]()
    for _ in range(min(count, len(texts))):
        left = worth * (1 - likeness)
        left[taken] = -np.inf
        taken.append(int(left.argmax()))
        likeness = np.maximum(likeness, (words @ words[taken[-1]].T).toarray().ravel())
    return taken


def _worth(model: Model, labelled: Rows, quota: Rows, block: CandidateBatch) -> list[PseudoLabels]:
    probabilities = model.probabilities(block.extracts)
    rarity = probabilities @ (labelled.min() / labelled)
    worth = entr(probabilities).sum(axis=1) * rarity
    return [
        PseudoLabels.joined(
            [PseudoLabels(block.numbers, np.zeros(len(worth), np.intp), worth)], quota
        )
    ]
