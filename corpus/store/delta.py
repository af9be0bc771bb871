"""One Delta table. Harken writes its files, and commits only on the snapshot that it has read."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError, DeltaError
from deltalake.transaction import (
    AddAction,
    CommitProperties,
    PostCommitHookProperties,
    RemoveAction,
    Transaction,
)
from pyarrow import fs

from harken.corpus.io.locations import delta_address, filesystem, is_remote, sync
from harken.corpus.store.log import ACTION_COUNT, sync_log
from harken.corpus.store.retry import StaleSnapshotError, retry_if_stale

# By default Delta's log quotes each column's least and greatest value, text included.
_NO_STATISTICS = {"delta.dataSkippingNumIndexedCols": "0"}
_ONLY_ONCE = CommitProperties(max_commit_retries=0)
# Old entries may go only once the checkpoint that replaces them is on disk, so `compact` does it.
_KEEP_OLD_ENTRIES = PostCommitHookProperties(cleanup_expired_logs=False)
_REPEATING = ["source", "kind", "community", "affect", "model", "label", "run", "file", "salt"]
_GROUP_ROWS = 2048
SMALL_FILES = 24
_SMALL_BYTES, _MERGED_BYTES = 16 << 20, 64 << 20
# A reader of an earlier snapshot has this long to finish.
GRACE_HOURS = 24


class Table:
    """A snapshot. It moves on only by its own commits, or when one of them is found stale."""

    def __init__(self, location: str, schema: pa.Schema) -> None:
        self.location, self.schema = location, schema
        uri, options = delta_address(location)
        self.delta = DeltaTable(uri, storage_options=options)
        self.files = filesystem(location)

    @staticmethod
    def create(location: str, schema: pa.Schema, settings: dict[str, str]) -> None:
        """Unless another run has just done so."""
        uri, options = delta_address(location)
        try:
            DeltaTable.create(
                uri,
                schema,
                storage_options=options,
                configuration=_NO_STATISTICS | settings,
                raise_if_key_not_exists=False,
                commit_properties=_ONLY_ONCE,
            )
        except DeltaError:
            if not DeltaTable.is_deltatable(uri, options):
                raise
        if not is_remote(location):
            sync_log(location, 0)
            sync(location)
            sync(Path(location).parent)

    def sizes(self) -> dict[str, int]:
        """Give the size in bytes that the log states for each of the table's files."""
        files = pa.table(self.delta.get_add_actions())
        return dict(zip(files["path"].to_pylist(), files["size_bytes"].to_pylist(), strict=True))

    def refresh(self) -> bool:
        """Move on to the latest snapshot, and say whether it is another."""
        version = self.delta.version()
        self.delta.update_incremental()
        return self.delta.version() != version

    def note_versions(self, versions: Mapping[str, int]) -> None:
        """Note in the log how far other tables have come, so that a loss of their entries shows."""
        retry_if_stale(lambda: self._commit([], [], versions))

    def noted_versions(self, tables: Iterable[str]) -> dict[str, int]:
        return {name: self.delta.transaction_version(name) or 0 for name in tables}

    def dataset(self) -> ds.Dataset:
        # For object storage deltalake's own choice is better: it knows the files' sizes.
        files = None if is_remote(self.location) else self.files
        return self.delta.to_pyarrow_dataset(filesystem=files)

    def append(self, rows: pa.Table) -> None:
        """Commit the rows as one file, unless another writer has committed since this snapshot."""
        self._commit([self._write(rows)], [])

    def extend(self, rows: pa.Table) -> None:
        """Append rows that hold whatever other writers have committed."""
        retry_if_stale(lambda: self.append(rows))

    def compact(self) -> None:
        """Merge the small files, once they are many, and delete those that are long out of use.

        If another writer commits meanwhile, it is left to a later run.
        """
        files = pa.table(self.delta.get_add_actions()).select(["path", "size_bytes", "num_records"])
        # Rows that repeat take next to no room in a file, but their full size in memory.
        sizes = {f["path"]: max(f["size_bytes"], 100 * f["num_records"]) for f in files.to_pylist()}
        small = {path: size for path, size in sizes.items() if size < _SMALL_BYTES}
        if len(small) < SMALL_FILES:
            return
        fragments = [each for each in self.dataset().get_fragments() if each.path in small]
        ends = accumulate(small[each.path] for each in fragments)
        with suppress(StaleSnapshotError, FileNotFoundError):  # The second is an erasure's doing.
            for _, group in groupby(
                zip(ends, fragments, strict=True), lambda e: e[0] // _MERGED_BYTES
            ):
                merged = [fragment for _, fragment in group]
                rows = pa.concat_tables(fragment.to_table(self.schema) for fragment in merged)
                self._commit([self._write(rows)], [fragment.path for fragment in merged])
            self._delete(self.delta.vacuum(GRACE_HOURS, True, False, full=True))
            self.delta.cleanup_metadata()

    def replace(self, paths: list[str], tables: Iterable[pa.Table]) -> None:
        """Commit the tables in the place of these files, and delete the files."""
        self._commit(list(map(self._write, tables)), paths)
        self._delete(paths)

    def clear(self) -> None:
        """Take out every row, and delete every file."""
        self._commit_and_purge([], list(self.sizes()))

    def erase(self, columns: Sequence[str], doomed: Callable[[pa.Table], pa.Array]) -> None:
        """Take out the rows that `doomed` marks, by these columns, and delete all unused files."""
        added, removed = [], []
        for fragment in self.dataset().get_fragments():
            if (marked := doomed(fragment.to_table(self.schema, list(columns)))).true_count:
                removed.append(fragment.path)
                kept = fragment.to_table(self.schema).filter(pc.invert(marked))
                added += [self._write(kept)] if kept.num_rows else []
        self._commit_and_purge(added, removed)

    def _commit_and_purge(self, added: list[AddAction], removed: list[str]) -> None:
        """Commit, even if it changes nothing, and then delete all unused files.

        Each file that was there before the commit then belongs to the table or to a writer who
        can no longer commit, and so is safe to delete.
        """
        before = self.files.get_file_info(fs.FileSelector(""))
        self._commit(added, removed)
        used = self._names()
        # A killed upload or rename leaves a file whose name goes on after ".parquet".
        self._delete([i.path for i in before if ".parquet" in i.path and i.path not in used])

    def _write(self, rows: pa.Table) -> AddAction:
        name = f"{uuid.uuid4()}.parquet"
        with self.files.open_output_stream(name) as file:
            pq.write_table(
                rows.select(self.schema.names).cast(self.schema),
                file,
                row_group_size=_GROUP_ROWS,
                compression="zstd",
                use_dictionary=_REPEATING,
                write_statistics=["revision", "model"],
                write_page_checksum=True,
            )
            size = file.tell()
        # An erasure may have deleted it already, and then the commit will be found stale.
        if not is_remote(self.location):
            with suppress(FileNotFoundError):
                # The log must never name a file that a power cut could lose.
                sync(Path(self.location, name))
                sync(self.location)
        return AddAction(name, size, {}, _now(), True, json.dumps({"numRecords": rows.num_rows}))

    def _commit(
        self, added: list[AddAction], removed: list[str], noted: Mapping[str, int] | None = None
    ) -> None:
        version, names = self.delta.version(), [action.path for action in added]
        actions: list[AddAction | RemoveAction] = [*added]
        actions += [RemoveAction(path, True, _now()) for path in removed]
        properties = CommitProperties(
            custom_metadata={ACTION_COUNT: len(actions)},
            max_commit_retries=0,
            app_transactions=[Transaction(*each) for each in (noted or {}).items()],
        )
        try:
            self.delta.create_write_transaction(
                actions,
                "append",
                self.delta.schema(),
                commit_properties=properties,
                post_commithook_properties=_KEEP_OLD_ENTRIES,
            )
        except CommitFailedError:
            if not self.refresh():
                raise
            # An object store can take a commit and still lose its answer.
            if self._names().isdisjoint(names):
                self._delete(names)
                raise StaleSnapshotError from None
        if not is_remote(self.location):
            sync_log(self.location, version + 1)
        self.delta.load_as_version(version + 1)

    def _names(self) -> set[str]:
        return {uri.rpartition("/")[2] for uri in self.delta.file_uris()}

    def _delete(self, names: list[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                self.files.delete_file(name)


def _now() -> int:
    return int(time.time() * 1000)
