"""Make the files of a Delta table's log durable, and tell whole ones from damaged ones."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from harken.corpus.io.locations import sync

FOLDER = "_delta_log"
LAST_CHECKPOINT = f"{FOLDER}/_last_checkpoint"
ACTION_COUNT = "harken.actions"
"""Each entry states how many files it adds and removes, so that a lost line shows."""
_ENTRY = re.compile(rf"{FOLDER}/(\d{{20}})\.json")
_CHECKPOINT = re.compile(rf"{FOLDER}/(\d{{20}})\.checkpoint\.parquet")


def entry_path(version: int) -> str:
    """Give the path, inside a table, of the log's entry for a version."""
    return f"{FOLDER}/{version:020}.json"


def sync_log(table: str, version: int) -> None:
    """Flush a local commit to disk. deltalake leaves it in the system's cache."""
    checkpoint = f"{FOLDER}/{version:020}.checkpoint.parquet"
    for name in (entry_path(version), checkpoint, LAST_CHECKPOINT, FOLDER):
        if Path(table, name).exists():
            sync(Path(table, name))


@dataclass(frozen=True)
class Log:
    """A listing of one table's log."""

    files: fs.FileSystem
    sizes: dict[str, int]

    @classmethod
    def listed(cls, files: fs.FileSystem) -> Self:
        """List the log of the table that `files` is rooted at."""
        listing = files.get_file_info(fs.FileSelector(FOLDER, allow_not_found=True))
        return cls(files, {f"{FOLDER}/{info.base_name}": info.size for info in listing})

    @property
    def entries(self) -> dict[int, str]:
        """The path of each entry, by its version."""
        return self._by_version(_ENTRY)

    @property
    def checkpoints(self) -> dict[int, str]:
        """The path of each of Delta's summaries of the log, by its version."""
        return self._by_version(_CHECKPOINT)

    def faults(self, reached: int, *, thorough: bool) -> dict[str, str]:
        """Say what is wrong with each bad file of a log that is known to have `reached` a version.

        Unless `thorough`, only the last entry is read. A power cut is likeliest to have hit it.
        """
        entries = self.entries
        last = max([reached, *entries])
        paths = [*entries.values(), *self.checkpoints.values(), LAST_CHECKPOINT]
        faults = {}
        for path in paths:
            if path not in self.sizes:
                continue
            if not self.sizes[path]:
                faults[path] = "is empty"
            elif (thorough or path == entry_path(last)) and not self._is_whole(path):
                faults[path] = "is cut off or garbled"

        # Entries before a checkpoint expire.
        whole = [version for version, path in self.checkpoints.items() if path not in faults]
        needed = range(max(whole, default=-1) + 1, last + 1)
        missing = [entry_path(version) for version in needed if version not in entries]
        return faults | dict.fromkeys(missing, "is missing")

    def _by_version(self, pattern: re.Pattern[str]) -> dict[int, str]:
        matches = filter(None, map(pattern.fullmatch, self.sizes))
        return {int(match[1]): match[0] for match in matches}

    def _is_whole(self, path: str) -> bool:
        with self.files.open_input_file(path) as file:
            content = file.read()
        try:
            if path.endswith(".parquet"):
                pq.read_table(pa.BufferReader(content))
                return True
            actions = [json.loads(line) for line in content.splitlines()]
            stated = actions[0].get("commitInfo", {}).get(ACTION_COUNT)
            counted = sum("add" in action or "remove" in action for action in actions)
            return stated in (None, counted)
        except (ValueError, OSError, AttributeError, TypeError):
            return False
