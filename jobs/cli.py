"""The command line. Each command imports its job when it runs, so that `--help` is instant."""

import dataclasses
import json
import math
import os
import re
import signal
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from corpus.errors import JobError, UsageError, describe
from jobs.flags import with_flags
from jobs.label_options import FitOptions, LabelOptions, PoolOptions, Unlabeled
from jobs.read_options import ReadFlags, listed, moment

app = typer.Typer(
    help="Find the posts and authors that need a person's attention.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, globs, URLs or stores.")
]
StoreOption = Annotated[str, Option("--store", metavar="DIR", help="A folder or a URL.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
ModelOut = Annotated[str, Option("--out", metavar="DIR", help="The model's folder, or its URL.")]
Page = Annotated[str | None, Option("--out", metavar="FILE.html", help="Also write a page.")]
RecipeOption = Annotated[
    str | None, Option("--recipe", metavar="NAME|FILE", help="By default auto, or author-auto.")
]
Workers = Annotated[int, Option(min=1, help="How many share the rows of XGBoost and LightGBM.")]


@app.callback()
def _settle() -> None:
    # Whatever a job writes may hold what people wrote, or who they are.
    os.umask(0o077)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@app.command()
@with_flags
def score(
    store: StoreOption,
    flags: ReadFlags,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT...", help="Files, folders, globs, URLs or stores."),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="DIR|starter|none", help="The model to use from now on. A store remembers it."
        ),
    ] = None,
    affect: Annotated[
        str | None,
        Option(metavar="default|paper|FILE", help="The affect model. A store keeps its first."),
    ] = None,
    commit_seconds: Annotated[
        float, Option(min=0, help="How much work a killed run may lose.")
    ] = 60,
    as_json: Json = False,
) -> None:
    """Score new and edited posts into a store, and label them with its model."""
    from jobs.score import score

    _end(score(inputs or [], store, affect, flags.options(), commit_seconds, model or []), as_json)


@app.command()
@with_flags
def inspect(
    inputs: Inputs,
    flags: ReadFlags,
    whole: Annotated[bool, Option("--all", help="Read it all, however long it takes.")] = False,
    as_json: Json = False,
) -> None:
    """Show what would be read, without scoring it."""
    from jobs.inspection import SAMPLE_SECONDS, inspect

    _end(inspect(inputs, flags.options(), math.inf if whole else SAMPLE_SECONDS), as_json)


@app.command()
def export(
    store: StoreOption,
    out: Annotated[str, Option(metavar="FILE", help="A .parquet, .csv or .jsonl file.")],
    level: Annotated[Literal["post", "author"], Option(help="What a row stands for.")] = "post",
    with_text: Annotated[bool, Option("--with-text", help="Add titles and texts.")] = False,
    as_json: Json = False,
) -> None:
    """Write each post's or author's scores to a file."""
    from jobs.export import export

    _show(export(store, out, with_text, level), as_json)


@app.command()
def status(
    store: StoreOption,
    rejects: Annotated[bool, Option("--rejects", help="List the last run's rejects.")] = False,
    as_json: Json = False,
) -> None:
    """Show what a store holds, and how its last run went."""
    from jobs.status import status

    _show(status(store, rejects), as_json)


@app.command()
def report(
    store: StoreOption,
    out: Annotated[str, Option(metavar="FILE.html", help="The page to write.")],
    since: Annotated[
        str, Option(metavar="WHEN", help="What arrived or changed from then on: 7d, 12h or a date.")
    ] = "7d",
    labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Labels downloaded from earlier pages, or a folder of them."),
    ] = None,
    community: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only these; repeat it or use commas.")
    ] = None,
    limit: Annotated[int, Option(min=1, help="The most posts in a lane, and authors.")] = 1000,
    as_json: Json = False,
) -> None:
    """Write the moderators' queue, as one private page."""
    from jobs.report import report

    start = moment("--since", since)
    _show(report(store, out, start, labels or [], listed(community), limit), as_json)


@app.command()
def forget(
    store: StoreOption,
    author: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name, or an export's pseudonym.")
    ] = None,
    post: Annotated[list[str] | None, Option(metavar="ID", help="A post's id.")] = None,
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="All posts older than 90d, or than a date.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Only in this source.")] = None,
    kind: Annotated[str | None, Option(metavar="NAME", help="Only a post of this kind.")] = None,
    as_json: Json = False,
) -> None:
    """Erase authors or posts from a store, for good."""
    from jobs.forget import forget

    before = moment("--older-than", older_than)
    _show(forget(store, author or [], post or [], before, source, kind), as_json)


