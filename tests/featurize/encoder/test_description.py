"""The papers' models and users' own, on tiny checkpoints with the same quirks."""

import shutil

import numpy as np
import pytest
import torch

from harken.corpus.errors import UsageError
from harken.featurize.encoder.affect import AffectModel
from harken.featurize.encoder.description import read_description
from harken.featurize.scores import NAMES, SLICES
from harken.jobs.scoring.affect_choice import AffectChoice, _loaded
from tests import checkpoints
from tests.helpers import write

OWN = '[sentiment]\nmodel = "{}"\nlabels = ["positive", "negative"]\nactivation = "softmax"\n'
ALONE = '[embedding]\nmodel = "{0}"\n' + "".join(
    f'[{group}]\nmodel = "{{0}}"\nlabels = {labels}\nactivation = "softmax"\n'
    for group, labels in {
        "sentiment": ["negative", "positive"],
        "emotion": ["joy", "grief"],
        "tweet": ["joy", "anger"],
    }.items()
)


def load(name):
    return AffectChoice.of(str(name), None).model


def test_the_papers_models_give_the_same_35_scores(hub):
    description, _ = read_description("paper")
    folders = {part: hub.publish(model.model) for part, model in description.models.items()}
    checkpoints.bert(folders["embedding"])
    references = {
        "sentiment": checkpoints.bertweet(folders["sentiment"], labels=3),
        "emotion": checkpoints.roberta(folders["emotion"], labels=28),
        "tweet": checkpoints.roberta(folders["tweet"], labels=4),
    }
    model, text = load("paper"), "Hello @sam"
    features = model([text, "😭" * 280])
    assert features.scores.shape == (features.counts.sum(), 35)
    assert features.spans[:, 2].max() <= 64
    read_as = {"sentiment": "Hello @USER", "emotion": text, "tweet": "Hello @user"}
    for group, reference in references.items():
        ids = model.encoders[group].tokenizer._pretrained(read_as[group])["input_ids"]
        logits = reference(torch.tensor([ids])).logits[0].detach()
        expected = logits.sigmoid() if group == "emotion" else logits.softmax(0)
        np.testing.assert_allclose(features.scores[0, SLICES[group]], expected, atol=1e-5)


def test_a_file_can_replace_one_group_with_labels_in_its_own_order(tmp_path, model):
    reference = checkpoints.bert(tmp_path / "mine", labels=2)
    own = load(write(tmp_path / "affect.toml", OWN.format("mine")))
    scores = own(["Fine."]).scores[0]
    logits = reference(torch.tensor(own.encoders["sentiment"].tokenizer(["Fine."]))).logits[0]
    positive, negative = logits.softmax(0).tolist()
    np.testing.assert_allclose(scores[:3], [negative, 0, positive], atol=1e-5)
    np.testing.assert_allclose(scores[3:], model(["Fine."]).scores[0, 3:], atol=1e-5)
    assert len(scores) == len(NAMES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OWN.replace("positive", "happy"), "among negative, neutral, positive"),
        (OWN.replace("activation", "activaton"), "sentiment.activat"),
        (OWN.replace('"positive", ', ""), "2 outputs"),
        (OWN.replace("{}", "/no/such/folder"), "does not exist"),
        ('[embedding]\nmodel = "{}"', r"needs a \[sentiment\] table"),
        ('[embedding]\nmodel = "{}"\nadapter = "affect.toml"', "not a whole safetensors"),
        ("[sentiment", "not TOML"),
    ],
)
def test_a_wrong_description_gets_its_cause(tmp_path, content, message):
    checkpoints.bert(tmp_path / "mine", labels=2)
    with pytest.raises(UsageError, match=message):
        load(write(tmp_path / "affect.toml", content.format("mine")))


def test_a_store_keeps_the_revision_that_it_first_resolved(tmp_path, hub):
    checkpoints.bert(hub.publish("some/model", "a" * 40), labels=2)
    name = str(write(tmp_path / "affect.toml", ALONE.format("some/model")))
    first = AffectChoice.of(name, None)
    store = first.create_store(str(tmp_path / "store"))
    checkpoints.bert(hub.publish("some/model", "b" * 40), labels=2, seed=1)
    before = first.model(["Fine."]).scores
    for again in (None, name):
        assert (AffectChoice.of(again, store).model(["Fine."]).scores == before).all()
    assert (load(name)(["Fine."]).scores != before).any()


def test_a_store_follows_a_moved_folder_and_refuses_a_changed_one(tmp_path):
    checkpoints.bert(tmp_path / "mine", labels=2)
    name = str(write(tmp_path / "affect.toml", ALONE.format("mine")))
    store = AffectChoice.of(name, None).create_store(str(tmp_path / "store"))
    shutil.copytree(tmp_path / "mine", tmp_path / "moved")
    moved = str(write(tmp_path / "moved.toml", ALONE.format("moved")))
    assert isinstance(AffectChoice.of(moved, store).model, AffectModel)
    checkpoints.bert(tmp_path / "mine", labels=2, seed=1)
    _loaded.cache_clear()  # As in a later process. This one still holds the recorded weights.
    with pytest.raises(UsageError, match="has changed"):
        AffectChoice.of(None, store).model(["Fine."])
    for other in (name, "default"):
        with pytest.raises(UsageError, match="another affect model"):
            AffectChoice.of(other, store)


def test_a_store_keeps_its_adapter_when_harken_ships_another(tmp_path, model, monkeypatch):
    store = AffectChoice.of(None, None).create_store(str(tmp_path / "store"))
    monkeypatch.setattr("harken.featurize.encoder.description._BUILT_IN", {})
    assert (AffectChoice.of(None, store).model(["Fine."]).scores == model(["Fine."]).scores).all()
