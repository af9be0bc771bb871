"""The command line. Each command imports its job when it runs, so that `--help` is instant."""

import os
from typing import Annotated

import typer

from harken.corpus import VERSION
from harken.corpus.errors import JobError, UsageError, describe
from harken.corpus.io.interrupts import handle_signals
from harken.jobs.cli import scoring, submission, training
from harken.jobs.output.terminal import printable

app = typer.Typer(
    help="Find the posts and authors that need a person's attention.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(scoring.app)
app.add_typer(training.app)
app.add_typer(submission.app)


def _show_version(is_asked_for: bool) -> None:
    if is_asked_for:
        typer.echo(f"harken {VERSION}")
        raise typer.Exit


@app.callback()
def _settle(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    # Whatever a job writes may hold what people wrote, or who they are.
    os.umask(0o077)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def main() -> None:
    """Run the command, and turn an error into a message and an exit status."""
    # A scheduler's polite stop unwinds like Ctrl-C: work is committed and temporary files go.
    handle_signals()
    try:
        app()
    except Exception as error:
        safe = isinstance(error, UsageError | JobError | OSError)
        message = str(error) if safe else f"Failed with {describe(error)}"
        typer.echo(f"harken: {printable(message)}", err=True)
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None
