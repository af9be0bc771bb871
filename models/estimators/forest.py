"""scikit-learn's random forest and extra trees, saved as arrays of nodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.estimators.base import Count, Estimator, Sample

_ROWS = 256


@dataclass(kw_only=True)
class Forest(Estimator):
    kind: Literal["forest"] = "forest"
    extra: bool = False
    """Extremely randomised trees."""
    trees: Count = 100
    leaf: Count = 1
    """The fewest rows in one."""

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

        kind = ExtraTreesClassifier if self.extra else RandomForestClassifier
        forest = kind(self.trees, min_samples_leaf=self.leaf, random_state=seed)
        trees = [each.tree_ for each in forest.fit(sample.x, sample.y, sample.weights)]
        sizes = [tree.node_count for tree in trees]
        self.roots_ = np.cumsum(sizes) - sizes
        children = np.hstack([(tree.children_left, tree.children_right) for tree in trees])
        # A leaf leads to itself.
        below = np.where(children < 0, np.arange(sum(sizes)), children + self.roots_.repeat(sizes))
        self.children_ = below.T.astype(np.int32)
        self.columns_ = np.hstack([tree.feature.clip(0) for tree in trees]).astype(np.int32)
        self.thresholds_ = np.hstack([tree.threshold for tree in trees])
        self.shares_ = np.vstack([tree.value[:, 0] for tree in trees]).astype(np.float32)

    def predict_log_proba(self, x: Matrix) -> Matrix:
        used, places = np.unique(self.columns_, return_inverse=True)
        parts = (x[start : start + _ROWS][:, used] for start in range(0, x.shape[0], _ROWS))
        shares = [self._shares(p.toarray() if sparse.issparse(p) else p, places) for p in parts]
        # That no tree votes for a level does not make it impossible.
        smoothed = np.concatenate(shares) + 0.5 / self.trees
        return np.log(smoothed / smoothed.sum(axis=1, keepdims=True))

    def _shares(self, x: Matrix, places: Matrix) -> Matrix:
        nodes, before = np.tile(self.roots_, (len(x), 1)), None
        while not np.array_equal(nodes, before):  # type: ignore[arg-type]
            above = np.take_along_axis(x, places[nodes], axis=1) > self.thresholds_[nodes]
            before, nodes = nodes, self.children_[nodes, above.astype(int)]
        return self.shares_[nodes].mean(axis=1, dtype=float)
