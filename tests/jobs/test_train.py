"""`train`, `tune`, `evaluate`, `compare` and `score --model`, on real Ray."""

import csv
import gc
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harken.corpus.errors import UsageError
from harken.corpus.store.store import Store
from harken.jobs.compare import compare
from harken.jobs.evaluate import evaluate
from harken.jobs.runtime.session import Session
from harken.jobs.score import score
from harken.jobs.scoring import intake
from harken.jobs.status import status
from harken.jobs.train import train
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.jobs.tune import tune
from harken.models import executor
from harken.models.saving.saved import SavedModel
from harken.models.validation import search as trials
from tests.helpers import exported, harken, write
from tests.labelled import HERE, encoded, forum, saved, setup
from tests.models.recipes.test_recipes import trained


@pytest.fixture(scope="module")
def auto(tmp_path_factory):
    """A folder with labelled posts, the store that keeps their features, and a model."""
    folder = tmp_path_factory.mktemp("auto")
    options = LabelOptions(store=str(folder / "store"))
    summary = train([saved(folder, forum())], str(folder / "model"), labels=options, placement=HERE)
    assert (summary.recipe, summary.account.encoded, summary.metrics.examples) == ("auto", 90, 90)
    assert summary.metrics.macro_f1 > 0.9
    return folder


def test_the_same_seed_gives_the_same_bytes_from_cached_features(auto, tmp_path):
    posts, kept = saved(tmp_path, forum()[::-1]), LabelOptions(store=str(auto / "store"))
    assert train([posts], str(tmp_path / "again"), labels=kept).account.encoded == 0
    for path in (auto / "model").iterdir():
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()
    assert "Macro-F1" in (auto / "model/README.md").read_text()
    assert not any(b"writer0" in path.read_bytes() for path in (auto / "model").iterdir())


def test_evaluate_reports_overlap_and_writes_a_page(auto, tmp_path):
    posts = [*forum(30, seed=1), *forum(3), {"text": "Hoy me siento muy mal", "label": "amber"}]
    options = LabelOptions(store=str(auto / "store"))
    page = tmp_path / "page.html"
    summary = evaluate(
        [saved(tmp_path, posts)], str(auto / "model"), labels=options, out=str(page), placement=HERE
    )
    assert (summary.account.encoded, summary.seen_authors, summary.unsure) == (31, 3, 1)
    assert summary.metrics.macro_f1 > 0.9 and "overlap" in summary.account.notes[0]
    assert page.read_text().count("<svg") == 2 and "Confusion matrix" in page.read_text()
    other = saved(tmp_path, [{"text": "x", "label": "blue"}])
    with pytest.raises(UsageError, match="not among the model's levels"):
        evaluate([other], str(auto / "model"))


def test_a_store_remembers_its_model_and_a_new_one_needs_no_encoder(
    ray, auto, tmp_path, monkeypatch
):
    store, posts = str(tmp_path / "store"), forum(30, seed=2)
    assert score([saved(tmp_path, posts[:20])], store, models=[str(auto / "model")]).predicted == 20
    assert score([saved(tmp_path, posts)], store).predicted == 10
    table = exported(store)
    assert table.label.to_dict() == {post["id"]: post["label"] for post in posts}
    np.testing.assert_allclose(table.p_green + table.p_amber + table.p_red, 1, atol=1e-5)
    np.testing.assert_allclose(table.risk, table.p_amber / 2 + table.p_red, atol=1e-5)

    found = setup(tmp_path, forum(levels=("green", "red")), folds="2")
    trained(found.study, found.recipes[0]).write(str(tmp_path / "two"))
    monkeypatch.setattr(intake, "encoded", lambda *_: pytest.fail("The encoder ran."))
    monkeypatch.setattr(executor, "POSTS_WORTH_RAY", 1)
    summary = score([], store, models=[str(tmp_path / "two")])
    assert (summary.scored, summary.predicted) == (0, 30)
    assert [name for name in exported(store) if name.startswith("p_")] == ["p_green", "p_red"]

    assert score([], store, models=[summary.notes[0].rpartition(" ")[2]]).predicted == 0
    pd.testing.assert_frame_equal(exported(store), table)
    assert [each.recipe for each in status(store).models] == ["auto"]
    assert score([], store, models=["none"]).models == score([], store).models == []
    assert "label" not in exported(store)


def test_a_model_and_a_store_with_different_affect_models(auto, tmp_path):
    own = json.loads(Store.open(str(auto / "store")).affect) | {"window": 64}
    adapters = {(d := own["embedding"]["adapter"]): Store.open(str(auto / "store")).adapter(d)}
    Store.create(str(tmp_path / "other"), json.dumps(own), adapters)
    with pytest.raises(UsageError, match=r"another affect model.*harken train \.\.\. --store"):
        score([], str(tmp_path / "other"), models=[str(auto / "model")])
    assert status(str(tmp_path / "other")).runs == 0


def test_a_post_that_gains_a_reply_is_labelled_again(tmp_path):
    replies = [{"id": f"r{p['id']}", "parent": p["id"], "text": p["text"]} for p in forum()]
    posts = [post | {"text": "Here I am."} for post in forum()]
    found = setup(tmp_path, posts + replies, folds="2", changes=["replies=split"])
    trained(found.study, found.recipes[0]).write(str(tmp_path / "model"))
    store, night = str(tmp_path / "store"), [posts[0], posts[2], replies[0]]
    assert score([saved(tmp_path, night)], store, models=[str(tmp_path / "model")]).predicted == 3
    assert score([saved(tmp_path, [replies[2], posts[0] | {"votes": 9}])], store).predicted == 2
    assert exported(store).label[["0-0", "0-2"]].tolist() == ["green", "red"]


