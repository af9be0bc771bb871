"""Even out classes by adding rows, and thin them by dropping those that teach nothing."""

import numpy as np

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix

_NEIGHBOURS = 5
_BLOCK = 512
# Classes that lie well apart condense to a few rows, from which no tree can grow.
_FEWEST_KEPT = 50


def smote(x: Matrix, y: Rows, weights: Matrix, seed: int) -> tuple[Matrix, Rows, Matrix]:
    """Fill each class up to the largest (Chawla et al. 2002). A new row has its class's weight."""
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(y)
    if counts.min() < 2:
        return x, y, weights
    sampler = SMOTE(k_neighbors=int(min(_NEIGHBOURS, counts.min() - 1)), random_state=seed)
    x, longer = sampler.fit_resample(x, y)
    return x, longer, np.r_[weights, (np.bincount(y, weights) / counts)[longer[len(y) :]]]


def condensed(x: Matrix, y: Rows, seed: int) -> Rows:
    """Rows among which every other row's nearest neighbour is of its own class (Hart 1968).

    imbalanced-learn refits its neighbours for each row that it keeps, which takes minutes.
    """
    from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

    order = np.random.default_rng(seed).permutation(len(y))
    kept = [row for own in np.unique(y) for row in order[y[order] == own][:_FEWEST_KEPT]]
    before = 0
    while before < len(kept):
        before, rest = len(kept), order[~np.isin(order, kept)]
        for start in range(0, len(rest), _BLOCK):
            block = rest[start : start + _BLOCK]
            nearest, distance = pairwise_distances_argmin_min(x[block], x[kept])
            guess, among = y[kept][nearest], pairwise_distances(x[block])
            for place, row in enumerate(block):
                if guess[place] != y[row]:
                    kept.append(row)
                    closer = among[place] < distance
                    guess[closer], distance[closer] = y[row], among[place, closer]
    return np.sort(kept)
