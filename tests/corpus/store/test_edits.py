import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpus.store.nights import Night, Nights


def post(text, edited=None, **fields):
    edited_at = edited and f"2024-03-{edited:02}"
    return {
        "id": 1,
        "author": "ann",
        "created_at": "2024-03-01",
        "edited_at": edited_at,
        "text": text,
    } | fields


def test_only_new_and_edited_posts_are_scored(nights):
    assert nights.run([post("a"), post("b", id=2), post("b", id=2)]) == Night(2, 0, [])
    assert nights.run([post("a"), post("b", id=2)]) == Night(0, 0, [])
    assert nights.run([post("a"), post("longer", id=2), post("c", id=3)]) == Night(2, 0, [])
    assert nights["text"] == ["a", "longer", "c"]
    assert nights["windows"][1][0]["end"] == len("longer")


def test_without_edit_times_a_text_seen_before_never_wins_again(nights):
    for text in "abc":
        nights.run([post(text)])
    assert nights.run([post("a")], [post("b")]) == Night(0, 0, [])
    assert nights["text"] == ["c"]


def test_two_exports_in_one_run_settle_for_good(nights):
    assert nights.run([post("old")], [post("new")]).scored == 1
    assert nights.run([post("old")], [post("new")]).scored == nights.run([post("old")]).scored == 0
    assert nights["text"] == ["new"]


def test_edit_times_decide_where_there_are_any(nights):
    nights.run([post("second", edited=5)])
    assert nights.run([post("original")], [post("first", edited=3)]).scored == 0
    assert nights.run([post("third", edited=6)]).scored == 1
    assert nights.run([post("second", edited=7)]).scored == 1
    assert nights["text"] == ["second"]


def test_an_edit_time_in_the_future_bars_no_later_edit(nights):
    false = post("fine", edited_at="2099-01-01")
    nights.run([false])
    assert nights.run([post("worse", edited=5)]).scored == 1
    assert nights.run([false], [post("first", edited=3)]) == Night(0, 0, [])
    assert nights.run([post("worst", edited_at="2098-01-01")]).scored == 1
    assert nights.run([post("worse", edited=5)]) == Night(0, 0, [])
    assert nights["text"] == ["worst"]


def test_a_false_edit_time_stays_false_once_it_has_passed(nights, monkeypatch):
    class NextWeek(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=7)

    now = datetime.now(UTC)
    false = post("fine", edited_at=(now + timedelta(days=2)).isoformat())
    nights.run([false])
    monkeypatch.setattr("harken.corpus.store.plan.datetime", NextWeek)
    assert nights.run([post("worse", edited_at=(now + timedelta(days=1)).isoformat())]).scored == 1
    assert nights.run([false]) == Night(0, 0, [])
    assert nights["text"] == ["worse"]


def test_new_details_need_no_scoring_and_empty_ones_erase_nothing(nights):
    nights.run([post("a", votes=1, label="red")])
    assert nights.run([post("a", votes=5, author="[deleted]")]) == Night(0, 1, [])
    assert nights.run([post("a", votes=5)]) == Night(0, 0, [])
    assert (nights["votes"], nights["label"], nights["author"]) == ([5], ["red"], ["ann"])
    assert nights["windows"][0][0]["end"] == 1


@pytest.mark.parametrize(
    "removed",
    [
        {"title": "Hi", "text": "[removed]", "edited": 5},
        {"title": "[ Removed by moderator ]", "text": "[removed]"},
        {"title": "Hi", "text": "[ Removed by Reddit on account of the [policy](/help). ]"},
    ],
)
def test_a_removal_is_no_edit_whichever_comes_first(nights, removed):
    nights.run([post("What I wrote", title="Hi"), post(id=2, **removed)])
    assert nights.run([post(**removed), post("What I wrote", title="Hi", id=2)]).scored == 1
    assert nights["text"] == ["What I wrote"] * 2


def test_an_old_export_does_not_undo_a_change_of_name(nights):
    nights.run([post("a")])
    assert nights.run([post("b", edited=2, author="anon1")]).scored == 1
    assert nights.run([post("a")], [post("b", edited=2)]) == Night(0, 0, [])
    assert nights["author"] == ["anon1"]


def test_an_edit_known_by_its_id_alone_is_noted_and_takes_no_label(nights):
    files = [{"id": 1, "text": "one", "label": "red"}], [{"id": 1, "text": "two"}]
    assert "--source" in nights.plan(*files).notes[0]
    nights.run(*files)
    assert (nights["text"], nights["label"]) == (["two"], [None])


@pytest.mark.parametrize("other", [{"author": "bob"}, {"created_at": "2020-01-01"}])
def test_another_forums_post_with_a_known_id_overwrites_nothing(nights, other):
    nights.run([post("ours")])
    night = nights.run([post("theirs", **other)])
    assert (night.scored, "--source" in night.clashes[0]["reason"]) == (0, True)
    assert nights.run([post("theirs", **other)], source="theirs") == Night(1, 0, [])
    assert nights["text"] == ["ours", "theirs"]


def test_a_renamed_author_and_a_time_without_seconds_are_the_same_post(nights):
    nights.run([post("a", created_at="2024-03-01 09:30:45")])
    assert nights.run([post("a", created_at="2024-03-01 09:30", author="anne")]) == Night(0, 1, [])
    assert nights["author"] == ["anne"]


@pytest.mark.parametrize("shared", [{}, {"date": "2024-03-01", "author": "ann"}])
def test_an_id_that_repeats_in_a_file_merges_no_posts_unseen(nights, shared):
    rows = [{"id": 1, "text": text} | shared for text in ("one", "two")]
    for scored in (1, 0):
        night = nights.run(rows)
        assert (night.scored, [clash["line"] for clash in night.clashes]) == (scored, [2])
    assert nights["text"] == ["one"]


VERSIONS = st.lists(st.tuples(st.integers(1, 3), st.integers(0, 4)), min_size=1, max_size=5)


@settings(max_examples=10)
@given(exports=st.lists(VERSIONS, min_size=1, max_size=3))
def test_in_any_order_of_exports_each_post_ends_at_its_latest_edit(exports):
    files = [[post(f"v{edit}", edit or None, id=own) for own, edit in rows] for rows in exports]
    latest = dict(sorted(pair for rows in exports for pair in rows))
    with tempfile.TemporaryDirectory() as folder:
        nights = Nights(Path(folder))
        for file in files:
            nights.run(file)
        assert nights["text"] == [f"v{edit}" for edit in latest.values()]
        assert nights.run(*files) == Night(0, 0, [])
