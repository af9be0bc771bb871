"""The store's table of posts: opening it, reading each post's latest row, and appending."""

import hmac
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from deltalake.exceptions import DeltaError
from pyarrow import fs

from corpus.errors import UsageError
from corpus.locations import absolute, filesystem, is_remote, read_file
from corpus.schema import KEY_SQL
from corpus.store.database import Database, database
from corpus.store.table import Table
from corpus.store.tables import FORMAT, STORED, TABLES

LOG = "posts/_delta_log"
_PARTS = {*TABLES, "adapters", "models"}
_BATCH_ROWS = 2048
_Result = TypeVar("_Result")


class Store:
    """A snapshot of a store. It moves on only when it appends, or tries to."""

    def __init__(self, name: str) -> None:
        self.name, self.location = name, absolute(name)
        self._posts = Table(f"{self.location}/posts", STORED)
        self._settings = self._posts.delta.metadata().configuration
        if int(self._settings.get("harken.format", 0)) < FORMAT:
            raise UsageError(f"{name}/posts is a Delta table, but not one of a Harken store.")
        if self._settings.get("harken.format") != str(FORMAT):
            raise UsageError(
                f"{name} has the store format {self._settings.get('harken.format')}, and this "
                f"Harken reads format {FORMAT}. Upgrade Harken."
            )

    @classmethod
    def find(cls, name: str) -> Self | None:
        try:
            log = fs.FileSelector(LOG, allow_not_found=True)
            exists = any(i.extension == "json" for i in filesystem(name).get_file_info(log))
            return cls(name) if exists else None
        except NotADirectoryError:
            return None
        except (OSError, DeltaError) as error:
            raise UsageError(f"Cannot open {name}: {error}") from None

    @classmethod
    def open(cls, name: str) -> Self:
        if (store := cls.find(name)) is None:
            raise UsageError(f"There is no store at {name}. `harken score` makes one.")
        return store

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
            for digest, content in adapters.items():
                with filesystem(location).open_output_stream(_adapter_path(digest)) as file:
                    file.write(content)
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
        """The same in every export. Without the key, no name can be tested against it."""
        return "u" + hmac.digest(self.key, f"{source}\0{author}".encode(), "sha256").hex()[:20]

    @property
    def size(self) -> int:
        sizes = pa.table(self._posts.delta.get_add_actions())["size_bytes"]
        return sum(sizes.to_pylist())

    @property
    def rows(self) -> int:
        """Every revision of every post."""
        return self._posts.delta.count()

    def adapter(self, digest: str) -> bytes:
        """The store keeps its own copy, so that a later Harken scores its posts as before."""
        if (content := read_file(self.location, _adapter_path(digest))) is None:
            raise UsageError(f"{self.name} has lost {_adapter_path(digest)}. Restore it.")
        return content

    def table(self, name: str) -> Table:
        """The posts as of this snapshot, and any other table as it is now."""
        return self._posts if name == "posts" else Table(f"{self.location}/{name}", TABLES[name])

    def dataset(self, name: str) -> ds.Dataset:
        return self.table(name).dataset()

    def despite_erasure(self, reading: Callable[[], _Result]) -> _Result:
        """Call it, and again on a later snapshot if `forget` has deleted the files of this one."""
        while True:
            try:
                return reading()
            except (duckdb.Error, OSError):
                version = self._posts.delta.version()
                self._posts.delta.update_incremental()
                if self._posts.delta.version() == version:
                    raise

    def attach(self, db: Database) -> None:
        """Give `db` the view `current`, which has each post's latest row."""
        db.register("stored", self.dataset("posts"))
        db.execute(f"""
            CREATE OR REPLACE TABLE revised AS
            SELECT {KEY_SQL}, max(revision) AS latest FROM stored WHERE revision > 1 GROUP BY ALL;
            CREATE OR REPLACE TEMP VIEW current AS
            SELECT stored.* FROM stored LEFT JOIN revised USING ({KEY_SQL})
            WHERE revision = coalesce(latest, 1)
        """)

    def current(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """These columns of each post's latest row, in no set order."""
        schema = pa.schema([STORED.field(name) for name in columns])
        with database() as db:
            self.attach(db)
            query = f"SELECT {', '.join(columns)} FROM current"
            for batch in db.sql(query).to_arrow_reader(_BATCH_ROWS):
                yield batch.cast(schema)

    def compact(self) -> None:
        for name in TABLES:
            self.table(name).compact()

    def append(self, rows: pa.Table) -> None:
        """Commit posts, unless another writer has committed since this snapshot."""
        self._posts.append(rows)


def _adapter_path(digest: str) -> str:
    return f"adapters/{digest}.safetensors"
