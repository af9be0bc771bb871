"""Every recipe through the one fit path and the one saved format, without Ray."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from harken.corpus.errors import UsageError
from harken.featurize.blocks.extracts import Extracts
from harken.models.executor import Executor
from harken.models.model import Model
from harken.models.pipeline import Pipeline
from harken.models.recipes.files import changed, from_toml, read_recipe, shipped, to_toml
from harken.models.recipes.search_space import for_levels
from harken.models.saving.card import TrainingRecord
from harken.models.saving.saved import SavedModel
from harken.models.validation.study import Validation, run_fold
from tests.helpers import write
from tests.labelled import authors, encoded, forum, setup, timelines

NO_TAGGER = [] if find_spec("en_core_web_sm") else ["features.pos=false"]


def trained(study, recipe):
    folds = [run_fold(study, recipe, number, Executor()) for number in range(len(study.folds))]
    validation = Validation.of(study, recipe, folds)
    pipeline = Pipeline(validation.recipe).fit(study.extracts, study.training_rows(), study.seed)
    record = TrainingRecord(validation.metrics, len(folds), 1, study.seed, None, {}, [])
    return SavedModel(
        Model(pipeline, study.levels, validation.calibrator, True), None, None, record, None
    )


def posts_for(name, levels):
    level = read_recipe(name).level
    if level != "timeline":
        return (forum if level == "post" else authors)(90, levels=levels)
    merged = {"IS": "IS", "IE": "IE" if len(levels) == 3 else "O", "O": "O"}
    return [post | {"label": merged[post["label"]]} for post in timelines()]


QUICKER = ["features.anomaly.epochs=2"]
CHANGES = {
    "ideation-svm": NO_TAGGER,
    "moments-lr": QUICKER,
    "moments-xgb": [*QUICKER, "estimator.trees=20"],
    "moments-stack": [*QUICKER, "estimator.members.xgboost.trees=10"],
}
# Lengths and pronouns tell less of these phrases, and a plain sum cannot see every turn.
FLOORS = {"author-syntax": 0.6, "moments-lr": 0.6}


@pytest.mark.parametrize("levels", [("green", "amber", "red"), ("green", "red")])
@pytest.mark.parametrize("name", [name for name in shipped() if not read_recipe(name).is_slow])
def test_it_learns_repeats_and_survives_saving(tmp_path, model, name, levels):
    found = setup(tmp_path, posts_for(name, levels), name, folds="2", changes=CHANGES.get(name))
    study, recipe = encoded(found.study, model), found.recipes[0]
    saved = trained(study, recipe)
    assert saved.record.figures.macro_f1 > FLOORS.get(name, 0.8)
    assert trained(study, recipe).fingerprint == saved.fingerprint
    saved.write(str(tmp_path / "model"))
    loaded = SavedModel.read(str(tmp_path / "model"))
    assert (loaded.fingerprint, loaded.record) == (saved.fingerprint, saved.record)
    alone = loaded.model.predict(Extracts(study.examples[5:6]))
    together = saved.model.predict(study.extracts)
    np.testing.assert_allclose(alone.probabilities[0], together.probabilities[5], atol=1e-5)
    suffixes = {path.suffix for path in (tmp_path / "model").iterdir()}
    assert suffixes <= {".json", ".toml", ".md", ".safetensors", ".ubj", ".txt"}


@pytest.mark.parametrize("name", shipped())
def test_a_recipe_is_its_toml_and_its_search_space_is_valid(name):
    recipe = read_recipe(name)
    assert from_toml(to_toml(recipe)) == recipe
    for path, values in for_levels(recipe.search, 3).items():
        low, *_, high = (changed(recipe, {path: value}) for value in values.extremes)
        assert low != high


def test_a_fold_learns_nothing_from_its_own_rows(tmp_path, model):
    study, recipe = encoded(setup(tmp_path, forum()).study, model), read_recipe("auto")
    tested = study.folds.split(0)[1]
    ids = set(study.examples[tested[1:]].last("id"))
    posts = [p | {"text": f"{p['id']} quite other words"} if p["id"] in ids else p for p in forum()]
    y = study.y.copy()
    y[tested] = 0
    other = replace(encoded(setup(tmp_path, posts).study, model), y=y, folds=study.folds)
    np.testing.assert_allclose(
        run_fold(study, recipe, 0, Executor())[0],
        run_fold(other, recipe, 0, Executor())[0],
        atol=0.01,
    )


@pytest.mark.parametrize(("mode", "blocks"), [("split", 5), ("first", 5), ("merge", 3)])
def test_replies_can_be_all_that_tells(tmp_path, mode, blocks):
    replies = [{"id": f"r{p['id']}", "parent": p["id"], "text": p["text"]} for p in forum()]
    posts = [post | {"text": "Here I am."} for post in forum()]
    changes = [f"replies={mode}", "features.pos=false", "features.markup=false"]
    found = setup(tmp_path, posts + replies, "ideation-svm", folds="2", changes=changes)
    [recipe] = found.recipes
    assert len(recipe.blocks) == blocks
    assert trained(found.study, recipe).record.figures.macro_f1 > 0.8
    assert trained(found.study, recipe.without("replies")).record.figures.macro_f1 < 0.5
    by_rule = trained(found.study, changed(recipe, {"short_reply": 50}))
    assert set(by_rule.model.predict(found.study.extracts).labels) == {"red"}


def test_a_block_without_input_is_reported_and_left_out(tmp_path):
    found = setup(tmp_path, forum(), "triage-nb")
    assert list(found.recipes[0].blocks) == ["words", "affixes", "lexicon"]
    assert found.dataset.account.card_notes == [
        "triage-nb: no post has votes, so the block kudos is left out"
    ]
    found = setup(tmp_path, forum(), "ideation-svm", changes=["features.pos=false"])
    assert (list(found.recipes[0].blocks), len(found.dataset.account.card_notes)) == (
        ["words", "style", "markup"],
        2,
    )


def test_without_the_english_pipeline_a_recipe_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("harken.featurize.text.words.find_spec", lambda _: None)
    with pytest.raises(UsageError, match="spacy download en_core_web_sm"):
        setup(tmp_path, forum(), "ideation-svm")
    assert setup(tmp_path, forum(), "auto").notes == []


def test_a_users_ensemble_holds_its_dictionary(tmp_path):
    dictionary = write(tmp_path / "own/mood.dic", "%\n1\tlow\n%\nlonel*\t1\n")
    own = """
        power = 4
        members.plain = { base = "tfidf", weight = 0.5 }
        members.bayes = { base = "triage-nb", features.lexicon.file = "mood.dic" }
    """
    found = setup(tmp_path, forum(), write(tmp_path / "own/mine.toml", own), folds="2")
    dictionary.unlink()
    trained(found.study, found.recipes[0]).write(str(tmp_path / "model"))
    loaded = SavedModel.read(str(tmp_path / "model")).model
    assert loaded.recipe.name == "mine"
    assert loaded.predict(Extracts(found.study.examples)).labels == found.dataset.labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('base = "tfidf"\nestimator.see = 1', "see: there is no such setting"),
        ('base = "tfidf"\nestimator.c = -1', "greater than 0"),
        ('base = "tfidf"\nfeatures.words = false', "either features and an estimator"),
        ('base = "tfidf"\nestimator.kind = "windows"', "go together"),
        ('base = "tfidf"\nfeatures.turn.block = "turns"', "is for the level timeline"),
        ('base = "own.toml"', "built on itself"),
        ('base = "tfdif"', "no recipe tfdif"),
        ("[features", "not TOML"),
    ],
)
def test_a_wrong_recipe(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read_recipe(str(write(tmp_path / "own.toml", content)))
