"""Make a store's damaged tables whole again, keeping every row that can still be read."""

import json
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError
from pyarrow import fs

from harken.corpus.errors import JobError
from harken.corpus.io.database import Database, database, with_places
from harken.corpus.io.locations import absolute, filesystem, replacing
from harken.corpus.io.sql import new_table
from harken.corpus.schema import KEY
from harken.corpus.store.damage import REPAIRING, Damage, is_readable
from harken.corpus.store.delta import Table
from harken.corpus.store.erasure import erase
from harken.corpus.store.format import SHAPES
from harken.corpus.store.log import FOLDER, LAST_CHECKPOINT, Log, entry_path
from harken.corpus.store.store import Store

_IDENTITY = {
    "posts": (*KEY, "revision"),
    "tombstones": ("salt", "mark", "before"),
    "choices": ("chosen_at", "level"),
    "runs": ("run",),
    "rejects": ("run", "file", "line", "reason"),
}
"""What tells rows apart, in the tables that cannot be derived from the others."""


def repair_tables(store: str, damage: Sequence[Damage]) -> None:
    """Repair the tables that the damage lies in. If it is interrupted, it can be run again."""
    location = absolute(store)
    bad: dict[str, list[str]] = {}
    for fault in damage:
        bad.setdefault(fault.folder, []).append(fault.file.partition("/")[2])
    damaged = [name for name in SHAPES if name in bad]
    if not damaged:
        return
    _refuse_lost_settings(store, bad.get("posts", []))

    for name in damaged:
        _write(f"{location}/{name}/{REPAIRING}", b"")
    for name in damaged:
        _repair_rows(_with_mended_log(f"{location}/{name}", name, bad[name]), name)

    opened = Store(store)
    if "posts" in damaged or "tombstones" in damaged:
        erase(opened, names=[])  # A rescued file may hold posts that were forgotten.
    if "posts" in damaged:
        opened.table("files").clear()  # So that the next run reads the lost posts again.
    opened.table("runs").note_versions(opened.versions())
    for name in damaged:
        filesystem(location).delete_file(f"{name}/{REPAIRING}")


def _refuse_lost_settings(store: str, bad: Sequence[str]) -> None:
    """Stop before any change if the store's key and the name of its affect model are gone."""
    log = Log.listed(filesystem(f"{absolute(store)}/posts"))
    starts = {entry_path(0), *log.checkpoints.values()}
    if FOLDER in bad or not starts.difference(bad):
        raise JobError(
            f"{store.rstrip('/')}/posts/{FOLDER} has lost the store's settings, which nothing can "
            "rebuild. Restore it from a backup, or score the inputs into a new store and run each "
            "harken forget again."
        )


def _with_mended_log(location: str, name: str, bad: Sequence[str]) -> Table:
    """Put an empty commit in the place of each bad entry, or else start the log anew."""
    files = filesystem(location)
    present = Log.listed(files).sizes
    in_log = [path for path in bad if path.startswith(f"{FOLDER}/")]
    for path in in_log:
        if path.endswith(".json"):
            _write(f"{location}/{path}", json.dumps({"commitInfo": {}}).encode())
    # Without the hint of the last checkpoint, a reader finds the last that is left.
    for path in {*in_log, LAST_CHECKPOINT} & present.keys():
        if not path.endswith(".json"):
            files.delete_file(path)

    try:
        return Table(location, SHAPES[name])
    except DeltaError:
        if name == "posts":
            raise
    for path in Log.listed(files).sizes:
        files.delete_file(path)
    Table.create(location, SHAPES[name], {})
    return Table(location, SHAPES[name])


def _repair_rows(table: Table, name: str) -> None:
    """Drop the unreadable files, and bring back the rows of files that the log has lost."""
    listing = table.files.get_file_info(fs.FileSelector(""))
    present = sorted(info.path for info in listing if info.extension == "parquet")
    readable = [path for path in present if is_readable(table.files, path)]
    used = table.sizes()
    intact = [path for path in readable if path in used]
    unused = [path for path in readable if path not in used]
    if name not in _IDENTITY:
        table.replace([path for path in used if path not in intact], [])
        return

    with database() as db:
        rows = _DistinctRows(db, table, _IDENTITY[name])
        # A lost entry may also have removed a file, whose rows then stand in another too.
        whole = {path for path in intact if rows.take_if_all_new(path)}
        others = [path for path in (*intact, *unused) if path not in whole]
        table.replace([path for path in used if path not in whole], rows.new_in(others))


class _DistinctRows:
    """A pass through a table's files that takes each row only once."""

    def __init__(self, db: Database, table: Table, identity: Sequence[str]) -> None:
        self._db = db
        self._table = table
        self._identity = list(identity)
        self._key = f"md5_number(row({', '.join(identity)})::VARCHAR)"
        self._taken = new_table(db, "taken", "SELECT NULL::UHUGEINT AS key LIMIT 0")

    def take_if_all_new(self, path: str) -> bool:
        """Take the file's rows if none was taken before, and say whether that was so."""
        keys = self._read(path, self._identity)
        if len(self._new_places(keys)) < len(keys):
            return False
        self._take(keys)
        return True

    def new_in(self, paths: Sequence[str]) -> Iterator[pa.Table]:
        """Take and yield the rows of these files that were not taken before."""
        for path in paths:
            places = self._new_places(self._read(path, self._identity))
            if len(places):
                rows = self._read(path).take(places)
                self._take(rows)
                yield rows

    def _read(self, path: str, columns: list[str] | None = None) -> pa.Table:
        with self._table.files.open_input_file(path) as file:
            return pq.read_table(file, columns=columns)

    def _new_places(self, rows: pa.Table) -> pa.ChunkedArray:
        self._db.register("offered", with_places(rows.select(self._identity)))
        query = f"""
            WITH keyed AS (SELECT place, {self._key} AS key FROM offered)
            SELECT place FROM keyed
            ANTI JOIN (FROM {self._taken} SEMI JOIN keyed USING (key)) USING (key)
            ORDER BY place
        """
        return self._db.sql(query).to_arrow_table()["place"]

    def _take(self, rows: pa.Table) -> None:
        self._db.register("offered", rows.select(self._identity))
        self._db.execute(f"INSERT INTO {self._taken} SELECT {self._key} FROM offered")


def _write(location: str, content: bytes) -> None:
    with replacing(location) as file:
        file.write(content)
