"""Turn the INPUT arguments into the files, stores and DataFrames that they stand for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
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
    """One input to read: a file, a whole store or a DataFrame."""

    name: str
    """The name as the user would write it."""
    size: int
    files: fs.FileSystem = field(compare=False)
    path: str
    optional: bool = False
    """A folder or a glob brought it in, and its name does not promise posts."""
    store: Store | None = None
    """Set where the input is not a file but a whole store."""
    changed_at: int | None = None
    """When the file was last changed, in nanoseconds."""
    companions: set[str] = field(default_factory=set, compare=False)
    """The names that were looked for beside it."""
    frame: "pd.DataFrame | None" = field(default=None, compare=False, repr=False)
    """Set where the input is not a file but a DataFrame."""

    def open(self) -> "pa.NativeFile | Download":
        """Open the file's bytes as they are stored."""
        open_file = partial(self.files.open_input_file, self.path)
        is_in_object_storage = isinstance(self.files, fs.PyFileSystem)
        return Download(open_file) if is_in_object_storage else open_file()

    def beside(self, name: str) -> "InputFile | None":
        """Find the file of this name in the same folder or, failing that, the one above."""
        if self.frame is not None:
            return None
        self.companions.add(name)
        for folder in PurePosixPath(self.path).parents[:2]:
            info = self.files.get_file_info(str(folder / name))
            if info.is_file:
                return InputFile(name, info.size, self.files, info.path)
        return None


def expand(inputs: Inputs) -> list[InputFile]:
    """List the files, stores and DataFrames that the inputs stand for, each of them once.

    They are in the order given, and a folder's files are in the order of their names.
    """
    files_by_name: dict[str, InputFile] = {}
    for place, location in enumerate(inputs, start=1):
        if not isinstance(location, str):
            name = "DataFrame" if len(inputs) == 1 else f"DataFrame {place}"
            files_by_name[name] = InputFile(
                name, size=len(location), files=fs.LocalFileSystem(), path="", frame=location
            )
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
            files_by_name.setdefault(absolute(match.name), match)
    return list(files_by_name.values())


def _expand(location: str) -> Iterator[InputFile]:
    """Yield the file or the store at a location, or else the files of its folder or glob."""
    parts = absolute(location).split("/")
    root_depth = 3 if is_remote(location) else 1  # The root of a URL is its bucket.
    files = filesystem("/".join(parts[:root_depth]) or "/")
    path = "/".join(parts[root_depth:])
    if path:
        info = files.get_file_info(path)
        if info.is_file:
            if not info.size:
                raise UsageError(f"{location} is empty. Check that its export or download worked.")
            yield InputFile(location, info.size, files, path, changed_at=info.mtime_ns)
            return
    # A store comes before a glob, because its name may hold a wildcard.
    store = Store.find(location)
    if store:
        yield InputFile(location, store.size, files, path, store=store)
    else:
        yield from _matching_files(location, files, path)


def _matching_files(location: str, files: fs.FileSystem, path: str) -> Iterator[InputFile]:
    """Yield the files in a folder or a glob, but for hidden ones and those of stores."""
    parts = path.split("/")
    fixed_parts = list(takewhile(lambda part: not _WILDCARD.search(part), parts))
    base = "/".join(fixed_parts)
    pattern = "/".join(parts[len(fixed_parts) :])
    base_as_given = location.rstrip("/").removesuffix(pattern).rstrip("/") or "."
    wanted = _glob(pattern)
    listing = files.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=True))
    # A store kept inside the folder of exports is not one of them.
    logs = (info.path for info in listing if f"/{LOG}/" in f"/{info.path}")
    stores = tuple({log.partition(LOG)[0] for log in logs})
    for info in sorted(listing, key=lambda info: _natural_order(info.path)):
        relative = info.path.removeprefix(base).lstrip("/")
        if not info.is_file or not wanted.match(relative):
            continue
        if _HIDDEN.search(relative) or info.path.startswith(stores):
            continue
        yield InputFile(
            name=f"{base_as_given}/{relative}",
            size=info.size,
            files=files,
            path=info.path,
            optional=not _DATA.search(relative) or bool(_COMPANION.search(info.base_name)),
            changed_at=info.mtime_ns,
        )


def _glob(pattern: str) -> re.Pattern[str]:
    """Compile a glob to match the paths that it names, and all that lies under them."""
    wild = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/?|\*|\?)", pattern or "*")
    return re.compile("".join(wild.get(piece, re.escape(piece)) for piece in pieces) + "(/|$)")


def _natural_order(path: str) -> list[str]:
    """Sort night-9 before night-10, since the later of two exports holds the edits."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", path)]
