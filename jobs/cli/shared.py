"""What the commands share: two parameters, and how a summary is printed."""

import dataclasses
import json
import re
from datetime import datetime
from typing import Annotated, Any

import typer
from typer import Argument, Option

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


def printable(text: str) -> str:
    """Names from users' files must not steer the terminal."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)  # deltalake colours its errors.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", plain)
