"""Self-train in rounds, each judged on real labels that chose nothing in it.

Every fold has a model of its own, which picks its own pseudo-labels and never meets the fold's
labels. Those models judge a round. Beside them, one more learns from all the labels.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.part import Matrix
from harken.models.executor import Executor
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.recipes.schema import Recipe
from harken.models.self_training.candidates import Candidates
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.validation.study import Study, Validation


@dataclass(frozen=True)
class Round:
    """One round's pseudo-labels and how it did. Round 0 has none: it is the supervised model."""

    pseudo_labels: list[PseudoLabels]
    """Each fold's, and last those of the model of all labels."""
    outputs: list[Matrix]
    """Each fold's raw output for its held-out examples."""
    macro_f1: float
    log_loss: float
    kept: bool
    seconds: float


@dataclass(frozen=True)
class Outcome:
    """All the rounds, and the model of the last one that was kept."""

    rounds: list[Round]
    kept: int
    stopped: str
    """Why there were no more rounds."""
    pipeline: Pipeline
    validation: Validation

    @property
    def pseudo_labels(self) -> PseudoLabels:
        """The pseudo-labels that the model learned from."""
        return self.rounds[self.kept].pseudo_labels[-1]


def self_train(
    study: Study,
    recipe: Recipe,
    candidates: Candidates,
    executor: Executor,
    *,
    earlier: Sequence[Round] = (),
    on_round: Callable[[list[Round]], None] = lambda _: None,
    from_teacher: PseudoLabels | None = None,
) -> Outcome:
    """Run rounds, after the `earlier` ones, and keep each only if it holds up.

    A round takes the best pseudo-labels `from_teacher`, or else the last kept models choose them.
    """
    settings = recipe.self_training.in_effect
    numbers = range(len(study.folds))
    labelled = [*map(study.fold_rows, numbers), study.training_rows()]

    def fit(pseudo_labels: list[PseudoLabels]) -> tuple[list[Pipeline], Callable[[], Pipeline]]:
        """Fit the folds' models. The model of all labels is fitted only if it is asked for."""
        extracts, rows = candidates.added_to(
            study.extracts, labelled, pseudo_labels, settings.weight
        )
        folds = [(recipe, fold_rows) for fold_rows in rows[:-1]]
        students = list(executor.map_folds(_fit_fold, (extracts, study.seed), folds))
        return students, lambda: executor.fit(recipe, extracts, rows[-1], study.seed)

    rounds = list(earlier)
    teachers: list[Pipeline] = []
    if rounds:
        students, fit_whole = fit(rounds[_last_kept(rounds)].pseudo_labels)
        teachers = [*students, fit_whole()]

    while True:
        stopped = _reason_to_stop(rounds, settings.rounds, settings.patience)
        if stopped:
            break
        start = time.monotonic()
        quotas = [settings.quotas(rows.y, len(rounds)) for rows in labelled]
        if not rounds:
            pseudo_labels = [PseudoLabels.none()] * len(labelled)
        elif from_teacher is None:
            pseudo_labels = candidates.choose(teachers, quotas, settings.threshold, executor)
        else:
            pseudo_labels = [PseudoLabels.joined([from_teacher], quota) for quota in quotas]
        if rounds and not len(pseudo_labels[-1]):
            stopped = "the pool has no eligible post that passes the threshold"
            break

        students, fit_whole = fit(pseudo_labels)
        outputs = [study.test(students[number], number, executor) for number in numbers]
        metrics = Validation.of(study, recipe, outputs).metrics
        kept = not rounds or holds_up(metrics.macro_f1, metrics.log_loss, rounds)
        if kept:
            teachers = [*students, fit_whole()]
        seconds = time.monotonic() - start
        rounds.append(
            Round(pseudo_labels, outputs, metrics.macro_f1, metrics.log_loss, kept, seconds)
        )
        on_round(rounds)

    last = _last_kept(rounds)
    validation = Validation.of(study, recipe, rounds[last].outputs)
    return Outcome(rounds, last, stopped, teachers[-1], validation)


def holds_up(macro_f1: float, log_loss: float, rounds: Sequence[Round]) -> bool:
    """Say whether a new round beats the last kept one's log loss, at no cost in macro-F1.

    On a few hundred labels macro-F1 is too noisy to rank rounds, so it is only a floor.
    """
    return log_loss < rounds[_last_kept(rounds)].log_loss and macro_f1 >= rounds[0].macro_f1


def _fit_fold(
    shared: tuple[Extracts, int], recipe: Recipe, rows: TrainingRows, executor: Executor
) -> Pipeline:
    extracts, seed = shared
    return executor.fit(recipe, extracts, rows, seed)


def _last_kept(rounds: Sequence[Round]) -> int:
    return max(number for number in range(len(rounds)) if rounds[number].kept)


def _reason_to_stop(rounds: Sequence[Round], most: int, patience: int) -> str:
    if len(rounds) > most:
        return "it ran all of its rounds"
    if rounds and len(rounds) - 1 - _last_kept(rounds) >= patience:
        return f"{patience} rounds in a row did not hold up"
    return ""
