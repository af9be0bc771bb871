"""Rounds of self-training, each judged on real labels that chose nothing in it.

Every fold has a model of its own, which picks its own pseudo-labels and never meets the fold's
labels. Those models judge a round. Beside them, one more learns from all the labels.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harken.featurize.part import Matrix
from harken.models.executor import Fitter
from harken.models.pipeline import Pipeline
from harken.models.self_training.candidates import Candidates
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.validation.study import Study, Validation


@dataclass(frozen=True)
class Round:
    """Round 0 has no picks: it is the supervised model."""

    picks: list[PseudoLabels]
    """Each fold's, and last those of the model of all labels."""
    folds: list[Matrix]
    """Each fold's raw predictions."""
    macro_f1: float
    log_loss: float
    kept: bool
    seconds: float


@dataclass(frozen=True)
class Outcome:
    rounds: list[Round]
    kept: int
    stopped: str
    pipeline: Pipeline
    validation: Validation


def self_train(
    study: Study,
    pool: Candidates,
    fitter: Fitter,
    earlier: Sequence[Round] = (),
    on_round: Callable[[list[Round]], None] = lambda _: None,
    taught: PseudoLabels | None = None,
) -> Outcome:
    """Go on from the `earlier` rounds.

    Each takes the best of the `taught` picks, or else is taught by the last one that was kept.
    """
    recipe, rounds = fitter.recipe, list(earlier)
    settings = recipe.self_training.in_effect
    splits = [study.folds.split(number) for number in range(len(study.folds))]
    real = [*map(study.fold_lesson, range(len(splits))), study.lesson()]
    teachers: list[Pipeline] = []
    if rounds:
        picks = rounds[_last_kept(rounds)].picks
        extracts, lessons = pool.lessons(study.extracts, real, picks, settings.weight)
        teachers = [*fitter.folds(extracts, lessons[:-1]), fitter.whole(extracts, lessons[-1])]
    while not (stopped := _reason_to_stop(rounds, settings.rounds, settings.patience)):
        start, picks = time.monotonic(), [PseudoLabels.none()] * len(real)
        if rounds:
            quotas = [settings.quotas(lesson.y, len(rounds)) for lesson in real]
            if taught is None:
                picks = pool.pick(teachers, quotas, settings.threshold)
            else:
                picks = [PseudoLabels.joined([taught], own) for own in quotas]
            if not len(picks[-1]):
                stopped = "the pool has no eligible post that passes the threshold"
                break
        extracts, lessons = pool.lessons(study.extracts, real, picks, settings.weight)
        pupils = fitter.folds(extracts, lessons[:-1])
        folds = [
            fitter.raw(pupil, study.extracts, tested)
            for pupil, (_, tested) in zip(pupils, splits, strict=True)
        ]
        figures = Validation.of(study, recipe, folds).figures
        new = Round(picks, folds, figures.macro_f1, figures.log_loss, True, 0)
        if kept := not rounds or holds_up(new, rounds):
            teachers = [*pupils, fitter.whole(extracts, lessons[-1])]
        rounds.append(replace(new, kept=kept, seconds=time.monotonic() - start))
        on_round(rounds)
    last = _last_kept(rounds)
    validation = Validation.of(study, recipe, rounds[last].folds)
    return Outcome(rounds, last, stopped, teachers[-1], validation)


def holds_up(new: Round, rounds: Sequence[Round]) -> bool:
    """On a few hundred labels macro-F1 is too noisy to rank rounds, so it is only a floor."""
    return new.log_loss < rounds[_last_kept(rounds)].log_loss and new.macro_f1 >= rounds[0].macro_f1


def _last_kept(rounds: Sequence[Round]) -> int:
    return max(number for number, each in enumerate(rounds) if each.kept)


def _reason_to_stop(rounds: Sequence[Round], most: int, patience: int) -> str:
    if len(rounds) > most:
        return "it ran all of its rounds"
    if rounds and len(rounds) - 1 - _last_kept(rounds) >= patience:
        return f"{patience} rounds in a row did not hold up"
    return ""
