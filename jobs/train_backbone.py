"""`harken train-backbone`: train a backbone further, by filling in masks in unlabelled posts."""

import hashlib
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow.parquet as pq
import torch

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import local_folder
from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import POST, texts_of
from harken.corpus.training_sets.eligible import write_eligible
from harken.featurize.encoder.backbone import Backbone, windows_of
from harken.featurize.encoder.hub import locate
from harken.jobs.output.account import Account
from harken.jobs.output.results import INLINE
from harken.jobs.runtime.session import Session
from harken.jobs.training.unlabelled_input import eligibility_note, read_unlabelled
from harken.models.networks.loop import Fit, Schedule
from harken.models.networks.masked import MaskedModel, OwnLoss, Passages
from harken.models.saving.folder import UNFINISHED

MOST_POSTS = 200_000
_FEWEST_POSTS = 20
_WINDOW_TOKENS = 256
_VALIDATION_SHARE = 0.05
_MOST_VALIDATION_POSTS = 1000


@dataclass(frozen=True)
class TrainBackboneResult:
    """A backbone that was trained further, and how its loss fell."""

    account: Account = field(metadata=INLINE)
    out: str
    posts: int
    losses: list[float]
    """The loss on held-out posts, after each epoch."""

    def __str__(self) -> str:
        losses = ", ".join(f"{loss:.3f}" for loss in self.losses)
        learned = f"Learned from {self.posts:,} posts. Held-out loss by epoch: {losses}."
        use = f"To use it, add this to `harken train`: --backbone {shlex.quote(self.out)}"
        return "\n".join([learned, *self.account.lines(), use])


def train_backbone(
    inputs: Inputs,
    out: str,
    *,
    backbone: str,
    schedule: Schedule,
    reading: ReadOptions | None = None,
    exclude: Sequence[str] = (),
    workers: int = 1,
    checkpoints: str | None = None,
) -> TrainBackboneResult:
    """Train the backbone on the inputs' texts, and write it to the folder `out`."""
    folder = local_folder(out)
    if folder.is_file() or {path.name for path in folder.glob("*")} - {UNFINISHED}:
        raise UsageError(f"Give --out a new or empty folder on this machine. {out} is none.")
    pretrained = locate(backbone)
    tokenizer = Backbone.load(pretrained).tokenizer
    torch.manual_seed(schedule.seed)
    network = MaskedModel(pretrained)
    account = Account()
    if network.has_new_head:
        account.note_on_model(f"{backbone} had no head for masks, so it needs more epochs")

    with Session() as session:
        texts = _read(inputs, reading or ReadOptions(), exclude, account, session)
        posts = windows_of(texts, tokenizer, _WINDOW_TOKENS)
        held_out = min(_MOST_VALIDATION_POSTS, round(_VALIDATION_SHARE * len(posts)))
        training = Passages(list(chain.from_iterable(posts[held_out:])), tokenizer)
        validation = Passages(
            list(chain.from_iterable(posts[:held_out])), tokenizer, same_masks=True
        )
        fit = Fit(network, OwnLoss(), training, validation, schedule)
        # Only the same settings on the same posts find an interrupted run's checkpoints.
        run = hashlib.sha256(repr((schedule, pretrained.revision, texts)).encode()).hexdigest()
        checkpoints = checkpoints or str(folder / UNFINISHED)
        executor = replace(session.ray(), workers=workers, checkpoints=checkpoints)
        scores = executor.train(fit, run[:16])

    network.save(folder)
    tokenizer.save(folder)
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    losses = [-score for score in scores]
    return TrainBackboneResult(account, out=out, posts=len(texts), losses=losses)


def _read(
    inputs: Inputs, reading: ReadOptions, exclude: Sequence[str], account: Account, session: Session
) -> list[str]:
    """Read each text once, in an order that is random but follows from the texts alone."""
    given = read_unlabelled(inputs, exclude, reading, account, session)
    eligible = session.scratch() / "eligible.parquet"
    count, left_out, _ = write_eligible(
        given.posts,
        POST.empty_table(),
        given.excluded,
        eligible,
        given.stores,
        with_replies=False,
        most=MOST_POSTS,
    )
    if count < _FEWEST_POSTS:
        raise UsageError(f"INPUT has {count} different posts. A backbone needs thousands.")
    account.notes.append(eligibility_note(count, left_out))
    return texts_of(pq.read_table(eligible, columns=["number", "title", "text"]).sort_by("number"))
