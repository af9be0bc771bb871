import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyarrow.fs import PyFileSystem

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import _ObjectStorage
from harken.corpus.io.scratch import scratch
from harken.corpus.store.appender import Appender
from harken.corpus.store.retry import StaleSnapshotError
from harken.corpus.store.store import Store
from tests import helpers
from tests.corpus.store.nights import with_features
from tests.helpers import write


def rows(nights, *texts):
    return with_features(
        next(nights.plan([{"id": t, "text": t} for t in texts]).unscored.batches())
    )


def test_a_stale_writer_commits_nothing_and_leaves_no_file(nights):
    other, same = Store.open(nights.store.name), rows(nights, "a")
    nights.store.append(same)
    with pytest.raises(StaleSnapshotError):
        other.append(same)
    assert nights.plan([{"id": "a", "text": "a"}], store=other).unscored.rows == 0
    assert len(list((nights.folder / "store/posts").glob("*.parquet"))) == 1
    other.append(rows(nights, "b"))
    with pytest.raises(StaleSnapshotError):
        nights.store.append(rows(nights, "b"))
    assert nights["id"] == ["a", "b"]


def test_what_came_before_a_failure_is_committed(nights):
    def tables():
        yield rows(nights, "a")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Appender(nights.store.append).drain(tables())
    assert nights["id"] == ["a"]


def test_other_tools_read_it_and_its_log_holds_no_text(nights):
    nights.run([{"text": "a private matter", "author": "annabel"}])
    table = DeltaTable(nights.folder / "store/posts")
    assert table.to_pyarrow_dataset().to_table()["text"].to_pylist() == ["a private matter"]
    table.create_checkpoint()
    log = b"".join(path.read_bytes() for path in nights.folder.glob("store/*/_delta_log/*"))
    assert b"private" not in log and b"annabel" not in log


def test_a_store_is_its_owners_alone_even_in_a_folder_made_for_it(tmp_path):
    (tmp_path / "store").mkdir(mode=0o755)
    Store.create(str(tmp_path / "store"), "{}", {})
    assert (tmp_path / "store").stat().st_mode & 0o777 == 0o700


def test_two_makers_get_one_store(nights):
    again = Store.create(nights.store.name, '{"other": 1}', {})
    assert (again.key, again.affect) == (nights.store.key, "{}")


def test_a_place_with_other_files_is_refused(tmp_path):
    file = write(tmp_path / "notes.txt", "mine")
    for place in (tmp_path, file):
        assert Store.find(str(place)) is None
        with pytest.raises(UsageError, match=place.name):
            Store.check_room(str(place))


def test_what_pyarrow_writes_reaches_object_storage():
    files, table = PyFileSystem(_ObjectStorage("memory:///")), pa.table({"text": ["a"]})
    with files.open_output_stream("a.parquet") as file:
        pq.write_table(table, file)
    assert pq.read_table(files.open_input_file("a.parquet")) == table


def test_a_newer_format_is_refused(nights):
    table = DeltaTable(nights.folder / "store/posts")
    table.alter.set_table_properties({"harken.format": "2"}, raise_if_not_exists=False)
    with pytest.raises(UsageError, match="Upgrade Harken"):
        Store.open(nights.store.name)


def test_a_store_is_an_input_but_no_part_of_the_folder_around_it(nights):
    nights.run([{"id": 1, "text": "old", "community": "a"}, {"id": 2, "text": "other"}])
    nights.run([{"id": 1, "text": "new"}])
    assert helpers.read(nights.store.name, communities=("a",))["text"] == ["new"]
    for spool in nights.folder.glob("*.parquet"):
        spool.unlink()
    assert helpers.read(nights.folder)["text"] == ["new"]


def test_scratch_folders_of_dead_jobs_go_and_those_of_live_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    dead = write(tmp_path / "harken-tmp-dead/in-use", "").parent
    with scratch() as live, scratch():
        assert (dead.exists(), live.stat().st_mode & 0o777) == (False, 0o700)
    assert not list(tmp_path.iterdir())
