import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load

from harken.corpus.errors import UsageError
from harken.featurize.encoder.batching import Encoder, pad
from harken.featurize.encoder.description import read_description
from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.pretrained import one_pass
from harken.featurize.scores import GROUPS, NAMES, SLICES
from harken.jobs.train_affect import Settings, check_room, train_affect, write_adapter
from harken.models.affect.data import FILES, read_split
from harken.models.affect.learner import Learner
from harken.models.affect.metrics import best_thresholds, figures
from harken.models.networks.loop import Schedule
from tests import checkpoints
from tests.helpers import write
from tests.kills import Killed, killed_at


@pytest.fixture
def data(tmp_path):
    """Sets in which a text spells out its own label."""
    for group, name in FILES.items():
        labels = list(GROUPS[group][:4]) * 16
        column = {"labels": [[x] for x in labels]} if group == "emotion" else {"label": labels}
        splits = sorted(["dev", "train", "train", "train"] * (len(labels) // 4))
        pq.write_table(pa.table({"text": labels, "split": splits, **column}), tmp_path / name)
    return tmp_path


def test_train_affect_writes_a_model_that_has_learned(ray, data):
    checkpoints.bert(data / "backbone")
    settings = Settings(str(data / "backbone"), 1, 4, Schedule(12, 0.03, 24, patience=12))
    summary = train_affect(data, data / "out", settings, workers=1)
    assert summary.dev["sentiment"] == summary.dev["tweet"] == 1
    assert summary.dev["emotion"] == pytest.approx(4 / 28)
    files = {path.name for path in (data / "out").iterdir()}
    assert files == {"README.md", "adapter.safetensors", "affect.toml"}
    check_room(data / "out")  # It may be trained again in the same place.


@pytest.mark.parametrize("name", ["README.md", "affect.toml", "adapter.safetensors"])
def test_train_affect_overwrites_no_file_of_the_users(data, name):
    own = write(data / name, "[embedding]\n")
    with pytest.raises(UsageError, match=f"would overwrite .*{name}"):
        train_affect(data, data, Settings("unread", 1, 4, Schedule(1, 0.1, 8)))
    assert own.read_text() == "[embedding]\n"


def test_a_kill_never_pairs_an_adapter_with_another_backbone(tmp_path, monkeypatch):
    for name in ("old", "new"):
        checkpoints.bert(tmp_path / name)
    for step in itertools.count():
        out = tmp_path / f"out-{step}"
        write_adapter(out, locate(str(tmp_path / "old")), b"old")
        try:
            with killed_at(step, monkeypatch, "harken.jobs.train_affect._write"):
                write_adapter(out, locate(str(tmp_path / "new")), b"new")
            break
        except Killed:
            description, adapter = read_description(str(out / "affect.toml"))
            assert description.embedding.model == str(tmp_path / adapter.decode())
            check_room(out)
    assert step > 1
    assert {path.name for path in out.iterdir()} == {"adapter.safetensors", "affect.toml"}


@pytest.mark.parametrize("family", [checkpoints.bert, checkpoints.roberta])
def test_the_saved_adapter_gives_the_learners_logits(tmp_path, family):
    family(tmp_path)
    learner = Learner(locate(str(tmp_path)), depth=1, rank=4).eval()
    with torch.no_grad():
        for weight in (p for p in learner.parameters() if p.requires_grad):
            weight.normal_(std=0.2)
        ids, network = [[5, 6, 7], [8]], one_pass(locate(str(tmp_path)), load(learner.adapter()))
        np.testing.assert_allclose(
            Encoder(None, network)(ids)[:, :35], learner(*pad(ids, 1)), atol=0.02
        )


def test_thresholds_find_an_emotion_that_never_passes_a_half(data):
    targets = read_split(data, "dev").targets
    scores = np.nan_to_num(targets) * 0.3
    thresholds = best_thresholds(scores, targets)
    assert figures(scores, targets, thresholds)["emotion"] == pytest.approx(4 / 28)
    assert figures(scores, targets, thresholds * 0 + 0.5)["emotion"] == 0
    assert np.isnan(targets[0]).tolist() == [n not in NAMES[SLICES["sentiment"]] for n in NAMES]


def test_wrong_data_is_named(data):
    with pytest.raises(UsageError, match="split is test"):
        read_split(data, "test")
    (data / FILES["tweet"]).unlink()
    with pytest.raises(UsageError, match=FILES["tweet"]):
        read_split(data, "dev")
