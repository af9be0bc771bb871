"""`harken report`: write the page that shows moderators whom to answer first."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harken.corpus.errors import UsageError
from harken.corpus.io.database import database
from harken.corpus.reading.label_files import read_labels
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.predictions import chosen_models
from harken.corpus.store.runs import history
from harken.corpus.store.store import Store
from harken.jobs.output.pages import check_page, render
from harken.jobs.report import facts, notices, queue, trends
from harken.jobs.report.authors import to_look_at
from harken.jobs.report.cards import cards
from harken.jobs.report.marks import times_of_labels
from harken.jobs.scoring.store_models import load_chosen

WINDOW = timedelta(days=7)


@dataclass(frozen=True)
class ReportResult:
    out: str
    lanes: dict[str, int]
    """The posts that belong in each. Of the lowest level the page shows a sample."""
    shown: int
    authors: int
    notices: list[str]

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {lane}" for lane, count in self.lanes.items())
        return "\n".join([f"Wrote {self.out}: {counts}; {self.authors:,} authors.", *self.notices])


def report(
    location: str,
    out: str,
    *,
    since: datetime | None = None,
    labels: Sequence[str] = (),
    communities: Sequence[str] = (),
    limit: int = 1000,
) -> ReportResult:
    """Write the queue of the store at `location` to the page `out`."""
    check_page(out)
    store, now = Store.open(location), datetime.now(UTC)
    models = chosen_models(store)
    if (choice := models.get("post")) is None:
        raise UsageError(
            f"{location} has no model to rank its posts by. Give it one: "
            + shlex.join(["harken", "score", "--store", location, "--model", "starter"])
        )
    # On the first night, the folder that will hold the downloaded labels is still empty.
    labels = [each for each in labels if not Path(each).is_dir() or any(Path(each).glob("[!.]*"))]
    marks, since = read_labels(labels, ReadOptions()), since or now - WINDOW
    model = load_chosen(store, choice).model
    with naming_damage(location), database() as db:
        about_marks = facts.gather(db, store, choice, marks, since)
        left_out = queue.narrow(db, communities, choice.levels)
        lanes = queue.lanes(db, choice.levels, limit, now.date())
        posts = cards(db, model)
        runs = history(store)
        said = [
            *notices.stale(db, runs, now, location),
            *notices.cut(lanes),
            *notices.elsewhere(left_out, " or ".join(facts.urgent_levels(choice.levels))),
            *notices.in_doubt(db),
            *about_marks,
            *notices.shifted(db, runs),
        ]
        label_times = times_of_labels(db)
        authors, flagged = to_look_at(db, store, models, limit)
        if flagged > len(authors):
            said.append(
                f"The page shows {limit:,} of {flagged:,} authors. For more, raise --limit."
            )
        trends.measure(db)
        days, by_community = trends.by_day(db), trends.by_community(db)
    # It keeps one store's marks apart from another's in a browser, and does not reveal the key.
    name = hashlib.sha256(b"report" + store.key).hexdigest()[:16]
    render(
        out,
        "report.html",
        "report.js",
        title="Morning queue",
        now=now,
        since=since,
        model=choice,
        lanes=lanes,
        notices=said,
        authors=authors,
        by_author="author" in models,
        tones={lane.name: lane.tone for lane in lanes},
        days=days,
        communities=by_community,
        data={
            "store": name,
            "written": now.timestamp(),
            "levels": choice.levels,
            "label_times": label_times,
            "posts": posts,
        },
    )
    return ReportResult(out, {lane.name: lane.posts for lane in lanes}, len(posts), flagged, said)
