"""Damage to a store is named by every verb, and repaired without losing a readable post."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from harken.corpus.errors import JobError
from harken.corpus.store import delta as table
from harken.corpus.store import repair
from harken.corpus.store.store import Store
from harken.jobs.check import check
from harken.jobs.export import export
from harken.jobs.forget import forget
from harken.jobs.score import score
from harken.jobs.status import status
from tests.helpers import FORUM, exported, harken, json_lines, write

HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "deleted": Path.unlink,
}


def night(store, number):
    posts = [{"id": f"{number}-{n}", "author": f"w{n}", "text": f"Post {n}"} for n in range(3)]
    folder = Path(store).with_name("in")
    write(folder / f"{number}.jsonl", json_lines(posts))
    return score([str(folder)], store, models=["none"])


def ids(store):
    return sorted(Store.open(store).dataset("posts").to_table()["id"].to_pylist())


def last_entry(store, name="posts"):
    return max(Path(store, name, "_delta_log").glob("*.json"))


def first_line(path):
    path.write_bytes(path.read_bytes().splitlines()[0])


def test_a_commit_reaches_the_disk_after_its_file(store, monkeypatch):
    synced, fsync = [], os.fsync

    def noted(descriptor):
        synced.append(Path(f"/proc/self/fd/{descriptor}").readlink())
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noted)
    night(store, 1)
    posts = Path(store, "posts")
    expected = [*posts.glob("*.parquet"), posts, last_entry(store), posts / "_delta_log"]
    assert [path for path in synced if path.is_relative_to(posts)] == expected


@pytest.mark.parametrize("harm", [*HARMS.values(), first_line])
def test_a_lost_commit_is_named_and_its_posts_come_back_without_the_exports(store, tmp_path, harm):
    night(store, 1), night(store, 2)
    before, entry = ids(store), last_entry(store)
    harm(entry)
    for verb in (
        lambda: night(store, 2),
        lambda: status(store),
        lambda: export(store, str(tmp_path / "out.csv")),
        lambda: forget(store, authors=["w0"]),
    ):
        with pytest.raises(JobError, match=f"posts/_delta_log/{entry.name} is .*harken check"):
            verb()
    assert [each.file for each in check(store).damaged] == [f"posts/_delta_log/{entry.name}"]

    assert check(store, repair=True).damaged == [] == check(store).damaged
    assert ids(store) == before
    assert night(store, 3).scored == 3


@pytest.mark.parametrize("harm", HARMS.values())
def test_the_posts_of_a_lost_file_are_read_again(store, tmp_path, harm):
    night(store, 1)
    [file] = Path(store, "posts").glob("*.parquet")
    night(store, 2)
    before = ids(store)
    harm(file)
    with pytest.raises(JobError, match=file.name):
        export(store, str(tmp_path / "out.csv"))
    summary = check(store, repair=True)
    assert [each.file for each in summary.repaired] == [f"posts/{file.name}"]
    assert "Posts may be lost" in str(summary) and ids(store) == before[3:]
    assert (night(store, 2).scored, ids(store)) == (3, before)


def test_a_flipped_bit_is_found(store):
    night(store, 1)
    [file] = Path(store, "posts").glob("*.parquet")
    content = bytearray(file.read_bytes())
    content[content.index(b"Post 0")] ^= 1
    file.write_bytes(content)
    assert [each.problem for each in check(store).damaged] == ["is garbled"]


@pytest.mark.parametrize("seed", range(6))
def test_whatever_entries_are_lost_each_post_stands_once_and_the_forgotten_stay_so(
    store, monkeypatch, seed
):
    monkeypatch.setattr(table, "SMALL_FILES", 3)
    for number in range(5):
        night(store, number)
        if number == seed:
            forget(store, authors=["w0"])
    before, rng = ids(store), random.Random(seed)
    for name in ("posts", "tombstones", "runs", "files"):
        entries = sorted(Path(store, name, "_delta_log").glob("*.json"))[name == "posts" :]
        for entry in rng.sample(entries, min(2, len(entries))):
            rng.choice(list(HARMS.values()))(entry)

    assert check(store, repair=True).damaged == []
    assert ids(store) == before and status(store).runs == 5
    assert night(store, 4).scored == 0


def test_an_interrupted_repair_still_counts_as_damage(store, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    night(store, 1)
    HARMS["emptied"](last_entry(store))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(repair, "_repair_rows", killed)
        check(store, repair=True)
    with pytest.raises(JobError, match="repair was interrupted"):
        status(store)
    assert check(store, repair=True).damaged == [] and len(ids(store)) == 3


def test_a_cut_checkpoint_is_dropped(store):
    night(store, 1)
    Store.open(store).table("posts").delta.create_checkpoint()
    [checkpoint] = Path(store, "posts/_delta_log").glob("*.parquet")
    HARMS["cut"](checkpoint)
    with pytest.raises(JobError, match=checkpoint.name):
        status(store)
    assert check(store, repair=True).damaged == [] and len(ids(store)) == 3


def test_posts_without_their_log_are_never_taken_for_an_empty_place(store):
    night(store, 1)
    shutil.rmtree(Path(store, "posts/_delta_log"))
    with pytest.raises(JobError, match="is missing"):
        night(store, 1)
    with pytest.raises(JobError, match="lost the store's settings"):
        check(store, repair=True)
    assert len(list(Path(store, "posts").glob("*.parquet"))) == 1


def test_labels_and_the_copies_of_what_ships_are_rebuilt(tmp_path):
    store = tmp_path / "store"
    score([FORUM], str(store))
    before = exported(store)
    [weights] = store.glob("models/*/weights.safetensors")
    lost = [*store.glob("predictions/*.parquet"), *store.glob("adapters/*"), weights]
    for path in lost:
        HARMS["cut"](path)
    found = harken("check", "--store", store, "--json")
    names = {store / each["file"] for each in json.loads(found.stdout)["damaged"]}
    assert (found.returncode, names) == (1, set(lost))

    assert check(str(store), repair=True).damaged == []
    assert exported(store).equals(before)
    HARMS["cut"](weights)
    score([], str(store), models=["starter"])
    assert check(str(store)).damaged == []
