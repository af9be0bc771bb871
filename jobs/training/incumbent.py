"""Compare a new model with the one that a store uses, on rows that neither learned from."""

from dataclasses import dataclass

import numpy as np

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.predict import executor_for_predicting
from harken.jobs.scoring.store_models import fits, load_chosen
from harken.jobs.training.labelled import Dataset
from harken.models.executor import Executor
from harken.models.metrics.classification import macro_f1, resampled
from harken.models.model import Model, Prediction, with_moments
from harken.models.pipeline import Pipeline
from harken.models.saving.card import Comparison
from harken.models.validation.study import Study

_FEWEST_EXAMPLES = 10


@dataclass(frozen=True)
class Advice:
    """How the two models compare, if they can be compared."""

    comparison: Comparison | None = None
    keep_current: bool = False
    """Whether the user is advised to keep the store's model."""


def compare_with_incumbent(
    dataset: Dataset, study: Study, called: Rows, session: Session
) -> Advice:
    """Compare the store's model with `called`, the new model's calls for the tested examples."""
    if dataset.incumbent is None:
        return Advice()
    note = dataset.account.note_on_model
    saved = load_chosen(*dataset.incumbent)
    model = saved.model
    if not set(study.levels) <= set(model.levels):
        note("the store's model has other levels, so the two cannot be compared")
        return Advice()
    if saved.affect and not fits(saved, dataset.affect):
        note("the store's model reads other features, so the two cannot be compared")
        return Advice()

    is_unseen = ~saved.has_seen(study.examples[study.folds.tested])
    rows = study.folds.tested[is_unseen]
    if len(rows) < _FEWEST_EXAMPLES:
        note(
            "the store's model has learned from nearly all of these posts or their authors, so "
            "the two cannot be compared; keep it until there are labels that it has not seen"
        )
        return Advice(keep_current=True)

    # All is put in the store's model's terms, since the labels may lack one of its levels.
    places = np.array([model.levels.index(level) for level in study.levels])
    y = places[study.y[rows]]
    new = places[called[is_unseen]]
    extracts = Extracts(with_moments(study.examples[rows], model.moments))
    executor = executor_for_predicting(session, model.recipe, len(rows))
    old = predict_all(model, extracts, executor).called

    samples = resampled(y, [new, old], study.folds.groups[rows])
    low, high = np.quantile(samples[:, 0] - samples[:, 1], [0.025, 0.975])
    comparison = Comparison(
        model=saved.fingerprint,
        recipe=model.recipe.name,
        examples=len(rows),
        macro_f1=macro_f1(y, old),
        new_macro_f1=macro_f1(y, new),
        gain_interval=(float(low), float(high)),
        top_recall=_recall(y, old, places[-1]),
        new_top_recall=_recall(y, new, places[-1]),
    )
    return Advice(comparison, keep_current=not comparison.is_beaten)


def predict_all(model: Model, extracts: Extracts, executor: Executor) -> Prediction:
    """Predict every example, with the slow part of that on the executor."""
    rows = np.arange(len(extracts.examples))
    logs = executor.predict(Pipeline.predict_log_proba, model.pipeline, extracts, rows)
    return model.predict(extracts, logs)


def _recall(y: Rows, called: Rows, level: int) -> float | None:
    return float((called[y == level] == level).mean()) if level in y else None
