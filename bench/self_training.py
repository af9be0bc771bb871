"""What self-training adds to test macro-F1, as the mean over seeds.

The rounds are those of `harken self-train`. Each run fits in one Ray task, on rows extracted once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer

from bench.common import table
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.jobs.runtime.connection import connected
from harken.jobs.runtime.session import Session
from harken.jobs.training.extraction import extract_study
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import load_labelled, make_folds
from harken.jobs.training.unlabelled import extract_candidates, find_eligible
from harken.jobs.training.unlabelled_input import read_beside
from harken.models.executor import Executor
from harken.models.metrics.classification import macro_f1
from harken.models.recipes.schema import Recipe
from harken.models.self_training.candidates import CandidateBatch, Candidates
from harken.models.self_training.rounds import self_train
from harken.models.validation.folds import Folds
from harken.models.validation.study import Study, Validation


@dataclass(frozen=True)
class Case:
    """Labels are drawn from the rows of `study` that are not `tested`. The rest are the pool."""

    study: Study
    tested: Rows
    other_pool: Candidates | None = None


def run(case: Case, job: tuple[Recipe, int, int]) -> tuple[float, float, bool]:
    (recipe, count, seed), whole = job, case.study
    groups, known = whole.folds.groups, {v.extraction: whole.extracts[v] for v in job[0].views}
    free = np.flatnonzero(~np.isin(groups, groups[case.tested]))
    rng = np.random.default_rng(seed)
    while True:  # As `train` demands, each level needs three groups.
        own = np.sort(rng.choice(free, count, replace=False))
        if all(len(set(groups[own][whole.y[own] == k])) > 2 for k in range(len(whole.levels))):
            break
    rest = free[~np.isin(groups[free], groups[own])]
    pool = case.other_pool or Candidates(
        [CandidateBatch(rest, {key: x[rest] for key, x in known.items()})]
    )
    extracts = Extracts(whole.examples[own], {key: x[own] for key, x in known.items()})
    folds = Folds.stratified(whole.y[own], groups[own], recipe.folds, seed)
    study = Study(extracts, whole.levels, whole.y[own], folds, seed)
    outcome = self_train(study, recipe, pool, Executor())
    plain = (
        Executor().fit(recipe, extracts, study.training_rows(), seed),
        Validation.of(study, recipe, outcome.rounds[0].outputs),
    )
    scores = []
    for pipeline, validation in (plain, (outcome.pipeline, outcome.validation)):
        logs = pipeline.predict_log_proba(whole.extracts, case.tested)
        called = validation.calibrator.call(validation.calibrator.probabilities(logs))
        scores.append(macro_f1(whole.y[case.tested], called))
    return scores[0], scores[1], outcome.kept > 0


def case_of(
    name: str, data: Path, cache: Path, recipe: str, session: Session
) -> tuple[Case, Recipe]:
    kept = LabelOptions(store=str(cache))
    if name == "cssrs":
        inputs, fit = [data / "cssrs/posts.parquet"], FitOptions(folds="fold")
    else:
        inputs, fit = [data / f"ltedi/{split}.parquet" for split in ("train", "test")], FitOptions()
    recipes, dataset = load_labelled(
        list(map(str, inputs)), [recipe], reading=None, labels=kept, fit=fit
    )
    study = extract_study(
        make_folds(dataset, recipes, fit), dataset, recipes, session, session.ray()
    )
    is_test = np.array([own.startswith("test") for own in study.examples.last("id")])
    case = Case(study, np.flatnonzero(study.folds.fold >= 3 if name == "cssrs" else is_test))
    if name == "off-topic":
        reddit = SelfTrainingOptions([str(data / "reddit/posts.parquet")])
        eligible = find_eligible(read_beside(dataset, reddit, session), dataset, recipes, session)
        candidates = extract_candidates(eligible, dataset, recipes, session, session.ray())
        case = replace(case, other_pool=candidates)
    return case, recipes[0]


def rows(
    data: Path, cache: Path, sets: list[str], recipes: list[str], labels: list[int], seeds: int
) -> Iterator[list[object]]:
    for name in sets:
        for own in recipes:
            with Session() as session:
                case, recipe = case_of(name, data, cache, own, session)
                jobs = [(recipe, count, seed) for count in labels for seed in range(seeds)]
                results = np.array(list(session.ray().map(run, case, jobs))).reshape(
                    len(labels), seeds, 3
                )
            for count, (before, after, kept) in zip(
                labels, results.transpose(0, 2, 1), strict=True
            ):
                gains = after - before
                gain = f"{gains.mean():+.3f} ({gains.min():+.3f} to {gains.max():+.3f})"
                yield [
                    name,
                    f"`{own}`",
                    count,
                    f"{before.mean():.3f}",
                    gain,
                    f"{kept.sum():.0f} of {seeds}",
                ]


def main(
    data: Path,
    cache: Path,
    pool: list[str] = ["ltedi", "cssrs", "off-topic"],  # noqa: B006
    recipe: list[str] = ["triage-nb", "auto"],  # noqa: B006
    labels: list[int] = [100, 300],  # noqa: B006
    seeds: int = 5,
) -> None:
    """CACHE is a store that keeps the features."""
    header = [
        "Unlabelled",
        "Recipe",
        "Labels",
        "Supervised",
        "Gain (least to most)",
        "Runs with a kept round",
    ]
    with connected():
        table(header, rows(data.resolve(), cache.resolve(), pool, recipe, labels, seeds))


if __name__ == "__main__":
    typer.run(main)
