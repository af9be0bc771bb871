"""The rounds, in one process. The posts are model-written."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from harken.featurize.blocks.extracts import Extracts
from harken.models.executor import Executor
from harken.models.recipes.files import changed
from harken.models.recipes.schema import SelfTraining
from harken.models.self_training.candidates import CandidateBatch, Candidates
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.self_training.rounds import self_train
from harken.models.self_training.to_label import varied
from tests.labelled import setup, topics


def ready(folder, pool_posts, **settings):
    found = setup(folder, topics(45, seed=0), folds="3")
    changes = {f"self_training.{name}": v for name, v in ({"per_round": 90} | settings).items()}
    recipe = changed(found.recipes[0], changes | {"features.words.min_examples": 1})
    others = Extracts(setup(folder, pool_posts).study.examples)
    [block] = recipe.views
    found.study.extracts[block]
    parts = np.array_split(np.arange(len(pool_posts)), 3)
    pool = Candidates(
        [CandidateBatch(rows, {block.extraction: others[block][rows]}) for rows in parts]
    )
    return found.study, recipe, pool, Executor()


def test_the_papers_quotas():
    y = np.repeat(range(4), [549, 249, 110, 39])
    assert SelfTraining(procedure="paper").in_effect.quotas(y, 1).tolist() == [58, 26, 12, 4]
    assert SelfTraining(per_round=10, shares=(1, 0, 1, 2)).quotas(y, 2).tolist() == [5, 0, 5, 10]


@given(st.integers(0, 999), st.integers(1, 9), st.lists(st.integers(0, 12), min_size=3, max_size=3))
def test_blocks_give_what_the_whole_pool_would_even_where_all_are_certain(seed, blocks, quota):
    rng, quota = np.random.default_rng(seed), np.array(quota)
    logs, posts = log_softmax(rng.integers(-3, 3, (40, 3)) * 100.0, axis=1), rng.permutation(40)
    parts = np.array_split(rng.permutation(40), blocks)
    [joined] = Candidates(parts).best(
        lambda p: [PseudoLabels.of(posts[p], logs[p], quota, 0)], None, [quota], Executor()
    )
    assert joined.posts.tolist() == PseudoLabels.of(posts, logs, quota, 0).posts.tolist()
    margins = np.diff(np.sort(logs, axis=1))[:, -1]
    for level in range(3):
        own = np.sort(margins[logs.argmax(axis=1) == level])[::-1][: quota[level]]
        np.testing.assert_allclose(joined.log_odds[joined.y == level], own, atol=0.7)


def test_a_pool_on_the_topic_helps_and_no_fold_meets_its_own_labels(tmp_path):
    study, recipe, pool, executor = ready(tmp_path, topics(600, seed=1))
    outcome = self_train(study, recipe, pool, executor)
    assert outcome.kept and outcome.validation.metrics.macro_f1 > outcome.rounds[0].macro_f1
    assert [len(each.pseudo_labels[-1]) for each in outcome.rounds[:2]] == [0, 90]
    y, tested = study.y.copy(), study.folds.split(0)[1]
    y[tested] = np.roll(y[tested], 1)
    other = self_train(replace(study, y=y), recipe, pool, executor)
    assert (
        other.rounds[1].pseudo_labels[0].posts.tolist()
        == outcome.rounds[1].pseudo_labels[0].posts.tolist()
    )
    assert (
        other.rounds[1].pseudo_labels[1].posts.tolist()
        != outcome.rounds[1].pseudo_labels[1].posts.tolist()
    )


@pytest.mark.parametrize(
    ("misleading", "settings", "reason"),
    [(True, {"weight": 1}, "did not hold up"), (False, {"threshold": 0.999}, "threshold")],
)
def test_without_a_round_that_holds_up_it_is_the_supervised_model(
    tmp_path, misleading, settings, reason
):
    posts = topics(600, seed=1)
    if misleading:  # Every post has the words of two levels.
        posts = [
            p | {"text": f"{p['text']} {q['text']}"}
            for p, q in zip(posts, posts[1:] + posts[:1], strict=True)
        ]
    study, recipe, pool, executor = ready(tmp_path, posts, **settings)
    outcome, plain = (
        self_train(study, recipe, pool, executor),
        executor.fit(recipe, study.extracts, study.training_rows(), 0),
    )
    assert outcome.kept == 0 and reason in outcome.stopped
    assert np.array_equal(outcome.pipeline.estimator.slopes_, plain.estimator.slopes_)


def test_posts_to_label_are_not_all_alike():
    texts = ["the same words here", "the same words here too", "something else entirely"]
    assert varied(texts, np.array([1.0, 0.9, 0.5]), 2) == [0, 2]
