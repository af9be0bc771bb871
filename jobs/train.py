"""`harken train`: cross-validate a recipe, fit it on all the labels, and save the model."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from harken.corpus import VERSION
from harken.corpus.errors import UsageError
from harken.corpus.reading.options import ReadOptions
from harken.featurize.examples import Examples, Rows
from harken.jobs.runtime.versions import XGBOOST
from harken.jobs.scoring.affect_choice import recorded_description
from harken.jobs.training.incumbent import beside_current
from harken.jobs.training.labelled import Account
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import Setup
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import metric_lines, over_folds
from harken.models.model import Model, mostly_english
from harken.models.pipeline import Pipeline
from harken.models.recipes.schema import Recipe
from harken.models.saving.card import Comparison, TrainingRecord
from harken.models.saving.folder import check_room, drop_unfinished, holds
from harken.models.saving.saved import SavedModel
from harken.models.validation.groups import Seen
from harken.models.validation.study import Validation

_LIBRARIES = f"lightgbm numpy scikit-learn spacy torch transformers {XGBOOST}"


@dataclass(frozen=True)
class TrainResult(Metrics, Account):
    out: str
    model: str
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
        return "\n".join(
            [
                f"{self.recipe}, on held-out {self.level}s {over_folds(self.folds)}:",
                "",
                *metric_lines(self),
                "",
                *([*self.current.lines(), ""] if self.current else []),
                *self.lines(),
                *self._next_step(),
            ]
        )

    def _next_step(self) -> list[str]:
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


def train(
    inputs: Sequence[str],
    out: str,
    recipe: str | None = None,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    workers: int = 1,
    unlabeled: list[str] | None = None,
) -> TrainResult:
    check_room(out)
    pool = SelfTrainingOptions(unlabeled)
    setup = Setup.of(inputs, [recipe] if recipe else [], reading, labels, fit, pool)
    if setup.pool:
        raise UsageError("To learn labels for posts from --unlabeled, use harken self-train.")
    with ExitStack() as ray:
        setup = setup.extracted(ray, workers, out)
        return finish(setup, setup.recipes[0], out)


def _write(saved: SavedModel, out: str, setup: Setup) -> str:
    """A nightly `score --model` may name this folder, so an unbeaten model in it stays there."""
    current, rival = setup.labelled.sources.current(saved.model.recipe.level), saved.record.rival
    unbeaten = current and current[1].model != saved.fingerprint and not (rival and rival.is_beaten)
    in_use = current and unbeaten and holds(out, current[1].model)
    saved.write(own := f"{out.rstrip('/')}/candidate" if in_use else out)
    drop_unfinished(out)
    return own


def _store_for(saved: SavedModel, setup: Setup) -> str | None:
    """Name the store that the model is meant for, if `score` would accept the two together."""
    sources = setup.labelled.sources
    current = sources.current(saved.model.recipe.level)
    for store in [current[0]] if current else sources.stores:
        features = recorded_description(store).fingerprint
        if saved.affect is None or saved.affect.fingerprint == features:
            return store.name
    return None


def finish(setup: Setup, recipe: Recipe, out: str, *notes: str) -> TrainResult:
    """Validate, fit and save. Ray must have been reached."""
    from harken.jobs.runtime.quick_train import shares_boosting
    from harken.jobs.training.fitting import validate
    from harken.jobs.training.ray_fitter import RayFitter

    study, fitter = setup.study, RayFitter(recipe, setup.study.seed, setup.means)
    if setup.means.workers > 1 and not (shares_boosting(recipe) or recipe.is_slow):
        notes += ("one worker fitted it: only transformers, and XGBoost on a cluster, use more",)
    if len(study.folds) == 1:  # A holdout is for models too slow to be fitted twice.
        pipeline = fitter.whole(study.extracts, lesson := study.fold_lesson(0))
        raw = fitter.raw(pipeline, study.extracts, study.folds.tested)
        validation = Validation.of(study, recipe, [raw])
    else:
        [validation] = validate(study, [recipe], setup.means)
        pipeline = fitter.whole(study.extracts, lesson := study.lesson())
    return save(setup, assemble(setup, pipeline, validation), validation, lesson.rows, out, *notes)


def assemble(setup: Setup, pipeline: Pipeline, validation: Validation) -> Model:
    pipeline.recipe = validation.recipe
    english = mostly_english(setup.study.examples)
    moments = setup.moments.model if setup.moments else None
    return Model(pipeline, setup.study.levels, validation.decision, english, moments)


def save(
    setup: Setup,
    model: Model,
    validation: Validation,
    rows: Rows,
    out: str,
    *notes: str,
    pseudo_labelled: Examples | None = None,
) -> TrainResult:
    """Write the model with its record. It learned from `rows`, and from any `pseudo_labelled`."""
    study, recipe = setup.study, model.recipe
    affect = setup.affect if "encoder" in recipe.reads else None
    comparison = beside_current(setup, validation.called)
    if recipe.choose_weights:
        weights = (f"{name} {member.weight}" for name, member in recipe.members.items())
        notes += (f"the held-out examples chose the weights: {', '.join(weights)}",)
    record = TrainingRecord(
        figures=validation.figures,
        folds=len(study.folds),
        groups=len(np.unique(study.folds.groups[rows])),
        seed=study.seed,
        min_recall=study.min_recall,
        libraries={"harken": VERSION} | {name: version(name) for name in _LIBRARIES.split()},
        notes=[*comparison.notes, *notes, *setup.notes],
        rival=comparison.rival,
        examples=len(rows),
    )
    learned = [study.examples[rows]]
    if pseudo_labelled:
        learned.append(pseudo_labelled)
    saved = SavedModel(
        model,
        affect.description if affect else None,
        affect.adapter if affect else None,
        record,
        Seen.of(*learned),
        setup.moments,
    )
    out = _write(saved, out, setup)
    return TrainResult(
        **vars(setup.labelled.account.noting(*record.notes)),
        **vars(record.figures),
        out=out,
        model=saved.fingerprint,
        recipe=recipe.name,
        level=recipe.level,
        levels=study.levels,
        folds=record.folds,
        current=comparison.rival,
        keep_current=comparison.keep_current,
        store=_store_for(saved, setup),
    )