@app.command()
def recipes(
    name: Annotated[str | None, Argument(help="Print this one's TOML.")] = None,
    as_json: Json = False,
) -> None:
    """List the systems that can be trained."""
    from jobs.recipes import recipes

    _show(recipes(name), as_json)


@app.command()
@with_flags
def train(
    inputs: Inputs,
    out: ModelOut,
    labels: LabelOptions,
    fit: FitOptions,
    flags: ReadFlags,
    recipe: RecipeOption = None,
    workers: Workers = 1,
    unlabeled: Unlabeled = None,
    as_json: Json = False,
) -> None:
    """Train a calibrated model, and measure it on held-out folds."""
    from jobs.train import train

    _end(train(inputs, out, recipe, flags.options(), labels, fit, workers, unlabeled), as_json)


@app.command()
@with_flags
def tune(
    inputs: Inputs,
    out: ModelOut,
    labels: LabelOptions,
    fit: FitOptions,
    pool: PoolOptions,
    flags: ReadFlags,
    recipe: RecipeOption = None,
    trials: Annotated[int, Option(min=1, help="In all, with those of an earlier run.")] = 30,
    workers: Workers = 1,
    as_json: Json = False,
) -> None:
    """Search a recipe's settings, and train a model with the best."""
    from jobs.tune import tune

    _end(tune(inputs, out, recipe, flags.options(), labels, fit, workers, trials, pool), as_json)


@app.command("self-train")
@with_flags
def self_train(
    inputs: Inputs,
    out: ModelOut,
    pool: PoolOptions,
    labels: LabelOptions,
    fit: FitOptions,
    flags: ReadFlags,
    recipe: RecipeOption = None,
    workers: Workers = 1,
    to_label: Annotated[
        int, Option(min=0, max=10_000, help="How many posts to suggest for labelling.")
    ] = 100,
    as_json: Json = False,
) -> None:
    """Train a model, and improve it with pseudo-labels from unlabelled posts."""
    from jobs.self_train import self_train

    reading = flags.options()
    _end(self_train(inputs, out, pool, recipe, reading, labels, fit, workers, to_label), as_json)


@app.command()
@with_flags
def evaluate(
    inputs: Inputs,
    model: Annotated[str, Option(metavar="DIR", help="A saved model's folder, or its URL.")],
    labels: LabelOptions,
    flags: ReadFlags,
    out: Page = None,
    as_json: Json = False,
) -> None:
    """Measure a saved model on labelled posts."""
    from jobs.evaluate import evaluate

    _end(evaluate(inputs, model, flags.options(), labels, out), as_json)


@app.command()
@with_flags
def compare(
    inputs: Inputs,
    recipe: Annotated[list[str], Option(metavar="NAME|FILE", help="Give it once for each.")],
    labels: LabelOptions,
    fit: FitOptions,
    pool: PoolOptions,
    flags: ReadFlags,
    ablate: Annotated[bool, Option("--ablate", help="Also leave out each block in turn.")] = False,
    out: Page = None,
    as_json: Json = False,
) -> None:
    """Run recipes on the same ten folds, and test their differences."""
    from jobs.compare import compare

    _end(compare(inputs, recipe, flags.options(), labels, fit, ablate, out, pool), as_json)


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


def _end(summary: Any, as_json: bool) -> None:
    """For a verb that reads INPUT."""
    _show(summary, as_json)
    raise typer.Exit(3 if summary.rejected else 0)


def _show(summary: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(dataclasses.asdict(summary), default=datetime.isoformat))
    else:
        print(_printable(str(summary)))


def _printable(text: str) -> str:
    """Names from users' files must not steer the terminal."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)  # deltalake colours its errors.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", plain)


def main() -> None:
    # A scheduler's polite stop unwinds like Ctrl-C: work is committed and temporary files go.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        safe = isinstance(error, UsageError | JobError | OSError)
        message = str(error) if safe else f"Failed with {describe(error)}"
        typer.echo(f"harken: {_printable(message)}", err=True)
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None
