from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from hypothesis import given, settings
from hypothesis import strategies as st

from harken.corpus.errors import UsageError
from harken.corpus.store import tombstones
from harken.corpus.store.delta import Table
from harken.corpus.store.retry import StaleSnapshotError
from harken.corpus.store.store import Store
from harken.jobs.forget import forget
from tests.corpus.store.nights import Nights, with_features

DAY = {"created_at": "2024-03-01 10:00"}
POSTS = [
    DAY | {"id": "zq-1", "author": "Annabel", "text": "marmalade confession"},
    DAY | {"id": "zq-2", "author": "Annabel", "title": "quince heading", "text": "more"},
    DAY | {"id": "b1", "author": "bob", "text": "a reply"},
]


def everything(nights):
    """Every byte of the store, and every value in its Parquet files, which are compressed."""
    files = [path for path in (nights.folder / "store").rglob("*") if path.is_file()]
    values = [str(pq.read_table(p).to_pylist()).encode() for p in files if ".parquet" in p.name]
    return b"".join([*values, *(path.read_bytes() for path in files)]).lower()


def forgetting(nights, **what):
    summary = forget(nights.store.name, **what)
    nights.store = Store.open(nights.store.name)
    return summary


@pytest.mark.parametrize("name", ["Annabel", "u/annabel", "@ANNABEL ", "pseudonym"])
def test_an_author_leaves_every_byte_and_never_comes_back(nights, name):
    nights.run(POSTS)
    nights.run([POSTS[0] | {"text": "damson edit", "author": "anon7", "edited_at": "2024-03-02"}])
    orphan = nights.store.dataset("posts").to_table()
    pq.write_table(orphan, nights.folder / "store/posts/left-by-a-killed-run.parquet")
    DeltaTable(nights.folder / "store/posts").create_checkpoint()
    secrets = [b"annabel", b"anon7", b"marmalade", b"damson", b"quince", b"zq-"]
    assert all(secret in everything(nights) for secret in secrets)

    name = nights.store.pseudonym("table", "Annabel") if name == "pseudonym" else name
    assert forgetting(nights, authors=[name]).erased == 2
    assert [secret for secret in secrets if secret in everything(nights)] == []
    assert forgetting(nights, authors=[name]).erased == 0
    again = [*POSTS, POSTS[0] | {"author": "[deleted]"}, {"author": "annabel", "text": "new"}]
    assert [*nights.plan(again).forgotten.values()] == [4]
    assert (nights.run(again).scored, nights["id"]) == (0, ["b1"])


def test_a_post_goes_and_its_author_stays(nights):
    nights.run(POSTS)
    nights.run(POSTS[:1], source="other")
    with pytest.raises(UsageError, match="--source other --kind post, or --source table"):
        forgetting(nights, posts=["zq-1"])
    assert [forgetting(nights, posts=["zq-1"], source="table").erased for _ in "12"] == [1, 0]
    nights.run(POSTS)
    assert nights["id"] == ["zq-1", "b1", "zq-2"]


def test_a_name_in_two_sources_may_be_two_people(nights):
    nights.run(POSTS)
    nights.run(POSTS, source="other")
    with pytest.raises(UsageError, match="Add --source: other, table"):
        forgetting(nights, authors=["annabel"])
    assert forgetting(nights, authors=[nights.store.pseudonym("other", "Annabel")]).erased == 2
    assert forgetting(nights, authors=["bob"], source="table").erased == 1
    assert forgetting(nights, authors=["annabel"]).erased == 2
    assert [*nights.plan(POSTS, source="renamed").forgotten.values()] == [2]


def test_a_reader_whose_files_were_erased_reads_again(nights):
    nights.run(POSTS)
    reader = Store.open(nights.store.name)
    forgetting(nights, authors=["annabel"])
    plan = reader.despite_erasure(lambda: nights.plan(POSTS, store=reader))
    assert [*plan.forgotten.values()] == [2]


