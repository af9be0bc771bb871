"""What the commands share: two parameters, and how a summary is printed."""

import dataclasses
import json
from datetime import datetime
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harken.jobs.output.terminal import printable

Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, globs, URLs or stores.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


def end(summary: Any, as_json: bool, max_rejected: int = 0) -> None:
    """For a verb that reads INPUT."""
    show(summary, as_json)
    raise typer.Exit(3 if summary.rejected > max_rejected else 0)


def show(summary: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(dataclasses.asdict(summary), default=datetime.isoformat))
    else:
        print(printable(str(summary)))
