"""A fit depends on nothing that came before it, and leaves no trace in the caller's process."""

import pickle

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from harken.featurize.blocks.base import ragged
from harken.featurize.scores import NAMES
from harken.models.context import Context
from harken.models.estimators import Stack
from harken.models.estimators.base import Sample
from harken.models.estimators.boosting import LightGBM, XGBoost
from harken.models.estimators.forecaster import Anomaly
from harken.models.estimators.forest import Forest
from harken.models.estimators.gru import Gru
from harken.models.estimators.linear import Logistic, Ordinal, Svm
from harken.models.estimators.transformer import Transformer
from harken.models.estimators.windows import WindowNetwork
from tests import checkpoints

Y = np.arange(24) % 2


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def random_states():
    _, keys, position, *_ = np.random.get_state()
    return torch.initial_seed(), torch.get_rng_state().tolist(), keys.tolist(), position


def fit(estimator, x):
    return estimator.fit(Sample(x, Y, np.ones(len(Y))), 1, Context())


@pytest.mark.parametrize(
    ("estimator", "x"),
    [
        (Logistic(resample=("smote", "condense")), numbers(24, 3)),
        (Stack(members={"a": Svm(), "b": Ordinal(), "c": Forest(trees=2)}), numbers(24, 3)),
        (XGBoost(trees=2, subsample=0.5), numbers(24, 3)),
        (LightGBM(trees=2, subsample=0.5), numbers(24, 3)),
        (WindowNetwork(hidden=2), ragged(list(numbers(24, 2, 3)))),
        (Gru(epochs=1, hidden=2), ragged(list(numbers(24, 2, 3)))),
    ],
)
def test_an_estimator_leaves_the_random_state(estimator, x):
    before = random_states()
    fit(estimator, x).predict_log_proba(x)
    assert random_states() == before


def test_a_forecaster_is_fitted_afresh_unless_it_was_given_one():
    first, second = (numbers(30, 4, len(NAMES), seed=seed) for seed in (0, 1))
    block = Anomaly(epochs=1, hidden=2)
    before = random_states()
    weights = block.fit(first).safetensors_
    assert block.fit(second).safetensors_ != weights
    block.start_from({"safetensors_": weights})
    assert block.fit(second).safetensors_ == weights
    assert random_states() == before


def test_a_transformers_second_fit_starts_afresh(tmp_path):
    checkpoints.bert(tmp_path)
    texts = np.array([f"some words {n}" for n in range(24)], object)
    before = random_states()
    transformer = Transformer(backbone=str(tmp_path), epochs=1, hidden=4, rate=0.01)
    pretrained = transformer.pretrained()
    transformer.start_from(pretrained)
    first = fit(transformer, texts).state()
    np.testing.assert_equal(fit(transformer, texts).state(), first)
    transformer.predict_log_proba(texts)
    assert random_states() == before
    assert pretrained["zip_"] not in pickle.dumps(transformer)


def test_a_fit_leaves_the_callers_own_accelerator():
    AcceleratorState._reset_state(reset_partial_state=True)
    try:
        fit(Gru(epochs=1, hidden=2), ragged(list(numbers(24, 2, 3))))
        assert not AcceleratorState._shared_state
        accelerator = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
        fit(Gru(epochs=1, hidden=2), ragged(list(numbers(24, 2, 3))))
        assert (accelerator.mixed_precision, accelerator.gradient_accumulation_steps) == ("bf16", 4)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
