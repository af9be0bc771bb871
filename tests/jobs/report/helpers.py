"""Read a page's data, and add posts to a store without the encoder."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from harken.corpus.store import runs
from harken.corpus.store.format import STORED
from harken.corpus.store.store import Store
from harken.jobs.report import report

LATER = datetime.now(UTC) + timedelta(days=1)


def shown(store, **options):
    out = Path(store).with_name("report.html")
    summary = report(store, str(out), **options)
    data = re.search(r'type="application/json">(.*)</script>', out.read_text())[1]
    return {post["id"]: post for post in json.loads(data)["posts"]}, " ".join(summary.notices)


def copies(store, own, **changes):
    """New posts with a stored post's features, as if a run had just scored them."""
    opened, now = Store.open(store), datetime.now(UTC)
    stored = opened.dataset("posts").to_table().sort_by("revision").to_pylist()
    row = next(row for row in stored if row["id"] == own)
    rows = [row | {"scored_at": now} | each for each in changes["rows"]]
    opened.append(pa.Table.from_pylist(rows, STORED))
    run = runs.Run("r", now, now, len(rows), len(rows), 0, 0, 0, 0, None, [])
    runs.record(opened, run, [], [])
