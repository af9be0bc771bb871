"""`harken compare`: run recipes on the same folds, and test their differences."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.stats import wilcoxon

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import ReadOptions
from harken.jobs.output.metrics_page import write_page
from harken.jobs.output.pages import check_page
from harken.jobs.training.labelled import Account
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import Setup
from harken.jobs.training.unlabelled import SAMPLE, Unlabelled
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import columns, metric_lines, over_folds, with_interval
from harken.models.recipes.schema import Recipe

_FOLDS = 10


@dataclass(frozen=True)
class Result(Metrics):
    name: str
    by_fold: list[float]


@dataclass(frozen=True)
class Test:
    """Wilcoxon's two-sided signed-rank test on the folds' macro-F1."""

    name: str
    against: str
    difference: float
    p_value: float


@dataclass(frozen=True)
class CompareResult(Account):
    levels: list[str]
    folds: int
    recipes: list[Result]
    ablations: list[Result]
    tests: list[Test]

    @property
    def tables(self) -> list[list[list[str]]]:
        results = [[each.name, with_interval(each)] for each in (*self.recipes, *self.ablations)]
        tests = [
            [t.name, t.against, f"{t.difference:+.3f}", f"{t.p_value:.3f}"] for t in self.tests
        ]
        return [
            [["Recipe", f"Macro-F1 {over_folds(self.folds)}"], *results],
            *([[["Recipe", "Against", "Difference", "Wilcoxon p"], *tests]] if tests else []),
        ]

    def __str__(self) -> str:
        parts = [[f"{each.name}:", "", *metric_lines(each)] for each in self.recipes]
        parts += [*map(columns, self.tables), self.lines()]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def compare(
    inputs: Sequence[str],
    names: Sequence[str],
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    ablate: bool = False,
    out: str | None = None,
    pool: SelfTrainingOptions | None = None,
    workers: int = 1,
) -> CompareResult:
    check_page(out)
    setup = Setup.of(inputs, names, reading, labels, fit, pool, _FOLDS)
    whole = {recipe.name: recipe for recipe in setup.recipes}
    if len(whole) < len(setup.recipes):
        raise UsageError("Two of the recipes have the same name. Rename one of their files.")
    ablations = {name: _ablations(recipe) if ablate else {} for name, recipe in whole.items()}
    recipes = whole | {name: recipe for own in ablations.values() for name, recipe in own.items()}
    pairs = [*combinations(whole, 2), *((a, b) for a, own in ablations.items() for b in own)]
    with ExitStack() as ray:
        sample = Unlabelled.read(setup, ray, SAMPLE)
        setup = replace(setup, recipes=list(recipes.values())).extracted(ray, workers)
        from harken.jobs.training.fitting import validate

        validations = dict(
            zip(recipes, validate(setup.study, setup.recipes, setup.means), strict=True)
        )
        if sample:
            setup = sample.sampled_into(replace(setup, recipes=list(whole.values())), ray)
            taught = {name: f"{name} self-trained" for name in whole}
            validations |= zip(
                taught.values(), validate(setup.study, setup.recipes, setup.means), strict=True
            )
            pairs += taught.items()
            whole |= {taught[name]: recipe for name, recipe in whole.items()}
    results = {
        name: Result(**vars(each.figures), name=name, by_fold=each.by_fold)
        for name, each in validations.items()
    }
    summary = CompareResult(
        **vars(setup.labelled.account.noting(*setup.notes, *_too_few(setup))),
        levels=setup.study.levels,
        folds=len(setup.study.folds),
        recipes=[results[name] for name in whole],
        ablations=[result for name, result in results.items() if name not in whole],
        tests=[_test(results[name], results[against]) for against, name in pairs],
    )
    if out:
        figures: dict[str, Metrics] = {name: results[name] for name in whole}
        write_page(out, "Recipes on the same folds", figures, summary.notes, summary.tables)
    return summary


def _ablations(recipe: Recipe) -> dict[str, Recipe]:
    less = {name: recipe.without(name) for name in recipe.removable}
    return {f"{recipe.name} without {name}": each for name, each in less.items() if each}


def _test(result: Result, against: Result) -> Test:
    gains = np.subtract(result.by_fold, against.by_fold)
    p_value = float(wilcoxon(gains).pvalue) if gains.any() else 1.0
    return Test(result.name, against.name, result.macro_f1 - against.macro_f1, p_value)


def _too_few(setup: Setup) -> list[str]:
    few = len(np.unique(setup.study.folds.parts)) < 6
    return ["with fewer than 6 folds, no Wilcoxon test can give a p under 0.05"] if few else []
