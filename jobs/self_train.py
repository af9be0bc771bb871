"""`harken self-train`: improve a model with pseudo-labels, or hand it back as it was."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import fs

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import absolute, filesystem
from harken.corpus.reading.options import ReadOptions
from harken.corpus.training_sets.eligible import posts_numbered
from harken.featurize.examples import Examples
from harken.jobs import train
from harken.jobs.scoring.store_models import fits, load_model
from harken.jobs.training import audit
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import Setup
from harken.jobs.training.teacher import PICKS, teachers_picks, with_teacher
from harken.jobs.training.unlabelled import Unlabelled
from harken.models.metrics.text import columns
from harken.models.recipes.schema import Recipe
from harken.models.saving.folder import AUDIT, check_room
from harken.models.saving.saved import SavedModel
from harken.models.self_training import rounds as self_training
from harken.models.self_training.journal import JOURNAL, Journal

_POOL = "unfinished-pool-"


@dataclass(frozen=True)
class SelfTrainResult(train.TrainResult):
    pool: int
    rounds: list[audit.RoundScore]
    kept_round: int
    """0 is the supervised model."""
    pseudo_labels: int
    resumed_rounds: int
    outcome: str
    audit: str

    def __str__(self) -> str:
        return "\n".join(
            [
                *columns(audit.round_rows(self.rounds)),
                "",
                self.outcome,
                f"The audit trail, and the posts most worth labelling next, are in {self.audit}.",
                "",
                super().__str__(),
            ]
        )


def self_train(
    inputs: Sequence[str],
    out: str,
    pool: SelfTrainingOptions,
    recipe: str | None = None,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    workers: int = 1,
    to_label: int = 100,
    teacher: str | None = None,
) -> SelfTrainResult:
    if not pool.unlabeled:
        raise UsageError("Name the pool to learn from with --unlabeled INPUT.")
    check_room(out)
    setup = Setup.of(inputs, [recipe] if recipe else [], reading, labels, fit, pool)
    if saved := load_model(teacher) if teacher else None:
        setup = with_teacher(setup, saved)
    with ExitStack() as stack:
        if (unlabelled := Unlabelled.read(setup, stack)) is None:
            raise UsageError(
                "Self-training takes a recipe for posts. Use harken train --unlabeled."
            )
        setup = setup.extracted(stack, workers, out)
        if saved and not fits(saved, setup.affect):
            raise UsageError("--teacher was trained with another affect model than this run's.")
        return finish(setup, setup.recipes[0], unlabelled, out, stack, to_label, teacher=saved)


def finish(
    setup: Setup,
    recipe: Recipe,
    unlabelled: Unlabelled,
    out: str,
    ray: ExitStack,
    to_label: int = 100,
    notes: tuple[str, ...] = (),
    teacher: SavedModel | None = None,
) -> SelfTrainResult:
    from harken.jobs.training.ray_fitter import RayFitter
    from harken.jobs.training.streamed_pool import StreamedPool

    folder = f"{out.rstrip('/')}/{AUDIT}"
    affect = setup.affect.description.fingerprint if setup.affect else ""
    setup, files = unlabelled.extracted(setup, f"{folder}/{_POOL}{affect}", ray)
    study, pool = setup.study, StreamedPool(files)
    others = unlabelled.fingerprint, setup.means.workers, teacher and teacher.fingerprint
    run = setup.fingerprint(recipe, *others)
    taught = teachers_picks(setup, teacher, pool, folder, run) if teacher else None
    journal = Journal(folder, run, len(study.folds))
    earlier, fitter = journal.read(), RayFitter(recipe, study.seed, setup.means)
    outcome = self_training.self_train(study, pool, fitter, earlier, journal.write, taught)
    said, count = _in_words(outcome), len(outcome.rounds[outcome.kept].picks[-1])
    if outcome.kept:
        notes += (
            f"it learned from {count:,} pseudo-labels too; the same folds chose the round, so "
            "the figures flatter it a little",
        )
    model = train.assemble(setup, outcome.pipeline, outcome.validation)
    picked = _pseudo_labelled(outcome, unlabelled)
    rows = study.lesson().rows
    trained = train.save(
        setup, model, outcome.validation, rows, out, *notes, pseudo_labelled=picked
    )
    work, folder = folder, f"{trained.out.rstrip('/')}/{AUDIT}"
    audit.write_audit(folder, outcome, study.levels, unlabelled.eligible, said)
    if to_label and unlabelled.posts:
        audit.write_to_label(folder, pool, model, study.y, unlabelled.eligible, to_label)
    _tidy(work)
    return SelfTrainResult(
        **vars(trained),
        pool=unlabelled.posts,
        rounds=audit.round_scores(outcome),
        kept_round=outcome.kept,
        pseudo_labels=count,
        resumed_rounds=len(earlier),
        outcome=said,
        audit=folder,
    )


def _pseudo_labelled(outcome: self_training.Outcome, unlabelled: Unlabelled) -> Examples | None:
    """Read back the posts of the pool that the kept model learned from."""
    if not outcome.kept:
        return None
    numbers = pa.table({"number": outcome.rounds[outcome.kept].picks[-1].posts})
    return Examples.of(posts_numbered(unlabelled.eligible, numbers, "author, title, text"), "post")


def _in_words(outcome: self_training.Outcome) -> str:
    stopped = f"It stopped because {outcome.stopped}."
    if not outcome.kept:
        return f"No round held up on held-out labels, so this is the supervised model. {stopped}"
    before, after = (outcome.rounds[number].macro_f1 for number in (0, outcome.kept))
    gain = f"macro-F1 {after:.3f}, from {before:.3f}"
    return f"This is the model of round {outcome.kept}: {gain}. {stopped}"


def _tidy(folder: str) -> None:
    """Delete what only a killed run needs."""
    files = filesystem(absolute(folder))
    files.delete_file(JOURNAL)
    for info in files.get_file_info(fs.FileSelector("")):
        if info.base_name.startswith(_POOL):
            files.delete_dir(info.path)
        elif info.base_name.startswith(PICKS):
            files.delete_file(info.path)
