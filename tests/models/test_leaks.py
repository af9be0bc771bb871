"""Nothing that a model learned from may judge it."""

import numpy as np
import pytest

from harken.models.estimators.base import Sample
from harken.models.estimators.early_stopping import early_stopping_rows
from harken.models.estimators.linear import Logistic
from harken.models.executor import Executor
from harken.models.saving.saved import SavedModel
from harken.models.self_training.rounds import self_train
from harken.models.validation.groups import Seen
from harken.models.validation.study import run_fold
from tests.labelled import forum, setup, topics
from tests.models.self_training.test_rounds import ready


def shouting(posts):
    """Every other post has its author's name in capitals."""
    return [
        post | {"author": post["author"].upper()} if number % 2 else post
        for number, post in enumerate(posts)
    ]


@pytest.mark.parametrize("group_by", [None, ["author"]])
def test_a_name_is_one_group_in_any_case(tmp_path, group_by):
    found = setup(tmp_path, shouting(forum()), group_by=group_by)
    assert np.bincount(found.study.folds.groups).tolist() == [3] * 30
    assert found.dataset.account.card_notes == []


def test_the_overlap_check_knows_a_name_in_any_case(tmp_path):
    plain = setup(tmp_path, forum()).study.examples
    capitals = [post | {"author": post["author"].upper()} for post in forum()]
    loud = setup(tmp_path, capitals).study.examples
    assert Seen.of(plain).has_author(loud).all() and Seen.of(loud).has_author(plain).all()
    assert not Seen.of(plain).has_author(setup(tmp_path, forum(seed=1)).study.examples).any()


def test_a_released_model_still_knows_its_authors(tmp_path, released):
    posts = [post | {"author": post["author"].capitalize()} for post in forum()]
    seen = SavedModel.read(str(released / "models/tfidf")).seen
    assert seen.has_author(setup(tmp_path, posts).study.examples).all()


@pytest.fixture
def samples(monkeypatch):
    """Those that logistic regression is given."""
    given, learn = [], Logistic._learn

    def spy(self, sample, seed, context):
        given.append(sample)
        learn(self, sample, seed, context)

    monkeypatch.setattr(Logistic, "_learn", spy)
    return given


def test_early_stopping_parts_no_author(tmp_path, samples):
    found = setup(tmp_path, forum(120))
    run_fold(found.study, found.recipes[0], 0, Executor())
    learned, checked = samples[0].held_out(0)
    assert set(learned.groups).isdisjoint(checked.groups)
    assert np.bincount(checked.groups)[checked.groups].tolist() == [3] * 15


def test_early_stopping_uses_no_pseudo_label(tmp_path, samples):
    self_train(*ready(tmp_path, topics(600, seed=1), rounds=1))
    sample = max(samples, key=lambda each: len(each.y))
    learned, checked = sample.held_out(0)
    assert (sample.weights < 0.5 * sample.weights.max()).mean() > 0.6
    assert (checked.weights > 0.5 * sample.weights.max()).all()
    assert set(checked.y) == set(learned.y) == {0, 1, 2}


def test_a_large_group_is_held_out_only_if_its_level_has_no_other():
    y = np.repeat([0, 1], [100, 10])
    groups = np.r_[np.zeros(70, int), np.arange(1, 31), np.repeat([31, 32], 5)]
    for seed in range(10):
        assert np.bincount(y[early_stopping_rows(y, groups, seed)]).tolist() == [15, 5]


def test_with_no_group_to_spare_all_rows_are_learned_from():
    sample = Sample(np.eye(4), np.array([0, 0, 1, 1]), np.ones(4), groups=np.array([0, 0, 1, -1]))
    learned, checked = sample.held_out(0)
    assert (len(learned.y), checked.groups.tolist()) == (4, [0, 0, 1])
