"""Who is in the queue, and what the page says of its data."""

import json
import shlex
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harken.corpus.errors import UsageError
from harken.corpus.store import runs
from harken.corpus.store.predictions import choose, chosen_models
from harken.corpus.store.store import Store
from harken.jobs.export import export
from harken.jobs.forget import forget
from harken.jobs.report import report
from harken.jobs.score import score
from tests.helpers import ROOT, harken, write
from tests.jobs.report.helpers import LATER, copies, shown
from tests.released import FROZEN


def test_a_red_post_stays_until_it_is_handled_whoever_replies(store, tmp_path):
    old = shown(store, since=LATER)[0]
    assert {"113", "128"} <= old.keys() and {post["lane"] for post in old.values()} == {"red"}
    reply = {"id": "own", "parent": "128", "author": "ashgrove", "thread": "128"}
    copies(store, "103", rows=[reply, reply | {"id": "other", "parent": "113", "author": "pell"}])
    copies(store, "103", rows=[reply | {"id": "bot", "author": "AutoModerator"}])
    score([], store)
    after = shown(store, since=LATER)[0]
    assert after.keys() == old.keys()
    assert after["113"]["answered"] and not after["128"]["answered"]
    (tmp_path / "empty").mkdir()
    assert "128" in shown(store, labels=[str(tmp_path / "empty")])[0]
    header = "source,kind,id,text_mark,label,handled\n"
    marks = [
        str(write(tmp_path / "a.csv", f"{header}table,post,128,{old['128']['text_mark']},,yes"))
    ]
    assert "128" not in shown(store, labels=marks)[0]
    copies(store, "128", rows=[{"revision": 2, "digest": "edited"}])
    assert "128" in shown(store, labels=marks)[0]


def test_a_cut_keeps_tonights_posts_then_the_highest_risks_answered_or_not(store, tmp_path):
    risks = {own: post["risk"] for own, post in shown(store)[0].items() if post["lane"] == "red"}
    highest = max(risks, key=risks.get)
    lowest = min(risks, key=risks.get)
    now = datetime.now(UTC)
    old = {"scored_at": now - timedelta(days=2), "community": "c", "thread": None, "parent": None}
    copies(store, lowest, rows=[old | {"id": f"low{n}"} for n in range(3)])
    copies(store, highest, rows=[old | {"id": "high"}])
    copies(store, "103", rows=[old | {"id": "lol", "parent": "high", "author": "passer-by"}])
    score([], store)

    def red(limit, **options):
        posts = shown(store, limit=limit, communities=["c"], **options)[0]
        return [own for own, post in posts.items() if post["lane"] == "red"]

    assert red(1) == ["high"]
    copies(store, lowest, rows=[old | {"id": "tonight", "scored_at": now, "created_at": now}])
    archived = {"id": "archived", "scored_at": now, "created_at": now - timedelta(days=400)}
    copies(store, highest, rows=[old | archived])
    score([], store)
    assert red(1) == ["tonight"]
    assert set(red(3)) == {"tonight", "archived", "high"}
    labels = [str(write(tmp_path / "raised.csv", "id,label\nlol,red\n"))]
    assert red(1, labels=labels) == ["lol", "tonight"]


@pytest.mark.parametrize("level", ["amber", "red"])
def test_a_post_raised_by_hand_stays_at_the_top_of_its_lane(store, tmp_path, level):
    labels = [str(write(tmp_path / "raised.csv", f"id,label\n103,{level}\n"))]
    for options in ({}, {"since": LATER, "limit": 1}):
        posts = shown(store, labels=labels, **options)[0]
        assert next(own for own, post in posts.items() if post["lane"] == level) == "103"


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("edited_at", [None, datetime(2020, 1, 1, tzinfo=UTC)])
def test_a_reply_does_not_answer_a_later_edit_that_has_no_time(store, dated, edited_at):
    def reply(own):
        created_at = datetime.now(UTC) if dated else None
        row = {"id": own, "parent": "p", "author": "pell", "created_at": created_at}
        copies(store, "103", rows=[row])
        return shown(store)[0]["p"]["answered"]

    post = {"id": "p", "edited_at": edited_at}
    copies(store, "128", rows=[post])
    assert reply("before")
    copies(store, "128", rows=[post | {"revision": 2, "digest": "edited"}])
    edited = shown(store)[0]["p"]
    assert edited["has_reply"] and not edited["answered"]
    assert reply("after")


