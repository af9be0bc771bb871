"""Even out classes by adding rows, and thin them by dropping those that teach nothing."""

import numpy as np

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix

_NEIGHBOURS = 5
_BATCH_ROWS = 512
# Classes that lie well apart condense to a few rows, from which no tree can grow.
_FEWEST_KEPT = 50


def smote(x: Matrix, y: Rows, weights: Matrix, seed: int) -> tuple[Matrix, Rows, Matrix]:
    """Fill each class up to the largest (Chawla et al. 2002). A new row has its class's weight."""
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(y)
    if counts.min() < 2:
        return x, y, weights
    sampler = SMOTE(k_neighbors=int(min(_NEIGHBOURS, counts.min() - 1)), random_state=seed)
    x, resampled_y = sampler.fit_resample(x, y)
    mean_weights = np.bincount(y, weights) / counts
    return x, resampled_y, np.r_[weights, mean_weights[resampled_y[len(y) :]]]


def condensed(x: Matrix, y: Rows, seed: int) -> Rows:
    """Choose rows among which every other row's nearest is of its own class (Hart 1968).

    imbalanced-learn refits its neighbours for each row that it keeps, which takes minutes.
    """
    from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

    order = np.random.default_rng(seed).permutation(len(y))
    prototypes = [row for level in np.unique(y) for row in order[y[order] == level][:_FEWEST_KEPT]]
    before = 0
    while before < len(prototypes):
        before = len(prototypes)
        rest = order[~np.isin(order, prototypes)]
        for start in range(0, len(rest), _BATCH_ROWS):
            batch = rest[start : start + _BATCH_ROWS]
            nearest, distance = pairwise_distances_argmin_min(x[batch], x[prototypes])
            guess = y[prototypes][nearest]
            among = pairwise_distances(x[batch])
            for place, row in enumerate(batch):
                if guess[place] != y[row]:
                    prototypes.append(row)
                    closer = among[place] < distance
                    guess[closer] = y[row]
                    distance[closer] = among[place, closer]
    return np.sort(prototypes)