def test_on_one_machine_boosters_use_threads_and_no_network(auto, model, tmp_path):
    fit = FitOptions(folds="2", changes=["estimator.resample=[]"])
    posts, kept = [str(auto / "posts.jsonl")], LabelOptions(store=str(auto / "store"))
    summary = train(
        posts, str(tmp_path / "model"), recipe="depression-boost", labels=kept, fit=fit, workers=2
    )
    assert "one worker fitted it" in str(summary)
    found = setup(tmp_path, forum(), "depression-boost", folds="2", changes=fit.changes)
    study = encoded(found.study, model)
    pipeline = SavedModel.read(str(tmp_path / "model")).model.pipeline
    assert (pipeline.predict_log_proba(study.extracts).argmax(1) == study.y).mean() > 0.9


def test_tune_stops_weak_trials_and_resumes(ray, tmp_path, monkeypatch):
    recipe = """
        base = "tfidf"
        features.words.most = 1
        search."features.words.most" = { choices = [1, 2, 3, 500] }
    """
    arguments = [saved(tmp_path, forum())], str(tmp_path / "model")
    own = str(write(tmp_path / "own.toml", recipe))
    add = trials.Trials.add

    def interrupted(self, trial):
        add(self, trial)
        if len(self.rows) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trials.Trials, "add", interrupted)
        tune(*arguments, recipe=own, total=14)
    gc.collect()  # Ctrl-C ends the process. Here, only this frees the cores of Tune's trials.
    before = (tmp_path / "model/trials.csv").read_text()
    summary = tune(*arguments, recipe=own, total=14)
    assert (summary.trials, summary.resumed) == (14, 3) and summary.stopped_early
    assert (tmp_path / "model/trials.csv").read_text().startswith(before)
    assert len(list(csv.DictReader((tmp_path / "model/trials.csv").open()))) == 14
    assert SavedModel.read(arguments[1]).model.recipe.features["words"].most == 500
    assert summary.trained.metrics.macro_f1 > 0.9


def test_compare_tests_recipes_and_ablates_blocks(ray, tmp_path):
    own = """
        name = "<b>weak</b>"
        features.markup.block = "markup"
        features.few = { block = "ngrams", most = 1 }
        estimator.kind = "logistic"
    """
    recipes, page = ["tfidf", str(write(tmp_path / "weak.toml", own))], tmp_path / "page.html"
    summary = compare([saved(tmp_path, forum())], recipes, ablate=True, out=str(page))
    assert [len(each.by_fold) for each in summary.recipes] == [10, 10]
    assert [each.name.rpartition(" ")[2] for each in summary.ablations] == ["markup", "few"]
    assert summary.tests[0].difference < -0.4 and summary.tests[0].p_value < 0.01
    assert "&lt;b&gt;weak" in page.read_text() and "<b>" not in page.read_text()


def test_a_refusal_on_a_worker_reaches_the_user(ray, tmp_path):
    fit = FitOptions(changes=["features.lexicon.scale=standard"])
    with pytest.raises(UsageError, match="Naive Bayes needs counts"):
        compare([saved(tmp_path, forum())], ["triage-nb"], fit=fit)


def test_a_quick_fit_starts_no_ray_and_gives_the_model_that_ray_would(ray, tmp_path, monkeypatch):
    posts = [saved(tmp_path, forum())]
    with monkeypatch.context() as patch:
        patch.setattr(Session, "ray", lambda _: pytest.fail("A quick fit needs no Ray."))
        in_place = train(posts, None, recipe="tfidf")
    monkeypatch.setattr(executor, "POSTS_WORTH_RAY", 1)
    assert train(posts, None, recipe="tfidf").model == in_place.model
    with pytest.raises(UsageError, match="--workers is 999"):
        train(posts, None, recipe="depression-boost", workers=999)


def test_the_command_line(tmp_path):
    posts = Path(saved(tmp_path, forum()))
    write(posts, posts.read_text() + "{broken\n")
    write(tmp_path / "models.py", "raise SystemExit('the wrong module')")
    done = harken("train", posts.name, "--out", "m", "--recipe", "tfidf", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["rejected"]) == (3, 1)
    progress = r"[\w ]+: [\d,]+( of [\d,]+)? \w+(, [\d,.]+ a second)?(, [\d,]+ min left)?"
    assert all(re.fullmatch(progress, line) for line in done.stderr.splitlines())
    done = harken("evaluate", posts.name, "--model", "m", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["per_class"]["red"]["support"] == 30
    names = {each["name"] for each in json.loads(harken("recipes", "--json").stdout)["recipes"]}
    assert names >= {"auto", "tfidf", "triage-nb", "ideation-svm", "depression-boost"}


def test_a_training_text_never_overwrites_a_stored_post(auto, tmp_path):
    posts = [post | {"text": f"{post['text']} Cleaned."} for post in forum(9)]
    options = LabelOptions(store=str(auto / "store"))
    rows = Store.open(options.store).rows
    assert (
        evaluate(
            [saved(tmp_path, posts)], str(auto / "model"), labels=options, placement=HERE
        ).account.encoded
        == 9
    )
    assert Store.open(options.store).rows == rows
