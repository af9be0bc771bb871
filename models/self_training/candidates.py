"""An unlabelled pool, as blocks of extracted rows, and what is asked of each block."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from harken.featurize.blocks.extracts import Extracts, one_below_another
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.model import Model
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.self_training.pseudo_labels import PseudoLabels

Result = TypeVar("Result")


@dataclass(frozen=True)
class CandidateBatch:
    numbers: Matrix
    known: dict[str, Matrix]
    """What each of the recipe's blocks extracts."""

    @property
    def extracts(self) -> Extracts:
        return Extracts.of_rows(self.known)


class Candidates:
    """This one is held in memory and scanned in this process."""

    def __init__(self, blocks: Iterable[CandidateBatch]) -> None:
        self.blocks = blocks

    def scan(
        self, work: Callable[[CandidateBatch], Result], pipeline: Pipeline
    ) -> Iterator[Result]:
        """In no set order. `work` runs that pipeline, or some like it."""
        return map(work, self.blocks)

    def pick(
        self, teachers: Sequence[Pipeline], quotas: Sequence[Rows], threshold: float
    ) -> list[PseudoLabels]:
        """Each teacher's best candidates, from one pass."""
        work = partial(_pick, [each.predict_log_proba for each in teachers], quotas, threshold)
        return best(self.scan(work, teachers[0]), quotas)

    def pick_calibrated(self, teacher: Model, quotas: Rows, threshold: float) -> PseudoLabels:
        """Before calibration, a model may never put some level first."""
        work = partial(_pick, [partial(_calibrated, teacher)], [quotas], threshold)
        return best(self.scan(work, teacher.pipeline), [quotas])[0]

    def lessons(
        self,
        extracts: Extracts,
        real: Sequence[TrainingRows],
        picks: Sequence[PseudoLabels],
        weight: float,
    ) -> tuple[Extracts, list[TrainingRows]]:
        """The labelled rows with the picked ones below them, and each lesson with its own picks."""
        wanted = np.unique(np.concatenate([each.posts for each in picks]))
        found = [
            CandidateBatch(block.numbers[rows], {key: x[rows] for key, x in block.known.items()})
            for block in (self.blocks if len(wanted) else ())
            if len(rows := np.flatnonzero(np.isin(block.numbers, wanted, kind="sort")))
        ]
        if not found:
            return extracts, list(real)
        known = {
            key: one_below_another([extracts.known[key], *(block.known[key] for block in found)])
            for key in found[0].known
        }
        row_of = len(extracts.examples) + np.concatenate([b.numbers for b in found]).argsort()
        lessons = [
            lesson.with_pseudo_labels(row_of[wanted.searchsorted(own.posts)], own.y, weight)
            for lesson, own in zip(real, picks, strict=True)
        ]
        return replace(Extracts.of_rows(known), pretrained=extracts.pretrained), lessons


def best(found: Iterable[list[PseudoLabels]], quotas: Sequence[Rows]) -> list[PseudoLabels]:
    """Join the blocks' candidates. No more than about twice the quotas are held at once."""
    held = [[PseudoLabels.none()] for _ in quotas]
    for block in found:
        for own, picks, quota in zip(held, block, quotas, strict=True):
            own.append(picks)
            if sum(map(len, own)) > 2 * quota.sum():
                own[:] = [PseudoLabels.joined(own, quota)]
    return list(map(PseudoLabels.joined, held, quotas))


def _calibrated(model: Model, extracts: Extracts) -> Matrix:
    return np.log(model.probabilities(extracts).clip(np.finfo(float).tiny))


def _pick(
    teachers: Sequence[Callable[[Extracts], Matrix]],
    quotas: Sequence[Rows],
    threshold: float,
    block: CandidateBatch,
) -> list[PseudoLabels]:
    return [
        PseudoLabels.of(block.numbers, teacher(block.extracts), quota, threshold)
        for teacher, quota in zip(teachers, quotas, strict=True)
    ]
