"""The commands that train and measure models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harken.jobs.cli.common import Inputs, Json, exit_if_rejected, show
from harken.jobs.cli.flags import FLAGS, with_flags
from harken.jobs.cli.read_options import ReadFlags
from harken.jobs.runtime.resources import Placement
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions

app = typer.Typer()
ModelOut = Annotated[str, Option("--out", metavar="DIR", help="The model's folder, or its URL.")]
Page = Annotated[str | None, Option("--out", metavar="FILE.html", help="Also write a page.")]
RecipeOption = Annotated[
    str | None, Option("--recipe", metavar="NAME|FILE", help="By default auto, or author-auto.")
]
Checkpoints = Annotated[str | None, FLAGS["checkpoints"]]
Backbone = Annotated[str, Option(metavar="NAME|DIR", help="A Hub name or a folder.")]
Workers = Annotated[
    int, Option(min=1, help="How many share a transformer's fit, or XGBoost's on a cluster.")
]


@app.command()
def recipes(
    name: Annotated[str | None, Argument(help="Print this one's TOML.")] = None,
    as_json: Json = False,
) -> None:
    """List the systems that can be trained."""
    from harken.jobs.recipes import recipes

    show(recipes(name), as_json)


@app.command()
@with_flags
def train(
    inputs: Inputs,
    out: ModelOut,
    labels: LabelOptions,
    fit: FitOptions,
    flags: ReadFlags,
    placement: Placement,
    recipe: RecipeOption = None,
    workers: Workers = 1,
    unlabeled: Annotated[list[str] | None, FLAGS["unlabeled"]] = None,
    as_json: Json = False,
) -> None:
    """Train a calibrated model, and measure it on held-out folds."""
    from harken.jobs.train import train

    result = train(
        inputs,
        out,
        recipe=recipe,
        reading=flags.options(),
        labels=labels,
        fit=fit,
        workers=workers,
        unlabelled=unlabeled,
        placement=placement,
    )
    show(result, as_json)
    exit_if_rejected(result.account.rejected)


@app.command()
@with_flags
def tune(
    inputs: Inputs,
    out: ModelOut,
    labels: LabelOptions,
    fit: FitOptions,
    self_training: SelfTrainingOptions,
    flags: ReadFlags,
    placement: Placement,
    recipe: RecipeOption = None,
    trials: Annotated[int, Option(min=1, help="In all, with those of an earlier run.")] = 30,
    workers: Workers = 1,
    as_json: Json = False,
) -> None:
    """Search a recipe's settings, and train a model with the best."""
    from harken.jobs.tune import tune

    result = tune(
        inputs,
        out,
        recipe=recipe,
        reading=flags.options(),
        labels=labels,
        fit=fit,
        self_training=self_training,
        workers=workers,
        total=trials,
        placement=placement,
    )
    show(result, as_json)
    exit_if_rejected(result.trained.account.rejected)


