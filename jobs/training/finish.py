"""The last steps of `train`, `tune` and `self-train`: fit the final model, and save it."""

import shlex
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np

from harken.corpus import VERSION
from harken.featurize.examples import Examples, Rows
from harken.jobs.output.account import Account
from harken.jobs.output.results import HIDDEN, INLINE
from harken.jobs.runtime.session import Session
from harken.jobs.runtime.versions import XGBOOST
from harken.jobs.scoring.affect_choice import recorded_description
from harken.jobs.training.incumbent import compare_with_incumbent
from harken.jobs.training.labelled import Dataset
from harken.models.executor import Executor
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import metric_lines, over_folds
from harken.models.model import Model, mostly_english
from harken.models.pipeline import Pipeline
from harken.models.recipes.schema import Recipe
from harken.models.saving.card import Comparison, TrainingRecord
from harken.models.saving.folder import drop_unfinished, holds
from harken.models.saving.saved import SavedModel
from harken.models.validation.groups import Seen
from harken.models.validation.study import Study, Validation, cross_validate

_LIBRARIES = ("lightgbm", "numpy", "scikit-learn", "spacy", "torch", "transformers", XGBOOST)


@dataclass(frozen=True)
class Fitted:
    """A final pipeline, what it learned from, and what held-out examples show of it."""

    pipeline: Pipeline
    validation: Validation
    rows: Rows
    pseudo_labelled: Examples | None = None


@dataclass(frozen=True)
class TrainResult:
    """A trained model, with its metrics."""

    account: Account = field(metadata=INLINE)
    metrics: Metrics = field(metadata=INLINE)
    saved: SavedModel = field(metadata=HIDDEN)
    out: str | None
    model: str
    """The model's fingerprint."""
    recipe: str
    level: str
    levels: list[str]
    folds: int
    current: Comparison | None
    keep_current: bool
    """Whether the store's model should stay, since the new one was not shown to be better."""
    store: str | None
    """A store among the inputs that can use the new model."""

    def __str__(self) -> str:
        title = f"{self.recipe}, on held-out {self.level}s {over_folds(self.folds)}:"
        lines = [title, "", *metric_lines(self.metrics), ""]
        if self.current:
            lines += [*self.current.lines(), ""]
        return "\n".join([*lines, *self.account.lines(), *self._next_step()])

    def _next_step(self) -> list[str]:
        if self.out is None:
            return []
        if self.keep_current:
            return [f"Saved in {self.out}. The store keeps its current model."]
        # `--model` takes these two words for something else than a folder.
        folder = f"./{self.out}" if self.out in ("starter", "none") else self.out
        option = shlex.join(["--model", folder])
        if self.store is None:
            return [f"Saved in {self.out}. To use it, add this to `harken score`:", f"  {option}"]
        return [
            f"Saved in {self.out}. The store uses it once you run:",
            f"  harken score --store {shlex.quote(self.store)} {option}",
        ]


def validate_and_fit(study: Study, recipe: Recipe, executor: Executor) -> Fitted:
    """Cross-validate the recipe, and fit it on all the labels.

    A holdout is for models too slow to be fitted twice, so then the validated model is kept.
    """
    is_holdout = len(study.folds) == 1
    rows = study.fold_rows(0) if is_holdout else study.training_rows()
    if is_holdout:
        pipeline = executor.fit(recipe, study.extracts, rows, study.seed)
        validation = Validation.of(study, recipe, [study.test(pipeline, 0, executor)])
    else:
        [validation] = cross_validate(study, [recipe], executor)
        pipeline = executor.fit(recipe, study.extracts, rows, study.seed)
    return Fitted(pipeline, validation, rows.rows)


def save(
    fitted: Fitted, dataset: Dataset, study: Study, session: Session, out: str | None
) -> TrainResult:
    """Make the model with its record, and write it to `out` if that is given."""
    recipe = fitted.validation.recipe
    advice = compare_with_incumbent(dataset, study, fitted.validation.called, session)
    if recipe.choose_weights:
        weights = ", ".join(f"{name} {member.weight}" for name, member in recipe.members.items())
        dataset.account.note_on_model(f"the held-out examples chose the weights: {weights}")

    saved = _assemble(fitted, dataset, study, advice.comparison)
    if out is not None:
        out = _write(saved, out, dataset)
    return TrainResult(
        account=dataset.account,
        metrics=fitted.validation.metrics,
        saved=saved,
        out=out,
        model=saved.fingerprint,
        recipe=recipe.name,
        level=recipe.level,
        levels=study.levels,
        folds=len(study.folds),
        current=advice.comparison,
        keep_current=advice.keep_current,
        store=_store_for(saved, dataset),
    )


def _assemble(
    fitted: Fitted, dataset: Dataset, study: Study, comparison: Comparison | None
) -> SavedModel:
    validation = fitted.validation
    fitted.pipeline.recipe = validation.recipe  # It has the members' weights that were chosen.
    moments = dataset.moments.model if dataset.moments else None
    english_only = mostly_english(study.examples)
    model = Model(fitted.pipeline, study.levels, validation.calibrator, english_only, moments)
    record = TrainingRecord(
        figures=validation.metrics,
        folds=len(study.folds),
        groups=len(np.unique(study.folds.groups[fitted.rows])),
        seed=study.seed,
        min_recall=study.min_recall,
        libraries={"harken": VERSION} | {name: version(name) for name in _LIBRARIES},
        notes=list(dataset.account.card_notes),
        rival=comparison,
        examples=len(fitted.rows),
    )
    learned_from = [study.examples[fitted.rows]]
    if fitted.pseudo_labelled:
        learned_from.append(fitted.pseudo_labelled)
    affect = dataset.affect if "encoder" in model.recipe.reads else None
    return SavedModel(
        model=model,
        affect=affect.description if affect else None,
        adapter=affect.adapter if affect else None,
        record=record,
        seen=Seen.of(*learned_from),
        moments=dataset.moments,
    )


def _write(saved: SavedModel, out: str, dataset: Dataset) -> str:
    """Write the model and give its folder, which is `out/candidate` if `out` has a better one.

    A nightly `score --model` may name `out`, so the store's model stays there until it is beaten.
    """
    folder = out
    if dataset.incumbent:
        _, current = dataset.incumbent
        is_beaten = saved.record.rival is not None and saved.record.rival.is_beaten
        if current.model != saved.fingerprint and not is_beaten and holds(out, current.model):
            folder = f"{out.rstrip('/')}/candidate"
    saved.write(folder)
    drop_unfinished(out)
    return folder


def _store_for(saved: SavedModel, dataset: Dataset) -> str | None:
    """Name the store that the model is meant for, if `score` would accept the two together."""
    for store in [dataset.incumbent[0]] if dataset.incumbent else dataset.stores:
        features = recorded_description(store).fingerprint
        if saved.affect is None or saved.affect.fingerprint == features:
            return store.name
    return None
