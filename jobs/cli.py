"""The command line. Each command imports its job when it runs, so that `--help` is instant."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from corpus.errors import UsageError

app = typer.Typer(
    help="Find the posts and authors that need a person's attention.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


@app.callback()
def _settle() -> None:
    # Whatever a job writes may hold what people wrote, or who they are.
    os.umask(0o077)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@app.command("train-affect")
def train_affect(
    data: Annotated[Path, Argument(help="A folder with the three labelled affect sets.")],
    out: Annotated[Path, Option(help="The folder to write. An interrupted run resumes from it.")],
    backbone: Annotated[
        str, Option(help="A Hub name or a folder.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    layers: Annotated[int, Option(min=1, help="How many layers to copy and adapt.")] = 3,
    rank: Annotated[int, Option(min=1, help="The rank of the LoRA updates.")] = 32,
    epochs: Annotated[int, Option(min=1)] = 2,
    rate: Annotated[float, Option(min=0, help="The peak learning rate.")] = 1.2e-3,
    batch_size: Annotated[int, Option(min=1, help="Rows in a step, over all workers.")] = 48,
    seed: Annotated[int, Option(min=0)] = 0,
    workers: Annotated[int | None, Option(min=1, help="By default, sized to the cluster.")] = None,
    as_json: Json = False,
) -> None:
    """Train a one-pass affect model, for `score --affect`."""
    from jobs.train_affect import Settings, train_affect
    from models.loop import Schedule

    settings = Settings(backbone, layers, rank, Schedule(epochs, rate, batch_size, seed=seed))
    _show(train_affect(data, out, settings, workers), as_json)


def _show(summary: Any, as_json: bool) -> None:
    print(json.dumps(dataclasses.asdict(summary), default=str) if as_json else summary)


def main() -> None:
    try:
        app()
    except UsageError as error:
        typer.echo(f"harken: {error}", err=True)
        raise SystemExit(2) from None
