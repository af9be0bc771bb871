"""What `train` tells the user to do next."""

import json
import shlex

import pytest

from harken.jobs.train import train
from harken.jobs.training.options import FitOptions
from tests.helpers import harken
from tests.labelled import HERE, forum, saved, topics


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_better_model_comes_with_a_command_that_works_as_typed(released, tmp_path):
    store = str((released / "store").rename("Jo's store"))
    posts = saved(tmp_path, topics(240, seed=0))
    fit = FitOptions(folds="2")
    summary = train([posts, store], "new $model", recipe="tfidf", placement=HERE, fit=fit)
    assert summary.current.is_beaten
    command, *arguments = shlex.split(str(summary).splitlines()[-1])
    done = harken(*arguments, "--json")
    assert command == "harken" and summary.model in json.loads(done.stdout)["model_ids"]


def test_a_worse_model_comes_with_no_command(released, tmp_path):
    fit = FitOptions(folds="2", changes=["features.words.most=1"])
    inputs = [saved(tmp_path, forum(seed=3)), str(released / "store")]
    summary = train(inputs, "model", recipe="tfidf", placement=HERE, fit=fit)
    assert summary.keep_current and "Keep the current one" in str(summary)
    assert "--model" not in str(summary)


def test_without_a_store_it_names_none_and_never_the_shipped_model(tmp_path):
    summary = train(
        [saved(tmp_path, forum())],
        "starter",
        recipe="tfidf",
        placement=HERE,
        fit=FitOptions(folds="2"),
    )
    assert str(summary).endswith("add this to `harken score`:\n  --model ./starter")
