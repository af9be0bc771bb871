"""Reach files and folders in one way, on this machine or in object storage."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake.exceptions import DeltaError
from deltalake.fs import DeltaStorageHandler
from pyarrow import fs

from harken.corpus.errors import UsageError

_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")
# deltalake decodes a local path once too often, and takes a backslash for a slash.
_MISREAD_BY_DELTA = re.compile(r"%[0-9a-fA-F]{2}|\\")


def is_remote(location: str) -> bool:
    """Tell whether the location is in object storage."""
    return "://" in location and not location.startswith("file://")


def absolute(location: str) -> str:
    """Make a path or a file:// URL an absolute path. Other URLs only lose a final slash."""
    if is_remote(location):
        return location.rstrip("/")
    if location.startswith("file://"):
        location = unquote(location.removeprefix("file://"))
    return str(Path(location).expanduser().absolute())


def delta_address(location: str) -> tuple[str, dict[str, str] | None]:
    """Give the URI and the storage options by which deltalake reaches the table at `location`."""
    if is_remote(location):
        return _escaped(location), None
    path = os.path.realpath(location)
    if _MISREAD_BY_DELTA.search(path):
        # Its other driver for local files takes the folder as an option, which is not decoded.
        return "opendal+fs:///", {"opendal.root": path}
    return location, None


def _escaped(url: str) -> str:
    """Keep `#` and `?` as part of the path, where a URL parser would drop all that follows."""
    return url.replace("#", "%23").replace("?", "%3F")


def local_folder(out: str) -> Path:
    """Return --out as a path, for a job that cannot write to object storage."""
    if is_remote(out):
        raise UsageError(f"Give --out a folder on this machine. {out} is none.")
    return Path(absolute(out))


def filesystem(folder: str) -> fs.FileSystem:
    """Open the files under `folder`.

    URLs go through deltalake, so that one set of credentials serves tables and files alike.
    """
    if not is_remote(folder):
        return fs.SubTreeFileSystem(absolute(folder), fs.LocalFileSystem())
    if folder.partition("://")[0] not in _SCHEMES:
        raise UsageError(f"Cannot open {folder}. Use a path, or an s3://, gs:// or az:// URL.")
    if "\\" in folder:
        raise UsageError(f"Cannot open {folder}. Use a URL without a backslash.")
    try:
        return fs.PyFileSystem(_ObjectStorage(_escaped(folder)))
    except (OSError, DeltaError) as error:
        raise UsageError(f"Cannot open {folder}: {error}") from None


class _ObjectStorage(DeltaStorageHandler):
    """deltalake's file system, with uploads that pyarrow can write to."""

    def open_output_stream(self, path: str, metadata: Any = None) -> pa.PythonFile:
        return pa.PythonFile(_Upload(self._handler.open_output_stream(path, metadata)), "w")


class _Upload:
    """An upload that turns pyarrow's buffers into bytes, which are all that deltalake takes."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, content: pa.Buffer) -> None:
        self._stream.write(bytes(content))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def read_file(folder: str, name: str) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    files = filesystem(folder)
    try:
        if not files.get_file_info(name).is_file:
            return None
        with files.open_input_file(name) as file:
            content: bytes = file.read()
    except OSError as error:
        raise UsageError(f"Cannot read {folder}/{name}: {error}") from None
    return content


def sync(path: str | Path) -> None:
    """Flush a local file or folder to disk, so that a power cut cannot lose it.

    A new name is part of its folder, so flush the folder after the file.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replacing(location: str) -> AbstractContextManager[pa.NativeFile]:
    """Open a file to write, which takes its name only once it is whole and durable.

    If the block raises, what was at `location` before stays as it was.
    """
    return _uploading(location) if is_remote(location) else _renaming(location)


@contextmanager
def _uploading(url: str) -> Iterator[pa.NativeFile]:
    """Upload straight to the final name. An object appears only when its upload is completed."""
    folder, _, name = absolute(url).rpartition("/")
    try:
        file = filesystem(folder).open_output_stream(name, compression=None)
    except (OSError, DeltaError) as error:
        raise UsageError(f"Cannot write {url}: {error}.") from None
    yield pa.PythonFile(_KeptOpen(file), "w")
    # Closing completes the upload, so it must not happen after an error.
    file.close()


class _KeptOpen(_Upload):
    """An upload that a writer cannot complete by closing it as it cleans up after an error."""

    def close(self) -> None:
        pass


@contextmanager
def _renaming(location: str) -> Iterator[pa.NativeFile]:
    path = Path(absolute(location))
    partial = path.parent / f".{path.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        if path.is_dir():
            raise UsageError(f"{location} is a folder. Name a file to write.")
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(0o600)
        file = pa.OSFile(str(partial), "w")
    except OSError as error:
        raise UsageError(f"Cannot write {location}: {error.strerror or error}.") from None
    try:
        with file:
            yield file
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for created in (path, *new_folders):
        sync(created.parent)
