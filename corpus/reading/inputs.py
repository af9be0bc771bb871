"""Turn the INPUT arguments into the files, stores and DataFrames that they stand for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import absolute, filesystem, is_remote
from harken.corpus.reading.download import Download
from harken.corpus.store.store import LOG, Store

if TYPE_CHECKING:
    import pandas as pd

Inputs: TypeAlias = "Sequence[str | pd.DataFrame]"
"""Paths, globs and URLs or, from Python, DataFrames."""

_WILDCARD = re.compile(r"[*?]")
_HIDDEN = re.compile(r"(^|/)(\.|~\$|_[^/]*/|_SUCCESS$)")
_DATA = re.compile(r"\.([ct]sv|jsonl?|ndjson|parquet|xls[xmb]?|ods|xml|gz|bz2|xz|zst)$", re.I)
_COMPANION = re.compile("labels|users", re.I)


@dataclass(frozen=True)
class InputFile:
    name: str
    """As the user would write it."""
    size: int
    files: fs.FileSystem = field(compare=False)
    path: str
    optional: bool = False
    """A folder or a glob brought it in, and its name does not promise posts."""
    store: Store | None = None
    """Set where the input is not a file but a whole store."""
    changed_at: int | None = None
    """In nanoseconds."""
    companions: set[str] = field(default_factory=set, compare=False)
    """The names that were looked for beside it."""
    frame: "pd.DataFrame | None" = field(default=None, compare=False, repr=False)
    """Set where the input is not a file but a DataFrame."""

    def open(self) -> "pa.NativeFile | Download":
        open_file = partial(self.files.open_input_file, self.path)
        is_in_object_storage = isinstance(self.files, fs.PyFileSystem)
        return Download(open_file) if is_in_object_storage else open_file()

    def beside(self, name: str) -> "InputFile | None":
        """The file of this name in the same folder or, failing that, the one above."""
        if self.frame is not None:
            return None
        self.companions.add(name)
        for folder in PurePosixPath(self.path).parents[:2]:
            info = self.files.get_file_info(str(folder / name))
            if info.is_file:
                return InputFile(name, info.size, self.files, info.path)
        return None


def expand(inputs: Inputs) -> list[InputFile]:
    """Each input once, in the order given. A folder's files are in the order of their names."""
    found: dict[str, InputFile] = {}
    for place, location in enumerate(inputs, start=1):
        if not isinstance(location, str):
            name = "DataFrame" if len(inputs) == 1 else f"DataFrame {place}"
            found[name] = InputFile(name, len(location), fs.LocalFileSystem(), "", frame=location)
            continue
        try:
            matches = list(_expand(location))
            if not matches and is_remote(location) and "%" in location:
                # A key may hold %20 itself. If none does, it is a space, as in --store and --out.
                matches = list(_expand(unquote(location)))
        except OSError as error:
            raise UsageError(f"Cannot read {location}: {error}") from None
        if not matches:
            raise UsageError(f"Found no file at {location}. Check the path.")
        for match in matches:
            found.setdefault(absolute(match.name), match)
    return list(found.values())


def _expand(location: str) -> Iterator[InputFile]:
    parts = absolute(location).split("/")
    depth = 3 if is_remote(location) else 1
    root, parts = "/".join(parts[:depth]) or "/", parts[depth:]
    files, path = filesystem(root), "/".join(parts)
    if path and (info := files.get_file_info(path)).is_file:
        if not info.size:
            raise UsageError(f"{location} is empty. Check that its export or download worked.")
        yield InputFile(location, info.size, files, path, changed_at=info.mtime_ns)
        return
    fixed = next((i for i, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
    base, pattern = "/".join(parts[:fixed]), "/".join(parts[fixed:])
    # A store's own name may hold a wildcard.
    if store := Store.find(location):
        yield InputFile(location, store.size, files, path, store=store)
        return
    shown = location.rstrip("/").removesuffix(pattern).rstrip("/") or "."
    wanted = _glob(pattern)
    listing = files.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=True))
    # A store kept inside the folder of exports is not one of them.
    stores = tuple({i.path.partition(LOG)[0] for i in listing if f"/{LOG}/" in f"/{i.path}"})
    for info in sorted(listing, key=lambda info: _natural(info.path)):
        relative = info.path.removeprefix(base).lstrip("/")
        if info.is_file and wanted.match(relative) and not _HIDDEN.search(relative):
            if info.path.startswith(stores):
                continue
            optional = not _DATA.search(relative) or bool(_COMPANION.search(info.base_name))
            name = f"{shown}/{relative}"
            yield InputFile(name, info.size, files, info.path, optional, None, info.mtime_ns)


def _glob(pattern: str) -> re.Pattern[str]:
    """Matches the paths that the pattern names, and all that lies under them."""
    wild = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/?|\*|\?)", pattern or "*")
    return re.compile("".join(wild.get(piece, re.escape(piece)) for piece in pieces) + "(/|$)")


def _natural(path: str) -> list[str]:
    """Sorts night-9 before night-10, since the later of two exports holds the edits."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", path)]
