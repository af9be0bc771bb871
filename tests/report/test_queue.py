"""Who is in the queue, and what the page says of its data."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from corpus.errors import UsageError
from corpus.store import runs
from corpus.store.store import Store
from corpus.store.tables import STORED
from jobs.export import export
from jobs.forget import forget
from jobs.report import report
from jobs.score import score
from tests.helpers import ROOT, harken, write

LATER = datetime.now(UTC) + timedelta(days=1)


def shown(store, **options):
    out = Path(store).with_name("report.html")
    summary = report(store, str(out), **options)
    data = re.search(r'type="application/json">(.*)</script>', out.read_text())[1]
    return {post["id"]: post for post in json.loads(data)["posts"]}, " ".join(summary.notices)


def copies(store, own, **changes):
    """New posts with a stored post's features, as if a run had just scored them."""
    opened, now = Store.open(store), datetime.now(UTC)
    [row] = [row for row in opened.dataset("posts").to_table().to_pylist() if row["id"] == own]
    rows = [row | {"scored_at": now} | each for each in changes["rows"]]
    opened.append(pa.Table.from_pylist(rows, STORED))
    runs.record(opened, runs.Run("r", now, now, len(rows), len(rows), 0, 0, 0, 0, None, []), [])


def test_an_unanswered_red_post_stays_until_handled_or_answered_by_another(store, tmp_path):
    old = shown(store, since=LATER)[0]
    assert {"113", "128"} <= old.keys() and {post["lane"] for post in old.values()} == {"red"}
    reply = {"id": "own", "parent": "128", "author": "ashgrove", "thread": "128"}
    copies(store, "103", rows=[reply, reply | {"id": "other", "parent": "113", "author": "pell"}])
    copies(store, "103", rows=[reply | {"id": "bot", "author": "AutoModerator"}])
    score([], store)
    assert shown(store, since=LATER)[0].keys() == old.keys() - {"113"}
    copies(store, "113", rows=[{"revision": 2, "edited_at": LATER}])
    assert "113" in shown(store, since=LATER)[0]
    (tmp_path / "empty").mkdir()
    assert "128" in shown(store, labels=[str(tmp_path / "empty")])[0]
    header = "source,kind,id,text_mark,label,handled\n"
    marks = [
        str(write(tmp_path / "a.csv", f"{header}table,post,128,{old['128']['text_mark']},,yes"))
    ]
    assert "128" not in shown(store, labels=marks)[0]
    copies(store, "128", rows=[{"revision": 2, "digest": "edited"}])
    assert "128" in shown(store, labels=marks)[0]


def test_a_rerun_hides_nobody_and_a_post_without_a_label_is_unsure(store, tmp_path):
    before = shown(store)
    assert score([str(ROOT / "examples/forum.csv")], store).scored == 0
    assert shown(store) == before and before[1] == ""
    copies(store, "103", rows=[{"id": "fresh"}])
    posts, notices = shown(store)
    assert posts["fresh"]["lane"] == "unsure" and "1 posts have no label yet" in notices
    assert export(store, str(tmp_path / "out.csv")).unlabelled == 1


def test_notices_of_a_cut_lane_old_posts_and_a_shifted_mix(store):
    posts, notices = shown(store, limit=2, communities=["Tough-Times"])
    assert "The amber lane shows 2 of" in notices and "the newest post is from 7 March" in notices
    assert {post["community"] for post in posts.values()} == {"tough-times"}
    copies(store, "128", rows=[{"id": f"new{i}"} for i in range(40)])
    score([], store)
    assert "departs from earlier nights" in (notices := shown(store)[1])
    assert "red is 100.0% of posts" in notices


def test_a_store_that_nothing_has_read_into_is_stale(store, monkeypatch):
    monkeypatch.setattr("jobs.report.notices._RUN_IS_LATE", timedelta(0))
    assert "The data is stale" in shown(store)[1]


def test_a_forgotten_author_is_in_no_report_and_keeps_no_prediction(store):
    before = Store.open(store).dataset("predictions").count_rows()
    done = harken("forget", "--store", store, "--author", "ashgrove", "--json")
    assert json.loads(done.stdout)["erased"] == 1
    assert Store.open(store).dataset("predictions").count_rows() == before - 1
    summary = score([str(ROOT / "examples/forum.csv")], store)
    assert (summary.skips["forgotten"], summary.unchanged, summary.read) == (1, 31, 33)
    assert "128" not in shown(store)[0]
    forget(store, before=datetime.now(UTC))
    assert shown(store)[0] == {}


def test_refusals(store, tmp_path):
    with pytest.raises(UsageError, match=r"must end in \.html"):
        report(store, str(tmp_path / "report.csv"))
    with pytest.raises(UsageError, match="no post in the communities"):
        shown(store, communities=["elsewhere"])
    score([], store, models=["none"])
    with pytest.raises(UsageError, match="--model starter"):
        shown(store)
