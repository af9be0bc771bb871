"""Load the recipes and the labelled examples, and split those into folds.

Neither step needs Ray or the encoder, so that a wrong call is refused before any slow work.
"""

from collections.abc import Sequence
from dataclasses import replace

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.corpus.units import Unit
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.jobs.scoring.store_models import load_model, moments_overlap
from harken.jobs.training.labelled import Dataset, read_dataset
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.models.levels import order, parse_levels, refuse_others
from harken.models.recipes.files import own_level, read_recipe
from harken.models.recipes.schema import Recipe
from harken.models.saving.saved import SavedModel
from harken.models.validation.folds import Folds, check_classes
from harken.models.validation.study import Study

_LEAVE_ONE_OUT = "loo"
_HOLDOUT = "holdout"
_DEFAULT_RECIPES = {"post": "auto", "author": "author-auto"}


def load_labelled(
    inputs: Inputs,
    names: Sequence[str],
    *,
    reading: ReadOptions | None,
    labels: LabelOptions | None,
    fit: FitOptions,
    self_training: SelfTrainingOptions | None = None,
) -> tuple[list[Recipe], Dataset]:
    """Check the options, then load the recipes of these names and the labelled examples.

    A recipe for posts is taken to the unit of the other recipes, or of the labels. Blocks whose
    input the examples lack are left out.
    """
    changes = fit.settings() | (self_training.settings() if self_training else {})
    units = {own_level(name, changes) for name in names} - {"post"}
    if len(units) > 1:
        raise UsageError("Recipes for authors and for timelines have no examples in common.")
    unit: Unit | None = None
    if units or fit.days or fit.moments:
        unit = units.pop() if units else "author"

    def recipes_for(unit: Unit) -> list[Recipe]:
        recipes = [read_recipe(name, changes, unit) for name in names or [_DEFAULT_RECIPES[unit]]]
        _check_recipes(recipes, fit)
        return recipes

    recipes = recipes_for(unit or "post")
    moments = _load_moments(fit.moments, recipes) if fit.moments else None
    dataset = read_dataset(
        inputs,
        unit=unit,
        reading=reading or ReadOptions(),
        options=labels or LabelOptions(),
        levels=_given_levels(fit),
        columns=[fit.folds] if fit.folds and _names_a_column(fit.folds) else [],
    )
    if dataset.unit != recipes[0].level:
        recipes = recipes_for(dataset.unit)

    suited = []
    for recipe in recipes:
        recipe, notes = recipe.suited_to(dataset.examples)
        dataset.account.note_on_model(*notes)
        suited.append(recipe)
    dataset.account.note_on_model(*moments_overlap(moments, dataset.examples))
    return suited, replace(dataset, affect_name=fit.affect, moments=moments)


def make_folds(
    dataset: Dataset, recipes: Sequence[Recipe], fit: FitOptions, count: int | None = None
) -> Study:
    """Order the levels, split the examples into folds, and load the transformers' backbones.

    `count` takes the place of the recipe's number of folds, but not of the user's.
    """
    usual = dataset.incumbent[1].levels if dataset.incumbent else ()
    levels = _given_levels(fit) or order(dataset.labels, usual)
    refuse_others(dataset.labels, levels, "--levels")
    for recipe in recipes:
        recipe.check_levels(len(levels))
    y = dataset.y(levels)
    groups, notes = dataset.groups()
    notes += check_classes(y, groups, levels)

    has_holdout = any(recipe.folds == _HOLDOUT for recipe in recipes)
    default = _HOLDOUT if has_holdout else str(count or recipes[0].folds)
    folds = _split(fit.folds or default, dataset, y, groups, fit.seed)
    folds.check(y, levels)
    if folds.parted_groups:
        notes.append(
            f"{folds.parted_groups:,} groups lie in several of the given folds; none is learned "
            "from while a part of it is tested"
        )

    transformers = {part.source: part for recipe in recipes for part in recipe.transformers}
    if transformers and len(folds) == 1:
        notes.append("the holdout also chose each transformer's epoch, which flatters it a little")
    backbones = {source: part.pretrained() for source, part in transformers.items()}
    dataset.account.note_on_model(*notes)
    extracts = Extracts(dataset.examples, pretrained=backbones)
    return Study(extracts, levels, y, folds, seed=fit.seed, min_recall=fit.min_recall)


def _given_levels(fit: FitOptions) -> list[str]:
    return [] if fit.levels is None else parse_levels(fit.levels)


def _check_recipes(recipes: list[Recipe], fit: FitOptions) -> None:
    for recipe in recipes:
        for block in recipe.all_blocks:
            block.check()
    changes_a_transformer = any(path.startswith("transformer.") for path in fit.settings())
    if changes_a_transformer and not any(recipe.is_slow for recipe in recipes):
        raise UsageError(
            "--backbone and transformer.* are for a recipe with a transformer, such as "
            "finetune. The encoder of other recipes is chosen with --affect."
        )


def _load_moments(location: str, recipes: list[Recipe]) -> SavedModel:
    if not any(block.shape == "sequence" for recipe in recipes for block in recipe.all_blocks):
        raise UsageError("--moments is for a recipe with a sequence block, such as author-bigru.")
    saved = load_model(location)
    if saved.model.recipe.level != "timeline":
        raise UsageError(f"--moments takes a model of timelines, and {location} is none.")
    return saved


def _names_a_column(plan: str) -> bool:
    return not (plan.isdecimal() or plan in (_LEAVE_ONE_OUT, _HOLDOUT))


def _split(plan: str, dataset: Dataset, y: Rows, groups: Rows, seed: int) -> Folds:
    if plan == _LEAVE_ONE_OUT:
        return Folds.given(groups.tolist(), groups)
    if plan == _HOLDOUT:
        return Folds.holdout(y, groups, seed)
    if plan.isdecimal():
        if int(plan) < 2:
            raise UsageError("--folds takes a number from 2, a column's name, loo or holdout.")
        return Folds.stratified(y, groups, int(plan), seed)

    values = dataset.column(plan, "--folds")
    empty = values.count(None)
    if empty:
        raise UsageError(f"{empty:,} labelled examples have nothing in the column {plan}.")
    return Folds.given(list(map(str, values)), groups)
