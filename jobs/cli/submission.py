"""The command that runs another on a cluster."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harken.corpus.errors import UsageError
from harken.jobs.cli.common import Json

app = typer.Typer()


@app.command()
def submit(
    context: typer.Context,
    arguments: Annotated[
        list[str], Argument(metavar="-- VERB...", help="Any other command, without `harken`.")
    ],
    address: Annotated[
        str,
        Option(metavar="URL", envvar=["RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"], help="Jobs API."),
    ],
    detach: Annotated[
        bool, Option("--detach", help="Print the job's id once it is accepted, and leave it.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run a command on a Ray cluster, and end as it ends."""
    root: Any = context.find_root()
    verb, *rest = (arguments[1:] if arguments[0] == "harken" else arguments) or [""]
    command = root.command.get_command(root, verb)
    if verb == "submit" or command is None:
        raise UsageError(f"`{verb}` is not a command to submit. `harken --help` lists them.")
    given = command.make_context(verb, [*rest], root).params
    from harken.jobs.submit.client import submit

    if as_json:
        rest.insert(0, "--json")
    outcome = submit(address, [verb, *rest], list(_paths(command, given)), detach)
    if outcome.status is None:
        print(json.dumps({"job": outcome.job}) if as_json or given["as_json"] else outcome.job)
    print(outcome.stdout, end="")
    raise typer.Exit(outcome.status or 0)


def _paths(command: Any, given: dict[str, Any]) -> Iterator[str]:
    """List the local paths among the arguments. A metavar such as `NAME|FILE` marks them."""
    from harken.corpus.io.locations import is_remote

    for parameter in command.params:
        kinds = (parameter.metavar or "").split("|")
        if not any(kind.startswith(("INPUT", "DIR", "FILE")) for kind in kinds):
            continue
        values = given[parameter.name] or []
        for value in map(str, values if isinstance(values, list | tuple) else [values]):
            is_name = "NAME" in kinds and not (Path(value).exists() or Path(value).is_absolute())
            if not (is_remote(value) or value in kinds or is_name):
                yield value
