"""One way to reach a folder, on this machine or in object storage."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake.exceptions import DeltaError
from deltalake.fs import DeltaStorageHandler
from pyarrow import fs

from corpus.errors import UsageError

_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")


def is_remote(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def absolute(location: str) -> str:
    """A URL as it is, and a path made absolute."""
    if is_remote(location):
        return location.rstrip("/")
    return str(Path(location.removeprefix("file://")).expanduser().absolute())


def local_folder(out: str) -> Path:
    """For a job that cannot write to object storage."""
    if is_remote(out):
        raise UsageError(f"Give --out a folder on this machine. {out} is none.")
    return Path(absolute(out))


def filesystem(folder: str) -> fs.FileSystem:
    """The files under `folder`. URLs go through deltalake, so one set of credentials serves all."""
    if not is_remote(folder):
        return fs.SubTreeFileSystem(absolute(folder), fs.LocalFileSystem())
    if folder.partition("://")[0] not in _SCHEMES:
        raise UsageError(f"Cannot open {folder}. Use a path, or an s3://, gs:// or az:// URL.")
    try:
        return fs.PyFileSystem(_ObjectStorage(folder))
    except (OSError, DeltaError) as error:
        raise UsageError(f"Cannot open {folder}: {error}") from None


class _ObjectStorage(DeltaStorageHandler):
    """deltalake's streams take only bytes, and pyarrow hands them buffers."""

    def open_output_stream(self, path: str, metadata: Any = None) -> pa.PythonFile:
        return pa.PythonFile(_Upload(self._handler.open_output_stream(path, metadata)), "w")


class _Upload:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, content: pa.Buffer) -> None:
        self._stream.write(bytes(content))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def read_file(folder: str, name: str) -> bytes | None:
    """None if there is no such file."""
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


@contextmanager
def replacing(location: str) -> Iterator[pa.NativeFile]:
    """A file to write, which takes its name only once it is whole."""
    folder, _, name = absolute(location).rpartition("/")
    files, partial = filesystem(folder or "/"), f".{name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        if not is_remote(location):
            if Path(folder or "/", name).is_dir():
                raise UsageError(f"{location} is a folder. Name a file to write.")
            Path(folder or "/").mkdir(parents=True, exist_ok=True)
            Path(folder or "/", partial).touch(0o600)
        file = files.open_output_stream(partial, compression=None)
    except OSError as error:
        raise UsageError(f"Cannot write {location}: {error.strerror or error}.") from None
    try:
        with file:
            yield file
        files.move(partial, name)
    except BaseException:
        files.delete_file(partial)
        raise
