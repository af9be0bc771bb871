"""What the commands share: two parameters, and how a result is printed."""

from typing import Annotated

import typer
from typer import Argument, Option

from harken.jobs.output.results import to_json
from harken.jobs.output.terminal import printable

Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, globs, URLs or stores.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


def show(result: object, as_json: bool) -> None:
    """Print a verb's result on stdout."""
    print(to_json(result) if as_json else printable(str(result)))


def exit_if_rejected(rejected: int, allowed: int | None = None) -> None:
    """Exit with status 3 if more rows of INPUT were rejected than are allowed."""
    if rejected > (allowed or 0):
        raise typer.Exit(3)
