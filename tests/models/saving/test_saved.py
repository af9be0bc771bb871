"""A saved model keeps its fingerprint, and survives kills and damage."""

import itertools
import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import create_model

from harken.corpus.errors import UsageError
from harken.featurize.encoder.description import Description, EmbeddingSpec
from harken.models.estimators.linear import Logistic
from harken.models.saving import folder as folder_module
from harken.models.saving.folder import check_room, holds
from harken.models.saving.manifest import Manifest
from harken.models.saving.saved import SavedModel
from tests.helpers import write
from tests.kills import Killed, killed_at
from tests.released import FINGERPRINTS

STEPS = [
    f"harken.models.saving.folder.{name}"
    for name in ("_write_file", "_delete_file", "_delete_folder")
]


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def read(released, name):
    return SavedModel.read(str(released / "models" / name))


def identity(saved):
    return saved.fingerprint, saved.seen.authors.tolist(), saved.record


def test_later_fields_with_defaults_change_no_fingerprint_and_no_byte(released, monkeypatch):
    embedding = create_model("Later", __base__=EmbeddingSpec, pooling=(str, "mean"))
    description = create_model(
        "Later", __base__=Description, embedding=(embedding, ...), overlap=(int, 0)
    )
    manifest = create_model(
        "Later", __base__=Manifest, affect=(description | None, ...), language=(str, "en")
    )
    monkeypatch.setattr("harken.models.saving.saved.Manifest", manifest)
    monkeypatch.setattr("harken.models.saving.folder.Manifest", manifest)

    saved = read(released, "bigru")
    assert saved.affect.overlap == 0
    assert saved.fingerprint == FINGERPRINTS["bigru"]
    assert saved.moments.fingerprint == FINGERPRINTS["moments"]
    assert saved.affect.fingerprint == FINGERPRINTS["affect"]
    assert holds(str(released / "models/bigru"), FINGERPRINTS["bigru"])
    saved.write(str(released / "copy"))
    assert contents(released / "copy") == contents(released / "models/bigru")
    assert saved.affect.model_copy(update={"overlap": 8}).fingerprint != FINGERPRINTS["affect"]


def test_neither_spacing_nor_the_record_is_in_the_fingerprint(released):
    path = released / "models/tfidf/model.json"
    path.write_text(path.read_text().replace(',"', ',\n  "').replace('"seed":0', '"seed":1'))
    assert read(released, "tfidf").fingerprint == FINGERPRINTS["tfidf"]
    path.write_text(path.read_text().replace('"english_only":true', '"english_only":false'))
    assert read(released, "tfidf").fingerprint != FINGERPRINTS["tfidf"]


def test_an_older_part_does_not_ask_for_an_upgrade(released, monkeypatch):
    monkeypatch.setattr(Logistic, "version", 2)
    with pytest.raises(UsageError, match="version 1 of estimator") as refusal:
        read(released, "tfidf")
    assert "Upgrade" not in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"versions": {"features.words": 1, "estimator": 2}}, "newer Harken. Upgrade"),
        ({"versions": {}}, "does not match its recipe"),
        ({"format": 2}, "model format 2.*Upgrade"),
        ({"format": 0}, "damaged"),
        ({"format": "one"}, "damaged"),
    ],
)
def test_only_a_model_from_the_future_asks_for_an_upgrade(released, change, message):
    path = released / "models/tfidf/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UsageError, match=message):
        read(released, "tfidf")


@pytest.mark.parametrize("inside", ["", "moments-model/"])
@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "seen.safetensors"])
def test_damage_is_named_and_writing_the_same_model_restores_it(released, inside, name):
    copy = shutil.copytree(released / "models/bigru", released / "copy")
    write(copy / inside / name, "{")
    with pytest.raises(UsageError, match=f"copy/{inside}{name} is (damaged|missing or was)"):
        SavedModel.read(str(copy))
    read(released, "bigru").write(str(copy))
    assert contents(copy) == contents(released / "models/bigru")


def assert_no_kill_loses_a_model(released, old, new, folders, monkeypatch):
    """Kill the write at each step in turn, and the next write at the same step too."""
    old, new, third = read(released, old), read(released, new), read(released, "boosters")
    left = set()
    for step, folder in enumerate(folders):
        old.write(folder)
        with suppress(Killed), killed_at(step, monkeypatch, *STEPS):
            new.write(folder)
            break
        found = SavedModel.read(folder)
        assert identity(found) in (identity(old), identity(new))
        assert holds(folder, found.fingerprint)
        left.add(found.fingerprint)
        check_room(folder)
        with suppress(Killed), killed_at(step, monkeypatch, *STEPS):
            third.write(folder)
        assert identity(SavedModel.read(folder)) in (identity(found), identity(third))
    assert left == {old.fingerprint, new.fingerprint}
    assert identity(SavedModel.read(folder)) == identity(new)
    return folder


@pytest.mark.parametrize(("old", "new"), [("bigru", "tfidf"), ("tfidf", "bigru")])
def test_a_kill_leaves_the_old_model_or_the_new(released, monkeypatch, old, new):
    folders = (str(released / f"killed-{number}") for number in itertools.count())
    folder = assert_no_kill_loses_a_model(released, old, new, folders, monkeypatch)
    assert contents(folder) == contents(released / "models" / new)


def test_a_model_that_is_replaced_while_it_is_read_is_read_again(released, monkeypatch):
    folder, new = str(released / "models/tfidf"), read(released, "boosters")
    read_file, waiting = folder_module.read_file, [new]

    def overtaken(location, name):
        if name == "weights.safetensors" and waiting:
            waiting.pop().write(folder)
        return read_file(location, name)

    monkeypatch.setattr(folder_module, "read_file", overtaken)
    assert SavedModel.read(folder).fingerprint == new.fingerprint


def test_a_half_written_model_may_be_overwritten_but_no_users_folder(released, monkeypatch):
    with pytest.raises(Killed), killed_at(2, monkeypatch, *STEPS):
        read(released, "tfidf").write(str(released / "half"))
    check_room(str(released / "half"))
    write(released / "own/recipe.toml", 'base = "tfidf"')
    with pytest.raises(UsageError, match="holds other files"):
        check_room(str(released / "own"))


def test_a_model_without_hashes_does_not_inherit_those_of_the_last(released):
    folder = str(released / "models/boosters")
    replace(read(released, "tfidf"), seen=None).write(folder)
    assert SavedModel.read(folder).seen is None
