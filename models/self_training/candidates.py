"""The unlabelled posts that may get a pseudo-label, as batches of extracted rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from harken.featurize.blocks.extracts import Extracts, one_below_another
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.executor import Executor
from harken.models.model import Model
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.self_training.pseudo_labels import PseudoLabels


@dataclass(frozen=True)
class CandidateBatch:
    """Some unlabelled posts, each under the number that stands for its text."""

    numbers: Matrix
    extracted: dict[str, Matrix]
    """What each of the recipe's blocks extracts."""

    @property
    def extracts(self) -> Extracts:
        """The rows as a pipeline takes them."""
        return Extracts.of_rows(self.extracted)

    def __getitem__(self, rows: Rows) -> "CandidateBatch":
        extracted = {key: x[rows] for key, x in self.extracted.items()}
        return CandidateBatch(self.numbers[rows], extracted)


class Batches(Protocol):
    """Batches that can be read again and again, from a list or from a file."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[CandidateBatch]: ...


@dataclass(frozen=True)
class Candidates:
    """All the unlabelled posts that a model may learn from."""

    batches: Batches

    def choose(
        self,
        teachers: Sequence[Pipeline],
        quotas: Sequence[Rows],
        threshold: float,
        executor: Executor,
    ) -> list[PseudoLabels]:
        """Choose each teacher's most confident posts, in one pass."""
        predictors = [teacher.predict_log_proba for teacher in teachers]
        work = partial(_choose, predictors, quotas, threshold)
        return self.best(work, teachers[0], quotas, executor)

    def choose_calibrated(
        self, teacher: Model, quota: Rows, threshold: float, executor: Executor
    ) -> PseudoLabels:
        """Choose by calibrated probabilities. Without them, some level may never come first."""
        work = partial(_choose, [partial(_calibrated_logs, teacher)], [quota], threshold)
        [chosen] = self.best(work, teacher.pipeline, [quota], executor)
        return chosen

    def best(
        self,
        work: Callable[[CandidateBatch], list[PseudoLabels]],
        pipeline: Pipeline,
        quotas: Sequence[Rows],
        executor: Executor,
    ) -> list[PseudoLabels]:
        """Fill each quota with the best of what `work` finds in the batches.

        No more than about twice the quotas are held at once.
        """
        held = [[PseudoLabels.none()] for _ in quotas]
        with executor.progress("Scanning unlabelled posts", "batches", len(self.batches)) as show:
            for done, results in enumerate(executor.scan(work, self.batches, pipeline), 1):
                show(done)
                for so_far, new, quota in zip(held, results, quotas, strict=True):
                    so_far.append(new)
                    if sum(map(len, so_far)) > 2 * quota.sum():
                        so_far[:] = [PseudoLabels.joined(so_far, quota)]
        return list(map(PseudoLabels.joined, held, quotas))

    def added_to(
        self,
        extracts: Extracts,
        labelled: Sequence[TrainingRows],
        pseudo_labels: Sequence[PseudoLabels],
        weight: float,
    ) -> tuple[Extracts, list[TrainingRows]]:
        """Put the chosen posts below the labelled ones, and give each set of rows its own."""
        wanted = np.unique(np.concatenate([chosen.posts for chosen in pseudo_labels]))
        if not len(wanted):
            return extracts, list(labelled)

        batches = list(_only(self.batches, wanted))
        extracted = {
            key: one_below_another([extracts.known[key], *(b.extracted[key] for b in batches)])
            for key in batches[0].extracted
        }
        numbers = np.concatenate([batch.numbers for batch in batches])
        row_of_wanted = len(extracts.examples) + numbers.argsort()
        rows = [
            real.with_pseudo_labels(
                row_of_wanted[wanted.searchsorted(chosen.posts)], chosen.y, weight
            )
            for real, chosen in zip(labelled, pseudo_labels, strict=True)
        ]
        return replace(Extracts.of_rows(extracted), pretrained=extracts.pretrained), rows


def _only(batches: Iterable[CandidateBatch], numbers: Matrix) -> Iterator[CandidateBatch]:
    for batch in batches:
        rows = np.flatnonzero(np.isin(batch.numbers, numbers, kind="sort"))
        if len(rows):
            yield batch[rows]


def _calibrated_logs(model: Model, extracts: Extracts) -> Matrix:
    return np.log(model.probabilities(extracts).clip(np.finfo(float).tiny))


def _choose(
    predictors: Sequence[Callable[[Extracts], Matrix]],
    quotas: Sequence[Rows],
    threshold: float,
    batch: CandidateBatch,
) -> list[PseudoLabels]:
    return [
        PseudoLabels.of(batch.numbers, predict(batch.extracts), quota, threshold)
        for predict, quota in zip(predictors, quotas, strict=True)
    ]