@app.command("self-train")
@with_flags
def self_train(
    inputs: Inputs,
    out: ModelOut,
    self_training: SelfTrainingOptions,
    labels: LabelOptions,
    fit: FitOptions,
    flags: ReadFlags,
    placement: Placement,
    recipe: RecipeOption = None,
    workers: Workers = 1,
    to_label: Annotated[
        int, Option(min=0, max=10_000, help="How many posts to suggest for labelling.")
    ] = 100,
    teacher: Annotated[
        str | None, Option(metavar="DIR", help="A stronger model, to choose the pseudo-labels.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a model, and improve it with pseudo-labels from unlabelled posts."""
    from harken.jobs.self_train import self_train

    result = self_train(
        inputs,
        out,
        self_training=self_training,
        recipe=recipe,
        reading=flags.options(),
        labels=labels,
        fit=fit,
        workers=workers,
        to_label=to_label,
        teacher=teacher,
        placement=placement,
    )
    show(result, as_json)
    exit_if_rejected(result.trained.account.rejected)


@app.command()
@with_flags
def evaluate(
    inputs: Inputs,
    model: Annotated[str, Option(metavar="DIR", help="A saved model's folder, or its URL.")],
    labels: LabelOptions,
    flags: ReadFlags,
    placement: Placement,
    out: Page = None,
    as_json: Json = False,
) -> None:
    """Measure a saved model on labelled posts."""
    from harken.jobs.evaluate import evaluate

    result = evaluate(
        inputs, model, reading=flags.options(), labels=labels, out=out, placement=placement
    )
    show(result, as_json)
    exit_if_rejected(result.account.rejected)


@app.command()
@with_flags
def compare(
    inputs: Inputs,
    recipe: Annotated[list[str], Option(metavar="NAME|FILE", help="Give it once for each.")],
    labels: LabelOptions,
    fit: FitOptions,
    self_training: SelfTrainingOptions,
    flags: ReadFlags,
    placement: Placement,
    ablate: Annotated[bool, Option("--ablate", help="Also leave out each block in turn.")] = False,
    workers: Workers = 1,
    out: Page = None,
    as_json: Json = False,
) -> None:
    """Run recipes on the same ten folds, and test their differences."""
    from harken.jobs.compare import compare

    result = compare(
        inputs,
        recipe,
        reading=flags.options(),
        labels=labels,
        fit=fit,
        self_training=self_training,
        ablate=ablate,
        workers=workers,
        out=out,
        placement=placement,
    )
    show(result, as_json)
    exit_if_rejected(result.account.rejected)


@app.command("train-backbone")
@with_flags
def train_backbone(
    inputs: Inputs,
    out: Annotated[str, Option(metavar="DIR", help="An interrupted run resumes from it.")],
    flags: ReadFlags,
    backbone: Backbone = "FacebookAI/roberta-base",
    exclude: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Posts whose texts and authors to leave out."),
    ] = None,
    epochs: Annotated[int, Option(min=1)] = 3,
    rate: Annotated[float, Option(min=0, help="The peak learning rate.")] = 5e-5,
    batch_size: Annotated[int, Option(min=1, help="Windows in a step, over all workers.")] = 16,
    seed: Annotated[int, Option(min=0)] = 0,
    workers: Workers = 1,
    checkpoints: Checkpoints = None,
    as_json: Json = False,
) -> None:
    """Train a backbone further on unlabelled posts, for `train --backbone`."""
    from harken.jobs.train_backbone import train_backbone
    from harken.models.networks.loop import Schedule

    result = train_backbone(
        inputs,
        out,
        backbone=backbone,
        schedule=Schedule(epochs, rate, batch_size, seed=seed),
        reading=flags.options(),
        exclude=exclude or (),
        workers=workers,
        checkpoints=checkpoints,
    )
    show(result, as_json)
    exit_if_rejected(result.account.rejected)


@app.command("train-affect")
def train_affect(
    data: Annotated[
        Path, Argument(metavar="DIR", help="A folder with the three labelled affect sets.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="An interrupted run resumes from it.")],
    backbone: Backbone = "sentence-transformers/all-MiniLM-L6-v2",
    layers: Annotated[int, Option(min=1, help="How many layers to copy and adapt.")] = 3,
    rank: Annotated[int, Option(min=1, help="The rank of the LoRA updates.")] = 32,
    epochs: Annotated[int, Option(min=1)] = 2,
    rate: Annotated[float, Option(min=0, help="The peak learning rate.")] = 1.2e-3,
    batch_size: Annotated[int, Option(min=1, help="Rows in a step, over all workers.")] = 48,
    seed: Annotated[int, Option(min=0)] = 0,
    workers: Annotated[int | None, Option(min=1, help="By default, sized to the cluster.")] = None,
    checkpoints: Checkpoints = None,
    as_json: Json = False,
) -> None:
    """Train a one-pass affect model, for `score --affect`."""
    from harken.corpus.io.locations import local_folder
    from harken.jobs.train_affect import Settings, train_affect
    from harken.models.networks.loop import Schedule

    settings = Settings(backbone, layers, rank, Schedule(epochs, rate, batch_size, seed=seed))
    result = train_affect(
        data, local_folder(out), settings, workers=workers, checkpoints=checkpoints
    )
    show(result, as_json)
