"""Fit scikit-learn's linear classifiers, and save each as a matrix and a vector."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import log_softmax

from harken.corpus.errors import UsageError
from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.estimators.base import Estimator, Positive, Sample


@dataclass(kw_only=True)
class _Linear(Estimator):
    def predict_log_proba(self, x: Matrix) -> Matrix:
        return log_softmax((x @ self.slopes_).astype(np.float64) + self.intercepts_, axis=1)

    def _set_coefficients(self, slopes: Matrix, intercepts: Matrix) -> None:
        if len(slopes) == 1:  # For two classes scikit-learn gives only the second's.
            slopes = np.vstack([0 * slopes, slopes])
            intercepts = np.r_[0, intercepts]
        self.slopes_ = np.ascontiguousarray(slopes.T, np.float32)
        self.intercepts_ = intercepts.astype(np.float32)

    def _solve(self, solver: Any, sample: Sample) -> None:
        from sklearn.exceptions import ConvergenceWarning

        # Whatever a solver reaches is measured on held-out rows.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solver.fit(sample.x, sample.y, sample_weight=sample.weights)
        self._set_coefficients(solver.coef_, solver.intercept_)


@dataclass(kw_only=True)
class Logistic(_Linear):
    """This estimator is multinomial logistic regression."""

    kind: Literal["logistic"] = "logistic"
    c: Positive = 1.0
    """This is the inverse of the strength of regularisation."""

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        from sklearn.linear_model import LogisticRegression

        self._solve(LogisticRegression(C=self.c, max_iter=300), sample)


@dataclass(kw_only=True)
class Svm(_Linear):
    """This estimator is a linear SVM. Its margins stand in for log-odds until calibration."""

    kind: Literal["svm"] = "svm"
    c: Positive = 1.0

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        from sklearn.svm import LinearSVC

        self._solve(LinearSVC(C=self.c, dual=False, random_state=seed), sample)


@dataclass(kw_only=True)
class Ordinal(_Linear):
    """This estimator is ridge regression on a level's place.

    Few labels teach one axis better than they teach many.
    """

    kind: Literal["ordinal"] = "ordinal"
    c: Positive = 1.0

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        from sklearn.linear_model import Ridge

        line = Ridge(alpha=1 / self.c).fit(sample.x, sample.y, sample_weight=sample.weights)
        places = np.arange(sample.classes)
        # Up to a term that all levels share, this is -(prediction - place)² / 2.
        self._set_coefficients(
            np.outer(places, line.coef_), places * line.intercept_ - places**2 / 2
        )


@dataclass(kw_only=True)
class NaiveBayes(_Linear):
    """This estimator is multinomial naive Bayes, which needs counts."""

    kind: Literal["naive-bayes"] = "naive-bayes"
    smoothing: Positive = 1.0

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        from sklearn.naive_bayes import MultinomialNB

        if sample.x.min() < 0:
            raise UsageError(
                "Naive Bayes needs counts, but a block gives values below zero. "
                'Give that block scale = "none", or leave it out.'
            )
        bayes = MultinomialNB(alpha=self.smoothing)
        bayes.fit(sample.x, sample.y, sample_weight=sample.weights)
        self._set_coefficients(bayes.feature_log_prob_, bayes.class_log_prior_)
