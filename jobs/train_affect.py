"""`harken train-affect`: train the one-pass affect model and write it to a folder."""

import hashlib
import json
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import replacing
from harken.featurize.encoder.affect import AffectModel
from harken.featurize.encoder.description import read_description
from harken.featurize.encoder.hub import Pretrained, locate
from harken.jobs.runtime.session import Session
from harken.models.affect.data import Labelled, read_split
from harken.models.affect.learner import Learner, prepare
from harken.models.affect.metrics import TITLES, best_thresholds, figures
from harken.models.networks.loop import Schedule

_DESCRIPTION = "affect.toml"
_ADAPTER = "adapter.safetensors"
_CARD = "README.md"
_TITLE = "# Affect adapter\n"
_OWN_DESCRIPTION = re.compile(
    rb"\[embedding\]\nmodel = .*\nrevision = .*\n"
    rb'adapter = "(\.incoming-\w+-)?adapter\.safetensors"\n'
)


@dataclass(frozen=True)
class Settings:
    """The adapter's shape, and how to train it."""

    backbone: str
    layers: int
    rank: int
    schedule: Schedule


@dataclass(frozen=True)
class TrainAffectResult:
    """The new affect model's description, and how it does on the dev rows."""

    affect: str
    dev: dict[str, float]
    epochs: list[float]

    def __str__(self) -> str:
        lines = [f"{title} on dev: {self.dev[group]:.3f}" for group, title in TITLES.items()]
        use = f"To use it, add this to `harken score`: --affect {shlex.quote(self.affect)}"
        return "\n".join([*lines, use])


def train_affect(
    data: Path,
    out: Path,
    settings: Settings,
    *,
    workers: int | None = None,
    checkpoints: str | None = None,
) -> TrainAffectResult:
    """Train on the `train` rows in `data` and keep the epoch that does best on the `dev` rows."""
    check_room(out)
    train = read_split(data, "train")
    dev = read_split(data, "dev")
    pretrained = locate(settings.backbone)
    torch.manual_seed(settings.schedule.seed)
    learner = Learner(pretrained, settings.layers, settings.rank)
    fit = prepare(learner, pretrained, train, dev, settings.schedule)
    # Only the same settings on the same data find an interrupted run's checkpoints.
    run = hashlib.sha256(repr((settings, pretrained.revision, train.texts)).encode())
    run.update(train.targets.tobytes())
    name = f"checkpoints-{run.hexdigest()[:12]}"
    out.mkdir(parents=True, exist_ok=True)
    with Session() as session:
        executor = replace(session.ray(), workers=workers, checkpoints=checkpoints or str(out))
        epochs = executor.train(fit, name)
    write_adapter(out, pretrained, learner.adapter())
    description = out / _DESCRIPTION
    # Measured from the files, as `score` will load them.
    features = AffectModel.load(*read_description(str(description))).to("cpu")(dev.texts)
    scores = features.mean(features.scores)
    on_dev = figures(scores, dev.targets, best_thresholds(scores, dev.targets))
    _write(out / _CARD, _card(settings, pretrained, train, on_dev).encode())
    shutil.rmtree(out / name, ignore_errors=True)
    return TrainAffectResult(str(description), on_dev, epochs)


def check_room(out: Path) -> None:
    """Refuse, before any work, to overwrite a file that `train-affect` did not write."""
    if out.is_file():
        raise UsageError(f"{out} is a file. Give --out a new or empty folder.")
    description = out / _DESCRIPTION
    card = out / _CARD
    holds_model = description.is_file() and _OWN_DESCRIPTION.fullmatch(description.read_bytes())
    is_own = {
        _DESCRIPTION: holds_model,
        _ADAPTER: holds_model,
        _CARD: holds_model and card.is_file() and card.read_bytes().startswith(_TITLE.encode()),
    }
    for name in is_own:
        if (out / name).exists() and not is_own[name]:
            raise UsageError(
                f"train-affect would overwrite {out / name}. Give --out a new or empty folder."
            )


def write_adapter(out: Path, pretrained: Pretrained, adapter: bytes) -> None:
    """Save the adapter and its description, so that a kill never pairs it with another backbone.

    The description names a second copy of the adapter while the first is replaced.
    """
    incoming = f".incoming-{hashlib.sha256(adapter).hexdigest()[:12]}-{_ADAPTER}"
    for name in (incoming, _ADAPTER):
        _write(out / name, adapter)
        _write(out / _DESCRIPTION, _description(pretrained, name).encode())
    for copy in out.glob(f".incoming-*-{_ADAPTER}"):
        copy.unlink()


def _write(path: Path, content: bytes) -> None:
    with replacing(str(path)) as file:
        file.write(content)


def _description(pretrained: Pretrained, adapter: str) -> str:
    return (
        "[embedding]\n"
        f"model = {json.dumps(pretrained.name, ensure_ascii=False)}\n"
        f'revision = "{pretrained.revision}"\n'
        f'adapter = "{adapter}"\n'
    )


def _card(
    settings: Settings, pretrained: Pretrained, train: Labelled, dev: dict[str, float]
) -> str:
    schedule = settings.schedule
    rows = "\n".join(f"| {title} | {dev[group]:.3f} |" for group, title in TITLES.items())
    return f"""\
{_TITLE}
It gives 3 sentiment, 28 emotion and 4 tweet emotion scores for a passage of English. They describe
the words, and say nothing certain about the writer's health or safety.

| Setting | Value |
|---|---|
| Backbone | `{pretrained.name}` |
| Revision | `{pretrained.revision}` |
| Adapter | Rank-{settings.rank} LoRA on a copy of {settings.layers} layers, and three heads |
| Training rows | {len(train.texts):,} |
| Epochs, at most | {schedule.epochs} |
| Peak rate | {schedule.rate} |
| Batch | {schedule.batch_size} |
| Seed | {schedule.seed} |

These figures flatter it a little: the dev rows also chose the epoch and the GoEmotions thresholds.

| On the dev rows | Figure |
|---|---|
{rows}
"""
