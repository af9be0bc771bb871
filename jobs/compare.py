"""`harken compare`: run recipes on the same folds, and test their differences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.stats import wilcoxon

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.jobs.output.account import Account
from harken.jobs.output.metrics_page import write_page
from harken.jobs.output.pages import check_page
from harken.jobs.output.results import INLINE
from harken.jobs.runtime.resources import Placement
from harken.jobs.runtime.session import Session
from harken.jobs.training.executors import choose_executor
from harken.jobs.training.extraction import extract_study
from harken.jobs.training.forecasters import read_timelines
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import load_labelled, make_folds
from harken.jobs.training.unlabelled import SAMPLE, extract_candidates, find_eligible
from harken.jobs.training.unlabelled_input import read_beside
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import columns, metric_lines, over_folds, with_interval
from harken.models.recipes.schema import Recipe
from harken.models.self_training.rounds import self_train
from harken.models.validation.study import Validation, cross_validate

_FOLDS = 10
_FEWEST_FOLDS_TO_TEST = 6


@dataclass(frozen=True)
class RecipeResult:
    """One recipe's metrics, and its macro-F1 in each fold."""

    metrics: Metrics = field(metadata=INLINE)
    name: str
    by_fold: list[float]


@dataclass(frozen=True)
class Difference:
    """Wilcoxon's two-sided signed-rank test on two recipes' macro-F1 by fold."""

    name: str
    against: str
    difference: float
    p_value: float


@dataclass(frozen=True)
class CompareResult:
    """Every recipe's metrics, and the tests between them."""

    account: Account = field(metadata=INLINE)
    levels: list[str]
    folds: int
    recipes: list[RecipeResult]
    ablations: list[RecipeResult]
    tests: list[Difference]

    @property
    def tables(self) -> list[list[list[str]]]:
        """The table of recipes and any table of tests, each with its header."""
        scores = [["Recipe", f"Macro-F1 {over_folds(self.folds)}"]]
        for result in (*self.recipes, *self.ablations):
            scores.append([result.name, with_interval(result.metrics)])
        tests = [["Recipe", "Against", "Difference", "Wilcoxon p"]]
        for test in self.tests:
            tests.append(
                [test.name, test.against, f"{test.difference:+.3f}", f"{test.p_value:.3f}"]
            )
        return [scores, tests] if self.tests else [scores]

    def __str__(self) -> str:
        parts = [[f"{result.name}:", "", *metric_lines(result.metrics)] for result in self.recipes]
        parts += [*map(columns, self.tables), self.account.lines()]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def compare(
    inputs: Inputs,
    names: Sequence[str],
    *,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    self_training: SelfTrainingOptions | None = None,
    ablate: bool = False,
    workers: int = 1,
    out: str | None = None,
    placement: Placement | None = None,
) -> CompareResult:
    """Cross-validate the recipes of these names, and write a page to `out` if that is given.

    With unlabelled posts, each recipe is also self-trained on a sample of those.
    """
    fit = fit or FitOptions()
    self_training = self_training or SelfTrainingOptions()
    check_page(out)
    with Session(placement) as session:
        recipes, dataset = load_labelled(
            inputs, names, reading=reading, labels=labels, fit=fit, self_training=self_training
        )
        study = make_folds(dataset, recipes, fit, count=_FOLDS)
        whole = {recipe.name: recipe for recipe in recipes}
        if len(whole) < len(recipes):
            raise UsageError("Two of the recipes have the same name. Rename one of their files.")
        pairs = list(combinations(whole, 2))
        ablated: dict[str, Recipe] = {}
        for recipe in recipes if ablate else ():
            smaller = _ablations(recipe)
            ablated |= smaller
            pairs += [(recipe.name, name) for name in smaller]

        timelines = read_timelines(dataset, recipes, self_training, session)
        sample = None
        if self_training.unlabeled and timelines is None:
            given = read_beside(dataset, self_training, session)
            sample = find_eligible(given, dataset, recipes, session, most=SAMPLE)
        executor = choose_executor(
            session,
            dataset,
            recipes,
            workers=workers,
            checkpoints=fit.checkpoints,
            out=None,
            has_much_to_do=True,
        )
        every = whole | ablated
        study = extract_study(study, dataset, list(every.values()), session, executor, timelines)
        validated = cross_validate(study, list(every.values()), executor)
        validations = dict(zip(every, validated, strict=True))

        if sample:
            dataset.account.notes.append(sample.note)
            dataset.account.note_on_model(
                "the same folds chose each self-trained recipe's round, which flatters it a little"
            )
            candidates = extract_candidates(sample, dataset, recipes, session, executor)
            for recipe in recipes:
                name = f"{recipe.name} self-trained"
                validations[name] = self_train(study, recipe, candidates, executor).validation
                pairs.append((recipe.name, name))

    if len(np.unique(study.folds.parts)) < _FEWEST_FOLDS_TO_TEST:
        dataset.account.note_on_model(
            f"with fewer than {_FEWEST_FOLDS_TO_TEST} folds, no Wilcoxon test can give a p "
            "under 0.05"
        )
    results = {name: _result(name, validation) for name, validation in validations.items()}
    result = CompareResult(
        account=dataset.account,
        levels=study.levels,
        folds=len(study.folds),
        recipes=[results[name] for name in results if name not in ablated],
        ablations=[results[name] for name in ablated],
        tests=[_difference(results[name], results[against]) for against, name in pairs],
    )
    if out:
        metrics = {recipe.name: recipe.metrics for recipe in result.recipes}
        write_page(out, "Recipes on the same folds", metrics, result.account.notes, result.tables)
    return result


def _ablations(recipe: Recipe) -> dict[str, Recipe]:
    """Leave out each of the recipe's blocks in turn."""
    smaller = {name: recipe.without(name) for name in recipe.removable}
    return {f"{recipe.name} without {name}": left for name, left in smaller.items() if left}


def _result(name: str, validation: Validation) -> RecipeResult:
    return RecipeResult(validation.metrics, name, validation.by_fold)


def _difference(result: RecipeResult, against: RecipeResult) -> Difference:
    gains = np.subtract(result.by_fold, against.by_fold)
    return Difference(
        name=result.name,
        against=against.name,
        difference=result.metrics.macro_f1 - against.metrics.macro_f1,
        p_value=float(wilcoxon(gains).pvalue) if gains.any() else 1.0,
    )
