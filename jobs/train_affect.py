"""`harken train-affect`: train the one-pass affect model and write it to a folder."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch

from featurize.affect import AffectModel
from featurize.checkpoints import Checkpoint, locate
from featurize.description import read_description
from jobs.cluster import connected
from models.affect import Learner, prepare
from models.affect_data import Labelled, read_split
from models.affect_metrics import TITLES, best_thresholds, figures
from models.loop import Schedule


@dataclass(frozen=True)
class Settings:
    backbone: str
    layers: int
    rank: int
    schedule: Schedule


@dataclass(frozen=True)
class Summary:
    affect: str
    dev: dict[str, float]
    epochs: list[float]

    def __str__(self) -> str:
        lines = [f"{title} on dev: {self.dev[group]:.3f}" for group, title in TITLES.items()]
        return "\n".join([*lines, f"Use it with: harken score --affect {self.affect}"])


def train_affect(
    data: Path,
    out: Path,
    settings: Settings,
    workers: int | None = None,
    checkpoints: str | None = None,
) -> Summary:
    """Train on the `train` rows in `data` and keep the epoch that does best on the `dev` rows."""
    train, dev = read_split(data, "train"), read_split(data, "dev")
    checkpoint = locate(settings.backbone)
    torch.manual_seed(settings.schedule.seed)
    learner = Learner(checkpoint, settings.layers, settings.rank)
    fit = prepare(learner, checkpoint, train, dev, settings.schedule)
    # Only the same settings on the same data find an interrupted run's checkpoints.
    run = hashlib.sha256(repr((settings, checkpoint.revision, train.texts)).encode())
    run.update(train.targets.tobytes())
    name = f"checkpoints-{run.hexdigest()[:12]}"
    out.mkdir(parents=True, exist_ok=True)
    with connected():
        from jobs import torch_training

        epochs = torch_training.train(fit, f"{checkpoints or out}/{name}", workers)
    (out / "adapter.safetensors").write_bytes(learner.adapter())
    description = out / "affect.toml"
    description.write_text(_description(checkpoint), encoding="utf-8")
    # Measured from the files, as `score` will load them.
    features = AffectModel.load(*read_description(str(description))).to("cpu")(dev.texts)
    scores = features.mean(features.scores)
    on_dev = figures(scores, dev.targets, best_thresholds(scores, dev.targets))
    (out / "README.md").write_text(_card(settings, checkpoint, train, on_dev), encoding="utf-8")
    shutil.rmtree(out / name, ignore_errors=True)
    return Summary(str(description), on_dev, epochs)


def _description(checkpoint: Checkpoint) -> str:
    return (
        "[embedding]\n"
        f"model = {json.dumps(checkpoint.name, ensure_ascii=False)}\n"
        f'revision = "{checkpoint.revision}"\n'
        'adapter = "adapter.safetensors"\n'
    )


def _card(
    settings: Settings, checkpoint: Checkpoint, train: Labelled, dev: dict[str, float]
) -> str:
    schedule = settings.schedule
    rows = "\n".join(f"| {title} | {dev[group]:.3f} |" for group, title in TITLES.items())
    return f"""\
# Affect adapter

It gives 3 sentiment, 28 emotion and 4 tweet emotion scores for a passage of English. They describe
the words, and say nothing certain about the writer's health or safety.

| Setting | Value |
|---|---|
| Backbone | `{checkpoint.name}` |
| Revision | `{checkpoint.revision}` |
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
