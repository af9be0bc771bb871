"""Self-train the final model of `self-train` or `tune`, so that a killed run can resume."""

from dataclasses import dataclass, field

import pyarrow as pa
from pyarrow import fs

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import absolute, filesystem
from harken.corpus.training_sets.eligible import posts_numbered
from harken.featurize.examples import Examples
from harken.jobs.output.results import INLINE
from harken.jobs.runtime.session import Session
from harken.jobs.training import audit
from harken.jobs.training.extraction import run_fingerprint
from harken.jobs.training.finish import Fitted, TrainResult, save
from harken.jobs.training.labelled import Dataset
from harken.jobs.training.teacher import teachers_pseudo_labels
from harken.jobs.training.unlabelled import Eligible, extract_candidates
from harken.models.executor import Executor
from harken.models.metrics.text import columns
from harken.models.recipes.schema import Recipe
from harken.models.saving.folder import AUDIT
from harken.models.saving.saved import SavedModel
from harken.models.self_training.journal import JOURNAL, Journal
from harken.models.self_training.rounds import Outcome, self_train
from harken.models.self_training.to_label import shortlist
from harken.models.validation.study import Study

_MOST_FOLDS = 20
# The names of what only a killed run needs begin so.
_FEATURES = "unfinished-pool-"
_PSEUDO_LABELS = "unfinished-picks-"


@dataclass(frozen=True)
class SelfTrainResult:
    """A self-trained model, with how each round did."""

    trained: TrainResult = field(metadata=INLINE)
    pool: int
    """How many unlabelled posts were eligible."""
    rounds: list[audit.RoundScore]
    kept_round: int
    """0 is the supervised model."""
    pseudo_labels: int
    resumed_rounds: int
    outcome: str
    audit: str

    def __str__(self) -> str:
        trail = f"The audit trail, and the posts most worth labelling next, are in {self.audit}."
        table = columns(audit.round_rows(self.rounds))
        return "\n".join([*table, "", self.outcome, trail, "", str(self.trained)])


def check_folds(study: Study) -> None:
    """Refuse more folds than can each scan all the unlabelled posts."""
    if len(study.folds) > _MOST_FOLDS:
        raise UsageError(
            f"Each fold self-trains a model of its own, so --folds is at most {_MOST_FOLDS}."
        )


def self_train_and_save(
    study: Study,
    recipe: Recipe,
    dataset: Dataset,
    eligible: Eligible,
    *,
    session: Session,
    executor: Executor,
    out: str,
    workers: int,
    to_label: int = 100,
    teacher: SavedModel | None = None,
) -> SelfTrainResult:
    """Run the rounds on an extracted study, then write the model and its audit trail."""
    work = f"{out.rstrip('/')}/{AUDIT}"
    dataset.account.notes.append(eligible.note)
    recipes = [recipe, teacher.model.recipe] if teacher else [recipe]
    spare = f"{work}/{_FEATURES}"
    candidates = extract_candidates(eligible, dataset, recipes, session, executor, spare)

    others = (eligible.fingerprint, workers, teacher.fingerprint if teacher else None)
    run = run_fingerprint(study, dataset, recipe, *others)
    from_teacher = None
    if teacher:
        kept_at = f"{work}/{_PSEUDO_LABELS}{run}"
        from_teacher = teachers_pseudo_labels(teacher, study, recipe, candidates, executor, kept_at)
    journal = Journal(work, run, len(study.folds))
    earlier = journal.read()
    outcome = self_train(
        study,
        recipe,
        candidates,
        executor,
        earlier=earlier,
        on_round=journal.write,
        from_teacher=from_teacher,
    )

    if outcome.kept:
        dataset.account.note_on_model(
            f"it learned from {len(outcome.pseudo_labels):,} pseudo-labels too; the same folds "
            "chose the round, so the figures flatter it a little"
        )
    trained = save(_fitted(outcome, study, eligible), dataset, study, session, out)
    trail = f"{str(trained.out).rstrip('/')}/{AUDIT}"
    verdict = _in_words(outcome)
    audit.write_audit(trail, outcome, study.levels, eligible.path, verdict)
    if to_label and eligible.posts:
        numbers, worth = shortlist(candidates, trained.saved.model, study.y, to_label, executor)
        audit.write_to_label(trail, numbers, worth, eligible.path, to_label)
    _delete_unfinished(work)
    return SelfTrainResult(
        trained=trained,
        pool=eligible.posts,
        rounds=audit.round_scores(outcome),
        kept_round=outcome.kept,
        pseudo_labels=len(outcome.pseudo_labels),
        resumed_rounds=len(earlier),
        outcome=verdict,
        audit=trail,
    )


def _fitted(outcome: Outcome, study: Study, eligible: Eligible) -> Fitted:
    """Read back the posts that the kept model learned from, for its record of them."""
    pseudo_labelled = None
    if outcome.kept:
        numbers = pa.table({"number": outcome.pseudo_labels.posts})
        posts = posts_numbered(eligible.path, numbers, "author, title, text")
        pseudo_labelled = Examples.of(posts, "post")
    rows = study.training_rows().rows
    return Fitted(outcome.pipeline, outcome.validation, rows, pseudo_labelled)


def _in_words(outcome: Outcome) -> str:
    stopped = f"It stopped because {outcome.stopped}."
    if not outcome.kept:
        return f"No round held up on held-out labels, so this is the supervised model. {stopped}"
    before = outcome.rounds[0].macro_f1
    after = outcome.rounds[outcome.kept].macro_f1
    gain = f"macro-F1 {after:.3f}, from {before:.3f}"
    return f"This is the model of round {outcome.kept}: {gain}. {stopped}"


def _delete_unfinished(folder: str) -> None:
    files = filesystem(absolute(folder))
    files.delete_file(JOURNAL)
    for info in files.get_file_info(fs.FileSelector("")):
        if not info.base_name.startswith("unfinished-"):
            continue
        if info.is_file:
            files.delete_file(info.path)
        else:
            files.delete_dir(info.path)
