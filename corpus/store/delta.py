"""Write the files of one Delta table, and commit them only on the snapshot that was read."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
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
_SMALL_BYTES = 16 << 20
_MERGED_BYTES = 64 << 20
# A reader of an earlier snapshot has this long to finish.
GRACE_HOURS = 24


class Table:
    """A snapshot of a table, which moves on only by its own commits or when one is found stale."""

    def __init__(self, location: str, schema: pa.Schema) -> None:
        self.location = location
        self.schema = schema
        uri, options = delta_address(location)
        self.delta = DeltaTable(uri, storage_options=options)
        self.files = filesystem(location)

    @staticmethod
    def create(location: str, schema: pa.Schema, settings: dict[str, str]) -> None:
        """Make an empty table, unless another run has just done so."""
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
        retry_if_stale(lambda: self._commit(added=[], removed=[], noted=versions))

    def noted_versions(self, tables: Iterable[str]) -> dict[str, int]:
        """Read back how far these tables had come, as `note_versions` last noted it."""
        return {name: self.delta.transaction_version(name) or 0 for name in tables}

    def dataset(self) -> ds.Dataset:
        """Open this snapshot's rows as an Arrow dataset."""
        # For object storage deltalake's own choice is better: it knows the files' sizes.
        files = None if is_remote(self.location) else self.files
        return self.delta.to_pyarrow_dataset(filesystem=files)

    def append(self, rows: pa.Table) -> None:
        """Commit the rows as one file, unless another writer has committed since this snapshot."""
        self._commit([self._write(rows)], [])

    def extend(self, rows: pa.Table) -> None:
        """Append rows that are right whatever other writers have committed meanwhile."""
        retry_if_stale(lambda: self.append(rows))

    def compact(self) -> None:
        """Merge the small files, once they are many, and delete those that are long out of use.

        If another writer commits meanwhile, it is left to a later run.
        """
        small = self._small_files()
        if len(small) < SMALL_FILES:
            return
        groups: defaultdict[int, list[ds.Fragment]] = defaultdict(list)
        total = 0
        for fragment in self.dataset().get_fragments():
            if fragment.path in small:
                total += small[fragment.path]
                groups[total // _MERGED_BYTES].append(fragment)
        with suppress(StaleSnapshotError, FileNotFoundError):  # The second is an erasure's doing.
            for group in groups.values():
                rows = pa.concat_tables(fragment.to_table(self.schema) for fragment in group)
                self._commit([self._write(rows)], [fragment.path for fragment in group])
            unused = self.delta.vacuum(
                retention_hours=GRACE_HOURS,
                dry_run=True,
                enforce_retention_duration=False,
                full=True,
            )
            self._delete(unused)
            self.delta.cleanup_metadata()

    def replace(self, paths: list[str], tables: Iterable[pa.Table]) -> None:
        """Commit the tables in the place of these files, and delete the files."""
        self._commit(list(map(self._write, tables)), paths)
        self._delete(paths)

    def clear(self) -> None:
        """Take out every row, and delete every file."""
        self._commit_and_purge([], list(self.sizes()))

    def erase(self, columns: Sequence[str], to_erase: Callable[[pa.Table], pa.Array]) -> None:
        """Take out the rows that `to_erase` marks, given these columns, and delete unused files."""
        added = []
        removed = []
        for fragment in self.dataset().get_fragments():
            mask = to_erase(fragment.to_table(self.schema, list(columns)))
            if not mask.true_count:
                continue
            removed.append(fragment.path)
            remaining = fragment.to_table(self.schema).filter(pc.invert(mask))
            if remaining.num_rows:
                added.append(self._write(remaining))
        self._commit_and_purge(added, removed)

    def _small_files(self) -> dict[str, int]:
        """Estimate the bytes of each file that is worth merging."""
        files = pa.table(self.delta.get_add_actions()).select(["path", "size_bytes", "num_records"])
        # Rows that repeat take next to no room in a file, but their full size in memory.
        sizes = {
            file["path"]: max(file["size_bytes"], 100 * file["num_records"])
            for file in files.to_pylist()
        }
        return {path: size for path, size in sizes.items() if size < _SMALL_BYTES}

    def _commit_and_purge(self, added: list[AddAction], removed: list[str]) -> None:
        """Commit, even if it changes nothing, and then delete all unused files.

        Each file that was there before the commit then belongs to the table or to a writer who
        can no longer commit, and so is safe to delete.
        """
        before = [info.path for info in self.files.get_file_info(fs.FileSelector(""))]
        self._commit(added, removed)
        used = self._names()
        # A killed upload or rename leaves a file whose name goes on after ".parquet".
        self._delete([path for path in before if ".parquet" in path and path not in used])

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
        return AddAction(
            path=name,
            size=size,
            partition_values={},
            modification_time=_now(),
            data_change=True,
            stats=json.dumps({"numRecords": rows.num_rows}),
        )

    def _commit(
        self, added: list[AddAction], removed: list[str], noted: Mapping[str, int] | None = None
    ) -> None:
        version = self.delta.version()
        names = [action.path for action in added]
        actions: list[AddAction | RemoveAction] = [*added]
        actions += [
            RemoveAction(path, data_change=True, deletion_timestamp=_now()) for path in removed
        ]
        properties = CommitProperties(
            custom_metadata={ACTION_COUNT: len(actions)},
            max_commit_retries=0,
            app_transactions=[
                Transaction(table, reached) for table, reached in (noted or {}).items()
            ],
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
