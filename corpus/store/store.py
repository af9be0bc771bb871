"""Open or make a store, read each post's latest row, and append posts."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from deltalake.exceptions import DeltaError
from pyarrow import fs

from harken.corpus.errors import JobError, UsageError
from harken.corpus.io import BATCH_ROWS
from harken.corpus.io.database import Database, database
from harken.corpus.io.locations import absolute, filesystem, is_remote, read_file, replacing, sync
from harken.corpus.io.sql import arrow_view, new_table, new_view
from harken.corpus.replies import Threads, link_replies
from harken.corpus.schema import KEY_SQL
from harken.corpus.store.damage import how_to_repair, refuse_damage
from harken.corpus.store.delta import Table
from harken.corpus.store.format import FEATURE_CACHE, FORMAT, SHAPES, STORED, TABLES
from harken.corpus.store.log import Log
from harken.corpus.store.retry import StaleSnapshotError, retry_if_stale

LOG = "posts/_delta_log"
_PARTS = {*SHAPES, "adapters", "models"}
_WATCHED = ("posts", "tombstones", "choices")
_PROBE = "adapters/.probe"
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class StoredPosts:
    """The names under which a database has a store's posts."""

    db: Database
    revisions: str
    """Every revision of every post."""
    current: str
    """Each post's latest revision."""

    @cached_property
    def threads(self) -> Threads:
        """The links from the current posts to their replies, worked out when first needed."""
        return link_replies(self.db, self.current)