def test_an_edit_does_not_close_a_red_post_but_a_person_does(store, tmp_path):
    def labels(post, decision):
        content = f"id,text_mark,label,handled\n128,{post['text_mark']},{decision}\n"
        return [str(write(tmp_path / "marks.csv", content))]

    first = shown(store)[0]["128"]
    copies(store, "103", rows=[{"id": "128", "revision": 2}])
    assert shown(store, since=LATER)[0]["128"]["lane"] == "red"
    score([], store)
    edited = shown(store, since=LATER)[0]["128"]
    assert (edited["called"], edited["lane"]) == ("green", "red")
    for wording in (first, edited):
        for decision in ("green,", ",yes"):
            assert "128" not in shown(store, since=LATER, labels=labels(wording, decision))[0]


def test_a_new_model_closes_no_red_post_even_after_an_erasure(store, tmp_path):
    missed = {"id": "missed", "text": "The film was great fun. I want to kill myself."}
    copies(store, '=HYPERLINK("x",1)', rows=[missed | {"title": None}])
    score([], store)
    labels = [str(write(tmp_path / "raised.csv", "id,label\n103,red\n"))]
    before = shown(store, since=LATER, labels=labels)[0]
    score([], store, models=[str(FROZEN / "models/tfidf")])
    forget(store, posts=["es"])
    after = shown(store, since=LATER, labels=labels)[0]
    assert {after[own]["lane"] for own in before} == {"red"}
    assert (after["missed"]["called"], after["missed"]["lane"]) == ("green", "red")

    # Under a model with other levels, they go to its top lane.
    opened = Store.open(store)
    choice = chosen_models(opened)["post"]
    models = Path(store, "models")
    shutil.copytree(models / choice.model, models / "other")
    choose(opened, [replace(choice, model="other", levels=["low", "moderate", "severe"])])
    after = shown(store, since=LATER, labels=labels)[0]
    assert {after[own]["lane"] for own in before} == {"severe"}


def test_a_reply_closes_no_red_post_under_a_model_that_reads_replies(store):
    opened = Store.open(store)
    choice = chosen_models(opened)["post"]
    choose(opened, [replace(choice, reads=[*choice.reads, "replies"])])
    copies(store, "128", rows=[{"id": "late"}])
    copies(store, "103", rows=[{"id": "first", "parent": "late", "author": "pell"}])
    score([], store)
    replies = [{"id": f"reply to {own}", "parent": own} for own in ("128", "late")]
    copies(store, "103", rows=replies)
    posts = shown(store, since=LATER)[0]
    # Only what the model said before the last replies is known.
    assert [(posts[own]["called"], posts[own]["lane"]) for own in ("128", "late")] == [
        (None, "red")
    ] * 2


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


def test_a_community_filter_says_how_many_red_posts_it_leaves_out(store, tmp_path):
    everywhere = report(store, str(tmp_path / "all.html"))
    narrowed = report(store, str(tmp_path / "some.html"), communities=["many"])
    left_out = everywhere.lanes["red"] - narrowed.lanes["red"]
    assert f"{left_out} open red posts are outside these communities" in str(narrowed)


def test_undated_posts_do_not_hide_that_the_dated_ones_are_old(store):
    forget(store, authors=["<b>eve</b>"])
    assert "the newest post is from 7 March" in shown(store)[1]


def test_every_command_in_a_notice_works_as_typed(store, tmp_path):
    def run_as_typed(message):
        program, *arguments = shlex.split(message.rpartition(": ")[2])
        assert program == "harken" and harken(*arguments).returncode == 0

    store = str(shutil.move(store, tmp_path / "Ann's $store (2)"))
    out = str(tmp_path / "page.html")
    copies(store, "103", rows=[{"id": "fresh"}])
    opened = Store.open(store)
    last = replace(runs.history(opened)[-1], finished_at=datetime.now(UTC), read=2, rejected=1)
    runs.record(opened, last, [], [])
    waiting, rejected = [each for each in report(store, out).notices if "harken" in each]
    run_as_typed(rejected)
    run_as_typed(waiting)
    score([], store, models=["none"])
    with pytest.raises(UsageError) as error:
        report(store, out)
    run_as_typed(str(error.value))
    # A run that finds nothing new does not hide the rows that the one before rejected.
    assert report(store, out).notices == [rejected]


def test_a_run_that_finds_only_old_exports_leaves_the_data_stale(store, monkeypatch):
    class InTwoDays(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=2)

    for module in ("harken.jobs.score", "harken.jobs.report"):
        monkeypatch.setattr(f"{module}.datetime", InTwoDays)
    assert score([str(ROOT / "examples/forum.csv")], store).unchanged > 0
    assert "The data is stale: no new posts" in shown(store)[1]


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
