"""Set recipes and labelled examples up for cross-validation. All that can be refused is, first."""

import hashlib
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Self

from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.corpus.reading.options import ReadOptions
from harken.corpus.training_sets.join_labels import LabelsAreByAuthorError
from harken.corpus.units import Unit
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.jobs.runtime.connection import connected
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.scoring.store_models import fits, load_model, moments_overlap
from harken.jobs.training.forecasters import Timelines
from harken.jobs.training.labelled import LabelledSet, Sources
from harken.jobs.training.means import Means
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.models.levels import order, parse_levels, refuse_others
from harken.models.model import with_moments
from harken.models.recipes.files import own_level, read_recipe, to_toml
from harken.models.recipes.schema import Recipe, all_views
from harken.models.saving.folder import UNFINISHED
from harken.models.saving.saved import SavedModel
from harken.models.validation.folds import Folds, check_classes
from harken.models.validation.study import Study

_LEAVE_ONE_OUT, _HOLDOUT = "loo", "holdout"
_DEFAULTS = {"post": "auto", "author": "author-auto"}


@dataclass(frozen=True)
class Setup:
    recipes: list[Recipe]
    labelled: LabelledSet
    study: Study
    notes: list[str]
    """Unlike those on the reading, they name no file, so a model's card can hold them."""
    fit: FitOptions
    pool: SelfTrainingOptions | None
    """What to self-train on."""
    timelines: Timelines | None
    """What forecasters learn from."""
    moments: SavedModel | None
    affect: AffectChoice | None = None
    means: Means = field(default_factory=Means)

    @classmethod
    def of(
        cls,
        inputs: Sequence[str],
        names: Sequence[str],
        reading: ReadOptions | None = None,
        labels: LabelOptions | None = None,
        fit: FitOptions | None = None,
        pool: SelfTrainingOptions | None = None,
        fold_count: int | None = None,
    ) -> Self:
        """This needs neither Ray nor the encoder.

        A recipe for posts is taken to the level of the other recipes, or of the labels.
        """
        fit, pool = fit or FitOptions(), pool or SelfTrainingOptions()
        changes = fit.settings() | pool.changes()
        levels = {own_level(name, changes) for name in names} - {"post"}
        if len(levels) > 1:
            raise UsageError("Recipes for authors and for timelines have no examples in common.")
        options = reading or ReadOptions(), labels or LabelOptions(), fit, pool, fold_count

        def at(level: Unit) -> list[Recipe]:
            return [read_recipe(name, changes, level) for name in names or [_DEFAULTS[level]]]

        if not (levels or fit.days or fit.moments):
            with suppress(LabelsAreByAuthorError):
                return cls._of(inputs, at("post"), *options)
        return cls._of(inputs, at(levels.pop() if levels else "author"), *options)

    @classmethod
    def _of(
        cls,
        inputs: Sequence[str],
        recipes: list[Recipe],
        reading: ReadOptions,
        labels: LabelOptions,
        fit: FitOptions,
        pool: SelfTrainingOptions,
        fold_count: int | None,
    ) -> Self:
        levels = parse_levels(fit.levels) if fit.levels is not None else []
        moments = _moments(fit.moments, recipes) if fit.moments else None
        for block in (block for recipe in recipes for block in recipe.all_blocks):
            block.check()
        transformers = {each.source: each for recipe in recipes for each in recipe.transformers}
        if not transformers and any(path.startswith("transformer.") for path in fit.settings()):
            raise UsageError(
                "--backbone and transformer.* are for a recipe with a transformer, such as "
                "finetune. The encoder of other recipes is chosen with --affect."
            )
        held = _HOLDOUT if any(recipe.folds == _HOLDOUT for recipe in recipes) else None
        plan = fit.folds or held or str(fold_count or recipes[0].folds)
        column = [] if plan.isdecimal() or plan in (_LEAVE_ONE_OUT, _HOLDOUT) else [plan]
        sources = Sources.of(inputs, reading, labels, recipes[0].level, *column)
        labelled = LabelledSet.read(sources, recipes[0], levels)
        current = sources.current(recipes[0].level)
        levels = levels or order(labelled.labels, current[1].levels if current else ())
        refuse_others(labelled.labels, levels, "--levels")
        y, (groups, notes) = labelled.y(levels), labelled.groups()
        for recipe in recipes:
            recipe.check_levels(len(levels))
        notes += check_classes(y, groups, levels)
        folds = _folds(plan, labelled, y, groups, fit.seed)
        folds.check(y, levels)
        if parted := folds.parted_groups:
            notes.append(
                f"{parted:,} groups lie in several of the given folds; none is learned from while "
                "a part of it is tested"
            )
        suited = [recipe.suited_to(labelled.examples) for recipe in recipes]
        notes += [note for _, own in suited for note in own]
        if transformers and len(folds) == 1:
            notes.append(
                "the holdout also chose each transformer's epoch, which flatters it a little"
            )
        taught = {source: each.pretrained() for source, each in transformers.items()}
        study = Study(
            Extracts(labelled.examples, pretrained=taught),
            levels,
            y,
            folds,
            fit.seed,
            fit.min_recall,
        )
        notes += moments_overlap(moments, labelled.examples)
        recipes, timelines = [recipe for recipe, _ in suited], None
        if pool.unlabeled and recipes[0].level != "post":
            timelines, account = Timelines.read(labelled, recipes, pool)
            labelled = replace(labelled, account=account)
        to_self_train = pool if pool.unlabeled and not timelines else None
        return cls(recipes, labelled, study, notes, fit, to_self_train, timelines, moments)

    def fingerprint(self, recipe: Recipe, *others: object) -> str:
        """Equal for the same recipe on the same examples and folds, so that a run can resume."""
        study, affect = self.study, self.affect and self.affect.description.fingerprint
        posts = study.examples.posts.select(
            ["digest", "created_at", "metadata", "replies", "label", "timeline"]
        )
        facts = [to_toml(recipe), affect, study.levels, study.seed, study.min_recall, *others]
        facts += [study.y.tolist(), study.folds.fold.tolist(), posts.to_pylist()]
        taught = (each for own in study.extracts.pretrained.values() for each in own.values())
        facts += [self.moments and self.moments.fingerprint]
        facts += [zlib.crc32(bytes(each)) for each in taught]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]

    def extracted(self, ray: ExitStack, workers: int = 1, out: str | None = None) -> Self:
        """With Ray reached, and all that the recipes' blocks extract. `out` gets checkpoints."""
        labelled, affect = self.labelled, None
        ray.enter_context(connected())
        from harken.jobs.runtime.ray_train import cores_each
        from harken.jobs.training.fitting import extract

        # Too many workers are refused before the work, and not after it.
        if self.recipes[0].parallel:
            cores_each(workers)
        if self.recipes[0].is_slow:
            from harken.jobs.runtime.torch_train import scaling

            scaling(workers)
        kept = self.fit.checkpoints or f"{out or ray.enter_context(scratch())}/{UNFINISHED}"
        reads = {each for recipe in self.recipes for each in recipe.reads}
        # A store's model will be tried on these examples too.
        current = labelled.sources.current(self.recipes[0].level)
        if "encoder" in reads.union(current[1].reads if current else ()):
            affect = labelled.sources.affect(self.fit.affect)
            labelled = labelled.encoded(affect, ray)
        examples, taught = labelled.examples, self.study.extracts.pretrained
        if self.moments and affect:
            if not fits(self.moments, affect):
                raise UsageError("--moments was trained with another affect model than this run's.")
            examples = with_moments(examples, self.moments.model)
        if self.timelines and affect:
            keep = labelled.sources.options.store
            forecasters, encoded = self.timelines.teach(self.recipes, keep, affect, ray, kept)
            taught = taught | forecasters
            account = replace(labelled.account, encoded=labelled.account.encoded + encoded)
            labelled = replace(labelled, account=account)
        extracts = replace(extract(examples, all_views(self.recipes)), pretrained=taught)
        study = replace(self.study, extracts=extracts)
        means = Means(workers=workers, checkpoints=kept)
        return replace(self, labelled=labelled, study=study, affect=affect, means=means)


def _moments(location: str, recipes: list[Recipe]) -> SavedModel:
    if not any(block.shape == "sequence" for recipe in recipes for block in recipe.all_blocks):
        raise UsageError("--moments is for a recipe with a sequence block, such as author-bigru.")
    if (saved := load_model(location)).model.recipe.level != "timeline":
        raise UsageError(f"--moments takes a model of timelines, and {location} is none.")
    return saved


def _folds(plan: str, labelled: LabelledSet, y: Rows, groups: Rows, seed: int) -> Folds:
    if plan == _LEAVE_ONE_OUT:
        return Folds.given(groups.tolist(), groups)
    if plan == _HOLDOUT:
        return Folds.holdout(y, groups, seed)
    if plan.isdecimal():
        if int(plan) < 2:
            raise UsageError("--folds takes a number from 2, a column's name, loo or holdout.")
        return Folds.stratified(y, groups, int(plan), seed)
    values = labelled.column(plan, "--folds")
    if empty := values.count(None):
        raise UsageError(f"{empty:,} labelled examples have nothing in the column {plan}.")
    return Folds.given(list(map(str, values)), groups)
