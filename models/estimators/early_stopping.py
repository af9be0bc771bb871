"""Choose the training rows that tell a network when to stop."""

import numpy as np
from numpy.typing import NDArray

from harken.featurize.examples import Rows

PSEUDO_LABELLED = -1
"""This is the group of rows whose levels no person gave."""
_SHARE = 0.15


def early_stopping_rows(y: Rows, groups: Rows, seed: int) -> NDArray[np.bool_]:
    """Mark whole groups that hold about 15% of each level's real labels.

    Every level keeps a real label to learn from, so with very few groups none may be marked.
    """
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[groups[order] != PSEUDO_LABELLED]
    sizes = np.zeros((groups.max() + 1, y.max() + 1), int)
    np.add.at(sizes, (groups[order], y[order]), 1)
    totals = sizes.sum(axis=0)
    quotas = np.ceil(_SHARE * totals)
    all_but_one = np.maximum(totals - 1, 0)
    # A group that far exceeds a quota is taken only for a level that would else have no rows.
    passes = [(quotas, np.minimum(2 * quotas, all_but_one)), (np.ones_like(quotas), all_but_one)]

    chosen: set[int] = set()
    held = np.zeros_like(totals)
    for wanted, most in passes:
        for level in np.argsort(totals, kind="stable"):
            for group in groups[order[y[order] == level]].tolist():
                if held[level] >= wanted[level]:
                    break
                if group not in chosen and (held + sizes[group] <= most).all():
                    chosen.add(group)
                    held += sizes[group]
    return np.isin(groups, list(chosen))
