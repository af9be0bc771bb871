"""The commands that read posts into a store, and that read or change a store."""

import math
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from harken.jobs.cli.common import Inputs, Json, exit_if_rejected, show
from harken.jobs.cli.flags import with_flags
from harken.jobs.cli.read_options import ReadFlags, listed, moment
from harken.jobs.runtime.resources import Placement

app = typer.Typer()
StoreOption = Annotated[str, Option("--store", metavar="DIR", help="A folder or a URL.")]


@app.command()
@with_flags
def score(
    store: StoreOption,
    flags: ReadFlags,
    placement: Placement,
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
    max_rejected: Annotated[
        int | None, Option(min=0, help="With no more rejected rows than this, exit with 0.")
    ] = None,
    reread: Annotated[bool, Option("--reread", help="Also read unchanged files.")] = False,
    as_json: Json = False,
) -> None:
    """Score new and edited posts into a store, and label them with its model."""
    from harken.jobs.score import score

    result = score(
        inputs or [],
        store,
        reading=flags.options(),
        affect=affect,
        models=model or [],
        commit_seconds=commit_seconds,
        max_rejected=max_rejected,
        reread=reread,
        placement=placement,
    )
    show(result, as_json)
    exit_if_rejected(result.rejected, allowed=max_rejected)


@app.command()
@with_flags
def inspect(
    inputs: Inputs,
    flags: ReadFlags,
    whole: Annotated[bool, Option("--all", help="Read it all, however long it takes.")] = False,
    as_json: Json = False,
) -> None:
    """Show what would be read, without scoring it."""
    from harken.jobs.inspect import SAMPLE_SECONDS, inspect

    result = inspect(inputs, flags.options(), seconds=math.inf if whole else SAMPLE_SECONDS)
    show(result, as_json)
    exit_if_rejected(result.rejected)


@app.command()
def export(
    store: StoreOption,
    out: Annotated[str, Option(metavar="FILE", help="A .parquet, .csv or .jsonl file.")],
    level: Annotated[Literal["post", "author"], Option(help="What a row stands for.")] = "post",
    with_text: Annotated[bool, Option("--with-text", help="Add titles and texts.")] = False,
    as_json: Json = False,
) -> None:
    """Write each post's or author's scores to a file."""
    from harken.jobs.export import export

    show(export(store, out, with_text=with_text, level=level), as_json)


@app.command()
def status(
    store: StoreOption,
    rejects: Annotated[bool, Option("--rejects", help="List the last run's rejects.")] = False,
    max_age: Annotated[
        str | None,
        Option(metavar="AGE", help="Exit with 1 unless a run went well within 26h, say."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a store holds, and how its last run went."""
    from harken.jobs.status import status

    since = moment("--max-age", max_age, units="dhms")
    result = status(store, with_rejects=rejects, since=since)
    show(result, as_json)
    raise typer.Exit(1 if result.overdue else 0)


@app.command()
def check(
    store: StoreOption,
    repair: Annotated[
        bool, Option("--repair", help="Drop what is unreadable, and rebuild what is derived.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Read every file of a store, and name those that are damaged."""
    from harken.jobs.check import check

    result = check(store, repair=repair)
    show(result, as_json)
    raise typer.Exit(1 if result.damaged else 0)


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
    from harken.jobs.report import report

    start = moment("--since", since)
    result = report(
        store, out, since=start, labels=labels or [], communities=listed(community), limit=limit
    )
    show(result, as_json)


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
    from harken.jobs.forget import forget

    before = moment("--older-than", older_than)
    result = forget(
        store, authors=author or [], posts=post or [], before=before, source=source, kind=kind
    )
    show(result, as_json)