def test_age_is_that_of_writing_or_else_of_arrival(nights):
    now = datetime.now(UTC)
    recent = {"id": "new", "created_at": (now - timedelta(days=2)).isoformat(), "text": "recent"}
    posts = [*POSTS, recent, {"id": "undated", "text": "no time"}]
    nights.run(posts)
    assert forgetting(nights, before=now - timedelta(days=30)).erased == 3
    assert (nights.run(posts).scored, nights["id"]) == (0, ["new", "undated"])
    assert forgetting(nights, before=datetime.now(UTC)).erased == 2
    assert (nights.run(posts).scored, nights["id"]) == (0, [])


def test_a_slip_erases_nothing_and_a_mention_is_reported(nights):
    nights.run([*POSTS, {"id": "m", "text": "Thanks, @annabel!"}, {"text": "annabella is another"}])
    future = datetime.now(UTC) + timedelta(days=1)
    unions = [{"authors": ["bob"], "before": datetime.now(UTC)}, {"authors": ["bob"], "kind": "a"}]
    for what in (
        {"authors": ["bob", "anabel"]},
        {"posts": ["zq"]},
        {"before": future},
        {},
        *unions,
    ):
        with pytest.raises(UsageError) as error:
            forgetting(nights, **what)
        assert "anabel" not in str(error.value)
    assert len(nights["id"]) == 5 and not nights.plan(POSTS).forgotten
    summary = forgetting(nights, authors=["annabel"])
    assert summary.mentions == 1 and "reports and exports" in str(summary)


def test_a_run_that_planned_before_the_erasure_cannot_commit(nights):
    nights.run(POSTS[:1])
    writer = Store.open(nights.store.name)
    rows = with_features(next(nights.plan(POSTS, store=writer).unscored.batches()))
    forgetting(nights, authors=["annabel"])
    with pytest.raises(StaleSnapshotError):
        writer.append(rows)
    assert nights.plan(POSTS, store=writer).unscored.rows == 1
    assert b"quince" not in everything(nights)


def test_a_commit_is_made_even_where_nothing_is_left_to_erase(nights):
    nights.run(POSTS)
    forgetting(nights, authors=["annabel"])
    writer = Store.open(nights.store.name)
    forgetting(nights, authors=["annabel"])
    with pytest.raises(StaleSnapshotError):
        writer.append(with_features(next(nights.plan([{"text": "x"}]).unscored.batches())))


@pytest.mark.parametrize("step", ["_write", "_commit", "_delete"])
def test_an_interrupted_erasure_is_finished_by_the_same_command(nights, monkeypatch, step):
    nights.run(POSTS)
    whole = getattr(Table, step)

    def dying(self, *arguments):
        if self.location.endswith("posts"):
            raise KeyboardInterrupt
        return whole(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Table, step, dying)
        forgetting(nights, authors=["annabel"])
    forgetting(nights, authors=["annabel"])
    assert b"marmalade" not in everything(nights) and nights["id"] == ["b1"]


def test_tombstones_pass_to_a_new_store(nights, tmp_path_factory):
    nights.run(POSTS)
    forgetting(nights, authors=["annabel"])
    new = Nights(tmp_path_factory.mktemp("new"))
    tombstones.inherit(new.store, nights.store)
    assert new.run(POSTS).scored == 1


@settings(max_examples=8)
@given(st.lists(st.sampled_from("abc"), min_size=2, max_size=9), st.integers(1, 4))
def test_all_other_rows_stay_exactly_as_they_were(tmp_path_factory, authors, size):
    nights = Nights(tmp_path_factory.mktemp("store"))
    posts = [{"id": i, "author": name, "text": f"post {i}"} for i, name in enumerate(authors)]
    for start in range(0, len(posts), size):
        nights.run(posts[start : start + size])
    before = nights.store.dataset("posts").to_table().sort_by("id").to_pylist()
    forgetting(nights, authors=authors[:1])
    after = nights.store.dataset("posts").to_table().sort_by("id").to_pylist()
    assert after == [row for row in before if row["author"] != authors[0]]
