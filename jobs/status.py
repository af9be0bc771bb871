"""`harken status`: show what a store holds, and how its last run went."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from harken.corpus.batch import Reject
from harken.corpus.io.database import database
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.format import FORMAT
from harken.corpus.store.predictions import ChosenModel, chosen_models
from harken.corpus.store.runs import Run, history, last_with_news, rejects_of, unusable_files
from harken.corpus.store.store import Store
from harken.jobs.output.terminal import span
from harken.jobs.scoring.affect_choice import recorded_description


@dataclass(frozen=True)
class StatusResult:
    """A store's contents, its models and its last run."""

    store: str
    format: int
    bytes: int
    posts: int
    windows: int
    authors: int
    communities: int
    first: datetime | None
    last: datetime | None
    sources: dict[str, int]
    affect: dict[str, Any]
    models: list[ChosenModel]
    runs: int
    last_run: Run | None
    rejects: list[Reject] | None
    overdue: bool | None
    """Whether a monitor should sound an alarm. It is None unless a time was given to judge from."""
    unusable_files: list[str]
    """The files of which the last run with anything new rejected every row."""

    def __str__(self) -> str:
        sources = ", ".join(f"{name} {count:,}" for name, count in self.sources.items())
        lines = [
            f"Store     {self.store} (format {self.format}, {self.bytes / 1e6:,.1f} MB)",
            f"Posts     {self.posts:,} in {self.windows:,} windows, by {self.authors:,} authors "
            f"in {self.communities:,} communities",
            f"Written   {span(self.first, self.last)}",
            f"Sources   {sources or 'none'}",
        ]
        for name, part in self.affect.items():
            if isinstance(part, dict):
                line = f"{name.capitalize():9} {part['model']} at {part['revision'][:12]}"
                if part.get("adapter"):
                    line += f", with the adapter {part['adapter'][:12]}"
                lines.append(line)
        for choice in self.models:
            lines.append(
                f"Model     {choice.recipe} ({choice.model}) gives each {choice.level} one of "
                + ", ".join(choice.levels)
            )
        run = self.last_run
        if run:
            lines.append(
                f"Last run  {run.finished_at:%Y-%m-%d %H:%M} UTC: {run.scored:,} scored, "
                f"{run.unchanged:,} unchanged, {run.skipped:,} skipped, {run.rejected:,} rejected"
            )
        lines += [f"Unusable  {name}: every row was rejected" for name in self.unusable_files]
        if self.overdue:
            lines.append("Overdue   The runs within --max-age did not go well, or there were none.")
        return "\n".join([*lines, *map(str, self.rejects or [])])


def status(
    location: str, *, with_rejects: bool = False, since: datetime | None = None
) -> StatusResult:
    """Describe a store. With `since`, also judge the runs from then on."""
    store = Store.open(location)
    with naming_damage(location):
        return _describe(store, with_rejects=with_rejects, since=since)


def _is_overdue(store: Store, runs: list[Run], since: datetime) -> bool:
    recent = [run for run in runs if run.finished_at >= since]
    # Running the same command again finds nothing new, and must not clear the alarm.
    news = last_with_news(recent)
    if news and unusable_files(store, news):
        return True
    return not any(run.is_within_limit for run in recent)


def _describe(store: Store, *, with_rejects: bool, since: datetime | None) -> StatusResult:
    with database() as db:
        current = store.attach(db).current
        totals = db.sql(f"""
            SELECT count(*) AS posts, coalesce(sum(len(windows)), 0)::BIGINT AS windows,
                count(DISTINCT (source, author)) FILTER (author IS NOT NULL) AS authors,
                count(DISTINCT community) AS communities,
                min(created_at) AS first, max(created_at) AS last
            FROM {current}
        """).to_arrow_table()
        by_source = f"SELECT source, count(*) FROM {current} GROUP BY source ORDER BY source"
        sources = db.sql(by_source).fetchall()
    runs = history(store)
    description = recorded_description(store)
    news = last_with_news(runs)
    rejects = None
    if with_rejects and runs:
        rejects = list(rejects_of(store, news)) if news else []
    return StatusResult(
        store=store.name,
        format=FORMAT,
        bytes=store.size,
        **totals.to_pylist()[0],
        sources=dict(sources),
        affect={"fingerprint": description.fingerprint} | description.model_dump(exclude_none=True),
        models=list(chosen_models(store).values()),
        runs=len(runs),
        last_run=runs[-1] if runs else None,
        rejects=rejects,
        overdue=None if since is None else _is_overdue(store, runs, since),
        unusable_files=unusable_files(store, news) if news else [],
    )
