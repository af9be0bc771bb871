"""Fit scikit-learn's random forest or extra trees, and save them as arrays of nodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.estimators.base import Count, Estimator, Sample

_BATCH_ROWS = 256


@dataclass(kw_only=True)
class Forest(Estimator):
    """A forest averages the votes of randomised trees. It predicts with NumPy alone."""

    kind: Literal["forest"] = "forest"
    extra: bool = False
    """This chooses extremely randomised trees."""
    trees: Count = 100
    leaf: Count = 1
    """A leaf has at least this many rows."""

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

        kind = ExtraTreesClassifier if self.extra else RandomForestClassifier
        forest = kind(n_estimators=self.trees, min_samples_leaf=self.leaf, random_state=seed)
        forest.fit(sample.x, sample.y, sample_weight=sample.weights)
        trees = [estimator.tree_ for estimator in forest]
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
        shares = []
        for start in range(0, x.shape[0], _BATCH_ROWS):
            batch = x[start : start + _BATCH_ROWS][:, used]
            dense = batch.toarray() if sparse.issparse(batch) else batch
            shares.append(self._shares(dense, places))
        # That no tree votes for a level does not make it impossible.
        smoothed = np.concatenate(shares) + 0.5 / self.trees
        return np.log(smoothed / smoothed.sum(axis=1, keepdims=True))

    def _shares(self, x: Matrix, places: Matrix) -> Matrix:
        """Walk each row down every tree, and average the levels' shares in its leaves."""
        nodes = np.tile(self.roots_, (len(x), 1))
        while True:
            above = np.take_along_axis(x, places[nodes], axis=1) > self.thresholds_[nodes]
            children = self.children_[nodes, above.astype(int)]
            if np.array_equal(children, nodes):
                return self.shares_[nodes].mean(axis=1, dtype=float)
            nodes = children