class Store:
    """A snapshot of a store. It moves on only when it appends, or tries to."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.location = absolute(name)
        self._posts = Table(f"{self.location}/posts", STORED)
        self._settings = self._posts.delta.metadata().configuration
        if int(self._settings.get("harken.format", 0)) < FORMAT:
            raise UsageError(f"{name}/posts is a Delta table, but not one of a Harken store.")
        if self._settings.get("harken.format") != str(FORMAT):
            raise UsageError(
                f"{name} has the store format {self._settings.get('harken.format')}, and this "
                f"Harken reads format {FORMAT}. Upgrade Harken."
            )

    @staticmethod
    def exists(name: str) -> bool:
        """Say whether there is a store at this place, be it whole or damaged."""

        def has(folder: str, extension: str) -> bool:
            listing = filesystem(name).get_file_info(fs.FileSelector(folder, allow_not_found=True))
            return any(info.extension == extension for info in listing)

        try:
            # Posts that have lost their whole log must not pass for a place to start anew.
            return has(LOG, "json") or (has("runs/_delta_log", "json") and has("posts", "parquet"))
        except NotADirectoryError:
            return False
        except (OSError, DeltaError) as error:
            raise UsageError(f"Cannot open {name}: {error}") from None

    @classmethod
    def require(cls, name: str) -> None:
        """Refuse a place that has no store, or one of a newer format."""
        if not cls.exists(name):
            raise UsageError(f"There is no store at {name}. `harken score` makes one.")
        with suppress(OSError, DeltaError):  # The search for damage will say more.
            cls(name)

    @classmethod
    def open(cls, name: str) -> Self:
        """Open a store, unless a quick look shows it to be damaged."""
        cls.require(name)
        try:
            refuse_damage(name)
            return cls(name)
        except (OSError, DeltaError) as error:
            raise UsageError(f"Cannot open {name}: {error}") from None

    @classmethod
    def find(cls, name: str) -> Self | None:
        """Open the store at this place, if there is one."""
        return cls.open(name) if cls.exists(name) else None

    @staticmethod
    def check_writable(name: str) -> None:
        """Refuse, before any work, a place that this user cannot write to."""
        if is_remote(name):
            try:
                # Only an attempt tells what a bucket's policy allows.
                filesystem(name).open_output_stream(_PROBE).close()
            except (OSError, DeltaError) as error:
                raise UsageError(f"Cannot write to {name}: {error}") from None
            with suppress(OSError, DeltaError):
                filesystem(name).delete_file(_PROBE)
            return
        root = Path(absolute(name))
        nearest = next(folder for folder in (root, *root.parents) if folder.exists())
        inner = (root / table / part for table in SHAPES for part in ("", "_delta_log"))
        for folder in (nearest, *filter(Path.exists, inner)):
            if not os.access(folder, os.W_OK):
                raise UsageError(
                    f"Cannot write to the store {name}: {folder} is read-only for this user."
                )

    @staticmethod
    def check_room(name: str) -> None:
        """Refuse a place that holds anything but the start of a store."""
        if not is_remote(name) and Path(absolute(name)).is_file():
            raise UsageError(f"{name} is a file. Give --store a new or empty folder.")
        present = filesystem(name).get_file_info(fs.FileSelector("", allow_not_found=True))
        if {info.base_name for info in present} - _PARTS - {".DS_Store", "lost+found"}:
            raise UsageError(f"{name} holds other files. Give --store a new or empty folder.")

    @classmethod
    def create(cls, name: str, affect: str, adapters: dict[str, bytes]) -> Self:
        """Make a store for one affect model, or open the one that another run made just now."""
        location = absolute(name)
        settings = {
            "harken.format": str(FORMAT),
            "harken.affect": affect,
            "harken.key": secrets.token_hex(32),
        }
        try:
            if not is_remote(location):
                Path(location, "adapters").mkdir(parents=True, exist_ok=True)
                Path(location).chmod(0o700)
                sync(Path(location).parent)
            for digest, content in adapters.items():
                _write_adapter(location, digest, content)
            for table, schema in TABLES.items():
                Table.create(f"{location}/{table}", schema, settings if table == "posts" else {})
        except (OSError, DeltaError) as error:
            raise UsageError(f"Cannot make a store at {name}: {error}") from None
        return cls(name)

    @property
    def affect(self) -> str:
        """The description of what computes this store's features."""
        return self._settings["harken.affect"]

    @property
    def key(self) -> bytes:
        """The secret under which authors get their pseudonyms."""
        return bytes.fromhex(self._settings["harken.key"])

    def pseudonym(self, source: str, author: str) -> str:
        """Derive the name that an author has in every export.

        Without the key, no name can be tested against it.
        """
        return "u" + hmac.digest(self.key, f"{source}\0{author}".encode(), "sha256").hex()[:20]

    @property
    def size(self) -> int:
        """The size in bytes of the files that hold the posts."""
        return sum(self._posts.sizes().values())

    @property
    def rows(self) -> int:
        """The number of rows of posts, counting every revision."""
        return self._posts.delta.count()

    def adapter(self, digest: str) -> bytes:
        """Read the store's own copy of the adapter, with which any Harken scores as before."""
        content = read_file(self.location, adapter_path(digest))
        if content is None or hashlib.sha256(content).hexdigest() != digest:
            raise JobError(
                f"The store is damaged: {self.name}/{adapter_path(digest)} is missing or was "
                f"changed. {how_to_repair(self.name)}"
            )
        return content

    def keep_adapter(self, digest: str, content: bytes) -> None:
        """Write the store's own copy of an adapter."""
        _write_adapter(self.location, digest, content)

    def table(self, name: str) -> Table:
        """Open a table: the posts as of this snapshot, or any other as it is now."""
        if name == "posts":
            return self._posts
        if name == FEATURE_CACHE and not self.has_feature_cache:
            Table.create(f"{self.location}/{name}", SHAPES[name], {})
        return Table(f"{self.location}/{name}", SHAPES[name])

    @property
    def has_feature_cache(self) -> bool:
        """Whether a training job has made the table of cached features."""
        return bool(Log.listed(filesystem(f"{self.location}/{FEATURE_CACHE}")).entries)

    def versions(self) -> dict[str, int]:
        """Give the versions of the tables whose lost commits would otherwise go unseen."""
        return {name: self.table(name).delta.version() for name in _WATCHED}

    def dataset(self, name: str) -> ds.Dataset:
        """Open a table's rows as an Arrow dataset."""
        return self.table(name).dataset()

    def despite_erasure(self, reading: Callable[[], _Result]) -> _Result:
        """Call `reading`, and again on a later snapshot if `forget` deleted this one's files."""

        def attempt() -> _Result:
            try:
                return reading()
            except (duckdb.Error, OSError):
                if self._posts.refresh():
                    raise StaleSnapshotError from None
                raise

        return retry_if_stale(attempt)

    def attach(self, db: Database) -> StoredPosts:
        """Give the database views of this snapshot's posts."""
        revisions = arrow_view(db, "revisions", self.dataset("posts"))
        revised = new_table(
            db,
            "revised",
            f"""
            SELECT {KEY_SQL}, max(revision) AS latest FROM {revisions}
            WHERE revision > 1 GROUP BY ALL
            """,
        )
        current = new_view(
            db,
            "current",
            f"""
            SELECT {revisions}.* FROM {revisions} LEFT JOIN {revised} USING ({KEY_SQL})
            WHERE revision = coalesce(latest, 1)
            """,
        )
        return StoredPosts(db, revisions, current)

    def current(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield these columns of each post's latest row, in no set order."""
        schema = pa.schema([STORED.field(name) for name in columns])
        with database() as db:
            query = f"SELECT {', '.join(columns)} FROM {self.attach(db).current}"
            for batch in db.sql(query).to_arrow_reader(BATCH_ROWS):
                yield batch.cast(schema)

    def compact(self) -> None:
        """Merge each table's small files, if it has many."""
        for name in TABLES:
            self.table(name).compact()

    def append(self, rows: pa.Table) -> None:
        """Commit posts, unless another writer has committed since this snapshot."""
        self._posts.append(rows)


def adapter_path(digest: str) -> str:
    """Give the path of an adapter's copy inside a store."""
    return f"adapters/{digest}.safetensors"


def _write_adapter(location: str, digest: str, content: bytes) -> None:
    with replacing(f"{location}/{adapter_path(digest)}") as file:
        file.write(content)
