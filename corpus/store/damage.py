"""Find the files of a store's tables that are missing, cut off or garbled."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError
from pyarrow import fs

from harken.corpus.errors import JobError
from harken.corpus.io.locations import absolute, filesystem
from harken.corpus.store.delta import Table
from harken.corpus.store.format import FEATURE_CACHE, SHAPES, TABLES
from harken.corpus.store.log import FOLDER, Log
from harken.corpus.store.retry import StaleSnapshotError, retry_if_stale

REPAIRING = "_repairing"
"""A file that stands in a table's folder until its repair is finished."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class Damage:
    """A bad file of a store, and what is wrong with it."""

    file: str
    """The path inside the store."""
    problem: str

    @property
    def folder(self) -> str:
        """The table or other part of the store that the file belongs to."""
        return self.file.partition("/")[0]


def find_damage(store: str, *, thorough: bool = False) -> list[Damage]:
    """List the bad files of every table.

    The quick search compares each log with a listing. A `thorough` one also reads every byte.
    """
    location = absolute(store)
    reached: dict[str, int] = {}
    damage = []
    # `runs` comes first, so that a run which ends meanwhile cannot make another table look short.
    for name in SHAPES:
        files = filesystem(f"{location}/{name}")
        log = Log.listed(files)
        if name == FEATURE_CACHE and not log.entries:
            continue

        faults = log.faults(reached.get(name, 0), thorough=thorough)
        try:
            table = Table(f"{location}/{name}", SHAPES[name])
            faults |= retry_if_stale(partial(_data_faults, table, thorough=thorough))
            if name == "runs":
                reached = table.noted_versions(TABLES)
        except (DeltaError, OSError) as error:
            faults = log.faults(reached.get(name, 0), thorough=True)
            if not faults and isinstance(error, OSError):
                raise
            faults = faults or {FOLDER: "cannot be read"}
        if files.get_file_info(REPAIRING).is_file:
            faults[REPAIRING] = "shows that a repair was interrupted"
        damage += [Damage(f"{name}/{path}", problem) for path, problem in sorted(faults.items())]
    return damage


def refuse_damage(store: str, *, thorough: bool = False) -> None:
    """Raise an error that names the store's bad files, if it has any."""
    damage = find_damage(store, thorough=thorough)
    if not damage:
        return
    named = [f"{store.rstrip('/')}/{bad.file} {bad.problem}" for bad in damage[:_MOST_NAMED]]
    if len(damage) > _MOST_NAMED:
        named.append(f"{len(damage) - _MOST_NAMED:,} more files are bad")
    raise JobError(f"The store is damaged: {'; '.join(named)}. {how_to_repair(store)}") from None


def how_to_repair(store: str) -> str:
    """Say what a user can do about a damaged store."""
    return f"Restore it from a backup, or run: harken check --store {shlex.quote(store)} --repair"


@contextmanager
def naming_damage(*stores: str) -> Iterator[None]:
    """Turn a failed read into the name of the garbled file, which no library's error gives."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        # Arrow's errors of decoding have no number. One that has, such as a full disk, is plain.
        if getattr(error, "errno", None) is None:
            for store in stores:
                if Log.listed(filesystem(f"{absolute(store)}/posts")).entries:
                    refuse_damage(store, thorough=True)
        raise


def is_readable(files: fs.FileSystem, path: str) -> bool:
    """Read a whole Parquet file, and say whether it decodes and matches its checksums."""
    with files.open_input_file(path) as file:
        content = file.read()
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        for group in range(parquet.num_row_groups):
            parquet.read_row_group(group).validate(full=True)
    except (pa.ArrowException, OSError):
        return False
    return True


def _data_faults(table: Table, *, thorough: bool) -> dict[str, str]:
    """Say what is wrong with each bad file that the table's log names."""
    present = {info.path: info.size for info in table.files.get_file_info(fs.FileSelector(""))}
    faults = {}
    for path, size in table.sizes().items():
        try:
            if path not in present:
                faults[path] = "is missing"
            elif present[path] != size:
                faults[path] = f"has {present[path]:,} bytes in place of {size:,}"
            elif thorough and not is_readable(table.files, path):
                faults[path] = "is garbled"
        except FileNotFoundError:
            faults[path] = "is missing"
    # `forget` may have replaced the files since this snapshot was taken.
    if faults and table.refresh():
        raise StaleSnapshotError
    return faults
