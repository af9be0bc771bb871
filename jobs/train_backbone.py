"""`harken train-backbone`: train a backbone further, by filling in masks in unlabelled posts."""

import hashlib
import shlex
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import pyarrow.parquet as pq
import torch

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import local_folder
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import POST, texts_of
from harken.corpus.training_sets.eligible import write_eligible
from harken.featurize.encoder.backbone import Backbone, windows_of
from harken.featurize.encoder.hub import locate
from harken.jobs.runtime.connection import connected
from harken.jobs.training.labelled import Account
from harken.jobs.training.unlabelled_input import PoolInput, pool_note
from harken.models.networks.loop import Fit, Schedule
from harken.models.networks.masked import MaskedModel, OwnLoss, Passages
from harken.models.saving.folder import UNFINISHED

MOST_POSTS, _FEWEST_POSTS = 200_000, 20
_WINDOW, _CHECKED_SHARE, _MOST_CHECKED = 256, 0.05, 1000


@dataclass(frozen=True)
class TrainBackboneResult(Account):
    out: str
    posts: int
    losses: list[float]
    """On held-out posts, after each epoch."""

    def __str__(self) -> str:
        losses = ", ".join(f"{loss:.3f}" for loss in self.losses)
        lines = [f"Learned from {self.posts:,} posts. Held-out loss by epoch: {losses}."]
        use = f"To use it, add this to `harken train`: --backbone {shlex.quote(self.out)}"
        return "\n".join([*lines, *self.lines(), use])


def train_backbone(
    inputs: Sequence[str],
    out: str,
    backbone: str,
    schedule: Schedule,
    reading: ReadOptions | None = None,
    exclude: Sequence[str] = (),
    workers: int = 1,
    checkpoints: str | None = None,
) -> TrainBackboneResult:
    folder = local_folder(out)
    if folder.is_file() or {p.name for p in folder.glob("*")} - {UNFINISHED}:
        raise UsageError(f"Give --out a new or empty folder on this machine. {out} is none.")
    checkpoint = locate(backbone)
    tokenizer = Backbone.load(checkpoint).tokenizer
    torch.manual_seed(schedule.seed)
    network = MaskedModel(checkpoint)
    texts, account = _read(inputs, reading or ReadOptions(), exclude)
    if network.has_new_head:
        account = account.noting(f"{backbone} had no head for masks, so it needs more epochs")
    posts = windows_of(texts, tokenizer, _WINDOW)
    held = min(_MOST_CHECKED, round(_CHECKED_SHARE * len(posts)))
    learned, checked = ([w for own in part for w in own] for part in (posts[held:], posts[:held]))
    rows = Passages(learned, tokenizer), Passages(checked, tokenizer, same_masks=True)
    # Only the same settings on the same posts find an interrupted run's checkpoints.
    run = hashlib.sha256(repr((schedule, checkpoint.revision, texts)).encode()).hexdigest()[:16]
    with connected():
        from harken.jobs.runtime import torch_train as torch_training

        fit = Fit(network, OwnLoss(), *rows, schedule)
        scores = torch_training.train(fit, f"{checkpoints or folder / UNFINISHED}/{run}", workers)
    network.save(folder)
    tokenizer.save(folder)
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    return TrainBackboneResult(
        **vars(account), out=out, posts=len(texts), losses=[-each for each in scores]
    )


def _read(
    inputs: Sequence[str], reading: ReadOptions, exclude: Sequence[str]
) -> tuple[list[str], Account]:
    """Each text once, in an order that is random but follows from the texts alone."""
    with ExitStack() as stack:
        given = PoolInput.read(expand(inputs), reading, exclude, stack)
        pool = given.arrival.posts.path
        eligible, none = pool.with_name("eligible"), POST.empty_table()
        count, left_out, _ = write_eligible(
            pool, none, given.excluded, eligible, given.stores, False, MOST_POSTS
        )
        if count < _FEWEST_POSTS:
            raise UsageError(f"INPUT has {count} different posts. A backbone needs thousands.")
        posts = pq.read_table(eligible, columns=["number", "title", "text"]).sort_by("number")
        account = given.added_to(Account(0, 0, 0, 0, {}, [], []), pool_note(count, left_out))
    return texts_of(posts), account
