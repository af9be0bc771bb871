"""Read and check a saved model's files, and replace them so that a kill loses no model.

Neither object storage nor a folder with other files in it can be swapped in one step. So a model
that replaces another is first written whole into `incoming-model/`. From the moment that this has
its manifest it is the folder's model, until its files have been copied into place.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pyarrow import fs

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import filesystem, read_file, replacing
from harken.models.saving.manifest import MANIFEST, Manifest, fingerprint_of

CARD = "README.md"
SEEN = "seen.safetensors"
MOMENTS = "moments-model"
TRIALS = "trials.csv"
AUDIT = "self-training"
UNFINISHED = "unfinished-fits"
_INCOMING = "incoming-model"
_BEGUN = "unfinished-model"
"""This file tells a model that was left half written from a user's own files."""
_AUDIT_TRAIL = {"pseudo-labels.csv", "rounds.csv", "rounds.html"}


@dataclass(frozen=True)
class ModelFiles:
    """These are the bytes of a saved model's files."""

    manifest: bytes
    contents: dict[str, bytes]
    """The files other than the manifest are kept by name."""
    moments: "ModelFiles | None"

    @property
    def fingerprint(self) -> str:
        """Return the fingerprint of the model in these files."""
        return fingerprint_of(self.manifest)

    @classmethod
    def read(cls, location: str) -> Self:
        """Read the folder's model, and start again if another took its place meanwhile."""
        while True:
            folder, manifest = _current(location)
            try:
                files = cls._checked(folder, manifest)
            except UsageError:
                if _current(location) == (folder, manifest):
                    raise
                continue
            if _current(location) == (folder, manifest):
                return files

    @classmethod
    def _checked(cls, folder: str, manifest: bytes | None) -> Self:
        if manifest is None:
            raise UsageError(f"There is no model at {folder}. `harken train` makes one.")
        stated = Manifest.parse(manifest, folder)
        contents = {}
        for name, digest in stated.files.items():
            contents[name] = read_file(folder, name) or b""
            if hashlib.sha256(contents[name]).hexdigest() != digest:
                raise UsageError(f"{folder}/{name} is missing or was changed. Restore it.")
        for name in (CARD, SEEN):
            content = read_file(folder, name)
            if content:
                contents[name] = content
        moments = cls.read(f"{folder}/{MOMENTS}") if stated.moments else None
        if moments and moments.fingerprint != stated.moments:
            raise UsageError(f"{folder}/{MOMENTS} was changed. Restore it.")
        return cls(manifest, contents, moments)

    def write(self, location: str) -> None:
        """Write every file, so that a damaged copy of the same model is restored."""
        _finish_replacing(location)
        if MANIFEST in _names(location) and not holds(location, self.fingerprint):
            self._put(f"{location}/{_INCOMING}")
        self._put(location)
        _drop_incoming(location)

    def _put(self, folder: str) -> None:
        """Write the files over whatever model is there. The manifest goes last."""
        _write_file(folder, _BEGUN, b"Harken has not finished saving a model here.\n")
        self._clear_outdated(folder)
        for name, content in self.contents.items():
            _write_file(folder, name, content)
        if self.moments:
            self.moments._put(f"{folder}/{MOMENTS}")
        _write_file(folder, MANIFEST, self.manifest)
        _delete_file(folder, _BEGUN)

    def _clear_outdated(self, folder: str) -> None:
        """Delete what belongs only to the model that was here, while its manifest still says so."""
        outdated = {SEEN}
        had_moments = False
        with suppress(UsageError):  # A damaged manifest names no files.
            before = Manifest.parse(read_file(folder, MANIFEST) or b"", folder)
            outdated |= before.files.keys()
            had_moments = before.moments is not None
        for name in (outdated - self.contents.keys()) & _names(folder):
            _delete_file(folder, name)
        if had_moments and not self.moments:
            _delete_folder(folder, MOMENTS)
        # Labels that a person filled in beside the trail stay.
        for name in _AUDIT_TRAIL & _names(f"{folder}/{AUDIT}"):
            _delete_file(folder, f"{AUDIT}/{name}")


def check_room(location: str) -> None:
    """Refuse, before any work, a place that holds anything but a model or a search for one."""
    names = _names(location)
    folder, manifest = _current(location)
    if manifest is not None:
        Manifest.parse(manifest, folder)
    elif names - {TRIALS, AUDIT, UNFINISHED} and _BEGUN not in names:
        raise UsageError(f"{location} holds other files. Give --out a new or empty folder.")


def holds(location: str, fingerprint: str) -> bool:
    """Tell whether the folder's manifest is that of the model with this fingerprint."""
    folder, manifest = _current(location)
    try:
        Manifest.parse(manifest or b"", folder)
    except UsageError:
        return False
    return manifest is not None and fingerprint_of(manifest) == fingerprint


def damaged_files(location: str) -> list[str]:
    """Name each file of the folder's model that is missing or does not match its manifest."""
    folder, manifest = _current(location)
    try:
        stated = Manifest.parse(manifest or b"", folder)
    except UsageError:
        return [MANIFEST]
    damaged = [
        name
        for name, digest in stated.files.items()
        if hashlib.sha256(read_file(folder, name) or b"").hexdigest() != digest
    ]
    if stated.moments:
        damaged += [f"{MOMENTS}/{name}" for name in damaged_files(f"{folder}/{MOMENTS}")]
    return damaged


def drop_unfinished(location: str) -> None:
    """Delete the checkpoints of fits that are done."""
    _delete_folder(location, UNFINISHED)


def _current(location: str) -> tuple[str, bytes | None]:
    """Find the folder in which the model's files are whole, and read its manifest."""
    incoming = f"{location}/{_INCOMING}"
    manifest = read_file(location, f"{_INCOMING}/{MANIFEST}")
    if manifest is not None:
        return incoming, manifest
    return location, read_file(location, MANIFEST)


def _finish_replacing(location: str) -> None:
    """Complete the work of a killed write, whose incoming model may be the only whole one."""
    if _INCOMING not in _names(location):
        return
    try:
        incoming = ModelFiles.read(f"{location}/{_INCOMING}")
    except UsageError:
        pass  # It is half written or damaged, so there is nothing to keep.
    else:
        incoming._put(location)
    _drop_incoming(location)


def _drop_incoming(location: str) -> None:
    if _INCOMING in _names(location):
        _delete_file(location, f"{_INCOMING}/{MANIFEST}")  # First, so that no reader looks there.
        _delete_folder(location, _INCOMING)


def _write_file(folder: str, name: str, content: bytes) -> None:
    with replacing(f"{folder}/{name}") as file:
        file.write(content)


def _delete_file(folder: str, name: str) -> None:
    with suppress(FileNotFoundError):  # Two runs may give a store the same model at once.
        filesystem(folder).delete_file(name)


def _delete_folder(folder: str, name: str) -> None:
    if name in _names(folder):
        filesystem(folder).delete_dir(name)


def _names(location: str) -> set[str]:
    try:
        entries = filesystem(location).get_file_info(fs.FileSelector("", allow_not_found=True))
    except OSError as error:
        raise UsageError(f"Cannot use {location} as a model's folder: {error}") from None
    return {entry.base_name for entry in entries if not entry.base_name.startswith(".")}
