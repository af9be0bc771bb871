"""What keeps a night short, and tells a monitor how it went. A text's length is its features."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest
from deltalake import DeltaTable

from harken.corpus.errors import JobError, UsageError
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.reader import Reader
from harken.corpus.store import delta as table
from harken.corpus.store.runs import history
from harken.corpus.store.store import Store
from harken.jobs.forget import forget
from harken.jobs.score import score
from harken.jobs.status import status
from tests.helpers import harken, json_lines, write

POSTS = [{"id": n, "author": f"writer{n}", "text": f"Post {n}"} for n in range(3)]
OTHERS = [
    {"id": 0, "author": "a stranger", "text": "Clashes"},
    {"text": ""},
    {"id": 9, "text": "x"},
]


@pytest.fixture
def opened(monkeypatch):
    names, read_one = [], Reader.read_one

    def noted(self, reading):
        names.append(reading.file.path.rpartition("/")[2])
        return read_one(self, reading)

    monkeypatch.setattr(Reader, "read_one", noted)
    return names


def test_an_unchanged_file_is_not_read_again(tmp_path, store, opened):
    first = write(tmp_path / "in/1.jsonl", json_lines(POSTS) + "{broken\n")
    write(tmp_path / "in/2.jsonl", json_lines(OTHERS))
    write(tmp_path / "in/notes.txt", "Exported by a script")
    inputs = [str(tmp_path / "in")]
    whole = score(inputs, store, models=["none"])
    for _ in range(2):
        opened.clear()
        quick = score(inputs, store)
        assert (opened, quick.files_not_read) == (["notes.txt"], 2)
    assert (quick.read, quick.unchanged) == (whole.read, whole.scored)

    opened.clear()
    write(first, first.read_text().replace("Post 1", "Edit 1"))
    os.utime(first, (0, first.stat().st_mtime + 1))
    assert score(inputs, store).scored == 1 and opened == ["1.jsonl", "2.jsonl", "notes.txt"]
    opened.clear()
    write(tmp_path / "in/0.jsonl", json_lines(POSTS[:1]))
    assert score(inputs, store).files_not_read == 2 and opened == ["0.jsonl", "notes.txt"]
    (tmp_path / "in/0.jsonl").unlink()
    assert score(inputs, store, reading=ReadOptions(source="other")).scored == 4
    forget(store, authors=["writer2"], source="table")
    assert [score(inputs, store).skips["forgotten"] for _ in range(2)] == [1, 1]


def test_an_archive_is_read_again_since_its_account_may_arrive_later(tmp_path, store):
    tweet = {"id_str": "1", "full_text": "Hello", "created_at": "Fri Mar 01 10:00:00 +0000 2024"}
    content = f"window.YTD.tweets.part0 = {json.dumps([{'tweet': tweet}])}"
    inputs = [str(write(tmp_path / "tweets.js", content))]
    assert score(inputs, store, models=["none"]).scored == 1
    assert score(inputs, store).files_not_read == 0


def test_a_file_whose_run_failed_is_read_again(tmp_path, store, monkeypatch):
    inputs = [str(write(tmp_path / "in.jsonl", json_lines(POSTS)))]

    def fail(*_):
        raise JobError("The commit failed.")

    with monkeypatch.context() as patch, pytest.raises(JobError, match="The commit failed"):
        patch.setattr(Store, "append", fail)
        score(inputs, store, models=["none"])
    assert score(inputs, store, models=["none"]).scored == 3


def test_small_files_are_merged_and_an_earlier_snapshot_stays_readable(
    tmp_path, store, monkeypatch
):
    monkeypatch.setattr(table, "SMALL_FILES", 4)

    def night(number):
        posts = write(tmp_path / f"{number}.jsonl", json_lines([{"id": number, "text": "Hello"}]))
        score([str(posts)], store, models=["none"])

    for number in range(3):
        night(number)
    earlier = Store.open(store)
    for path in (tmp_path / "store/posts").glob("*.parquet"):
        os.utime(path, (0, 0))
    night(3)
    assert len(DeltaTable(f"{store}/posts").file_uris()) == 1
    assert earlier.dataset("posts").to_table().num_rows == 3
    monkeypatch.setattr(table, "GRACE_HOURS", 0)
    for number in range(4, 7):
        night(number)
    assert len(list((tmp_path / "store/posts").glob("*.parquet"))) == 1
    ids = Store.open(store).dataset("posts").to_table()["id"].to_pylist()
    assert sorted(ids) == list("0123456") and len(history(Store.open(store))) == 7


def test_a_merge_that_is_overtaken_changes_nothing(nights, monkeypatch):
    monkeypatch.setattr(table, "SMALL_FILES", 2)
    for post in POSTS[:2]:
        nights.run([post])
    late = Store.open(nights.store.name)
    nights.run(POSTS[2:])
    late.compact()
    assert nights["id"] == ["0", "1", "2"]
    assert len(list((nights.folder / "store/posts").glob("*.parquet"))) == 3


def test_a_monitor_can_tell_a_quiet_night_from_a_failed_one(tmp_path, store):
    def overdue(since):
        return status(store, since=since).overdue

    good = str(write(tmp_path / "good.jsonl", json_lines(POSTS) + "{broken\n"))
    evening = datetime.now(UTC)
    assert overdue(evening)
    score([good], store, models=["none"], max_rejected=0)
    assert overdue(evening)
    quiet = harken("score", good, "--store", store, "--json")
    assert (quiet.returncode, json.loads(quiet.stdout)["scored"], overdue(evening)) == (0, 0, False)
    assert harken("forget", "--store", store, "--older-than", "6m").returncode == 2
    late = harken("status", "--store", store, "--max-age", "0s")
    assert late.returncode == 1 and "Overdue" in late.stdout


@pytest.mark.parametrize("limit", [None, 20])
def test_old_exports_do_not_hide_a_night_whose_rows_were_all_rejected(tmp_path, store, limit):
    def night():
        return score([str(tmp_path / "in")], store, models=["none"], max_rejected=limit)

    yesterday = datetime.now(UTC) - timedelta(days=1)
    write(tmp_path / "in/1.jsonl", json_lines(POSTS))
    night()
    bad = write(tmp_path / "in/2.csv", "text,created_at\nOne,soon\nTwo,later\n")
    for rejected in (2, 0):  # A scheduler may run the failed command again.
        assert night().rejected == rejected
        seen = status(store, with_rejects=True, since=yesterday)
        assert (seen.overdue, seen.unusable_files, len(seen.rejects)) == (True, [str(bad)], 2)

    write(tmp_path / "in/3.jsonl", json_lines([{"id": 7, "text": "New"}]))
    night()
    assert not status(store, since=yesterday).overdue


def test_a_rejected_row_is_reported_once_even_if_its_file_is_read_again(tmp_path, store):
    export = write(tmp_path / "export.jsonl", json_lines(POSTS + OTHERS) + "{broken\n")

    def rejected(**options):
        run = score([str(export)], store, **options)
        assert run.read == run.scored + run.unchanged + run.skipped + run.rejected == 7
        assert run.rejected + run.skips.get("rejected in an earlier run", 0) == 2
        return run.rejected

    assert [rejected(models=["none"]), rejected()] == [2, 0]
    forget(store, authors=["writer2"])
    assert [rejected(), rejected(), rejected(reading=ReadOptions(private=True))] == [0, 0, 0]
    assert Store.open(store).dataset("rejects").count_rows() == 2
    assert rejected(reread=True) == 2
    os.utime(export, (0, export.stat().st_mtime + 1))  # Tonight's export, under the same name.
    assert rejected() == 2


def test_a_read_only_store_is_named_before_any_input_is_read(tmp_path, store, opened, monkeypatch):
    inputs = [str(write(tmp_path / "in.jsonl", json_lines(POSTS)))]
    # Root may write anywhere, whatever a folder's mode.
    monkeypatch.setattr(os, "access", lambda path, _: not str(path).endswith("runs/_delta_log"))
    with pytest.raises(UsageError, match="store/runs/_delta_log is read-only"):
        score(inputs, store)
    assert opened == []
