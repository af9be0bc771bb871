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
from harken.jobs.report import notices, queue, trends
from harken.jobs.report.authors import flagged_authors
from harken.jobs.report.cards import make_cards
from harken.jobs.report.facts import gather_facts, urgent_levels
from harken.jobs.scoring.store_models import load_chosen

WINDOW = timedelta(days=7)


@dataclass(frozen=True)
class ReportResult:
    """What the page holds."""

    out: str
    lanes: dict[str, int]
    """The number of posts that belong in each lane. Of the lowest level the page shows a sample."""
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
    store = Store.open(location)
    now = datetime.now(UTC)
    since = since or now - WINDOW
    models = chosen_models(store)
    choice = models.get("post")
    if choice is None:
        raise UsageError(
            f"{location} has no model to rank its posts by. Give it one: "
            + shlex.join(["harken", "score", "--store", location, "--model", "starter"])
        )
    # On the first night, the folder that will hold the downloaded labels is still empty.
    marks = read_labels([path for path in labels if not _is_empty_folder(path)], ReadOptions())
    model = load_chosen(store, choice).model
    with naming_damage(location), database() as db:
        posts = store.attach(db)
        facts, settled = gather_facts(db, store, posts, choice, marks, since)
        left_out = queue.narrow(db, facts, communities, choice.levels)
        lanes, shown = queue.fill_lanes(db, facts, choice.levels, limit, now.date())
        cards = make_cards(db, posts, shown, model)
        authors, flagged = flagged_authors(db, store, posts, facts, models, limit)
        runs = history(store)
        page_notices = [
            *notices.stale(db, facts, posts.current, now),
            *notices.unlabelled(db, facts, location),
            *notices.unread(runs, location),
            *notices.cut(lanes),
            *notices.elsewhere(left_out, " or ".join(urgent_levels(choice.levels))),
            *notices.in_doubt(db, facts),
            *settled.notices,
            *notices.shifted(db, facts, runs),
            *notices.authors_cut(len(authors), flagged),
        ]
        moods = trends.measure_moods(db, facts, posts.current)
        by_day = trends.by_day(db, moods)
        by_community = trends.by_community(db, moods)
    # This name keeps one store's marks apart from another's in a browser, and hides the key.
    store_name = hashlib.sha256(b"report" + store.key).hexdigest()[:16]
    render(
        out,
        "report.html",
        "report.js",
        title="Morning queue",
        now=now,
        since=since,
        model=choice,
        lanes=lanes,
        notices=page_notices,
        authors=authors,
        by_author="author" in models,
        tones={lane.name: lane.tone for lane in lanes},
        days=by_day,
        communities=by_community,
        data={
            "store": store_name,
            "written": now.timestamp(),
            "levels": choice.levels,
            "label_times": settled.label_times,
            "posts": cards,
        },
    )
    return ReportResult(
        out=out,
        lanes={lane.name: lane.posts for lane in lanes},
        shown=len(cards),
        authors=flagged,
        notices=page_notices,
    )


def _is_empty_folder(path: str) -> bool:
    return Path(path).is_dir() and not any(Path(path).glob("[!.]*"))
