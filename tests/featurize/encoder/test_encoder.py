import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from harken.corpus.errors import UsageError
from harken.featurize.encoder.batching import Encoder, by_length
from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.inference import Fused, Padded
from harken.featurize.encoder.packed import Packed
from harken.featurize.encoder.pretrained import Embedder, PretrainedClassifier
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.encoder.windows import IDS
from harken.featurize.text.cleaning import Cleaning
from tests import checkpoints

TEXTS = ["A short one.", "A rather longer text than the first.", "Hi", "Of a middle size."]


@given(lengths=st.lists(st.integers(1, 200), max_size=50), budget=st.integers(1, 600))
def test_batches_hold_every_row_once_within_the_budget(lengths, budget):
    batches = list(by_length(lengths, budget))
    order = [row for rows in batches for row in rows]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[row] for row in order] == sorted(lengths, reverse=True)
    assert all(len(rows) == 1 or len(rows) * lengths[rows[0]] <= budget for rows in batches)


def encoder_of(folder, network):
    checkpoint = locate(str(folder))
    return Encoder(Tokenizer(checkpoint, Cleaning()), network(checkpoint).for_inference())


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return checkpoints.bert(folder), encoder_of(folder, Embedder)


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        (checkpoints.bert, Fused),
        (checkpoints.roberta, Fused),
        (checkpoints.bertweet, Fused),
        (checkpoints.electra, Fused),
        (partial(checkpoints.bert, hidden_act="relu"), Padded),
        (checkpoints.deberta, Padded),
    ],
)
def test_batched_logits_are_those_of_the_model_on_each_text_alone(tmp_path, family, kind):
    reference = family(tmp_path, labels=3)
    encoder = pickle.loads(pickle.dumps(encoder_of(tmp_path, PretrainedClassifier)))
    assert isinstance(encoder.network, kind)
    ids = encoder.tokenizer(TEXTS)
    ids.append([ids[0][1]] * encoder.tokenizer.limit)
    with torch.no_grad():
        alone = np.stack([reference(torch.tensor([each])).logits[0] for each in ids])
    np.testing.assert_allclose(encoder(ids), alone, atol=1e-4)
    np.testing.assert_allclose(encoder.to("cpu", torch.float32)(ids), alone, atol=1e-4)


@given(ids=st.lists(st.lists(st.integers(5, 7), min_size=1, max_size=40), min_size=1, max_size=12))
def test_no_text_sees_its_neighbours_and_each_gets_its_own_row(tiny, ids):
    (reference, encoder), ids = tiny, ids + ids[::2]
    with torch.no_grad():
        alone = [reference(torch.tensor([each])).last_hidden_state[0].mean(0) for each in ids]
    np.testing.assert_allclose(encoder(ids), np.stack(alone), atol=1e-4)
    np.testing.assert_allclose(encoder(pa.array(ids, IDS)[1:]), np.stack(alone[1:]), atol=1e-4)


def test_identical_texts_are_run_once(tiny):
    seen = []

    def counting(batch):
        seen.append(len(batch.ids))
        return batch.mean(batch.ids[:, None])

    rows = Encoder(tiny[1].tokenizer, counting)([[1, 3], [5], [1, 3], [3, 1], [5]])
    assert (rows[:, 0].tolist(), seen) == ([2, 5, 2, 2, 5], [5])


def test_flash_attention_is_told_where_each_text_lies(tiny, monkeypatch):
    """Its kernel needs a GPU, so one that does what torch documents stands in for it."""

    def kernel(query, key, value, bounds, key_bounds, longest, key_longest, *_, **__):
        lengths = bounds.diff()
        assert bounds.dtype == torch.int32 and torch.equal(bounds, key_bounds)
        assert longest == key_longest == lengths.max()
        assert query.stride(-1) == key.stride(-1) == value.stride(-1) == 1
        owners = torch.repeat_interleave(lengths)
        by_head = (each.transpose(0, 1) for each in (query, key, value))
        mixed = functional.scaled_dot_product_attention(*by_head, owners == owners[:, None])
        calls.append(len(query))
        return mixed.transpose(0, 1).contiguous(), *(torch.empty(0) for _ in range(4))

    encoder, calls = tiny[1], []
    expected = encoder(ids := encoder.tokenizer(TEXTS))
    monkeypatch.setattr("harken.featurize.encoder.attention._has_flash", lambda _: True)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", kernel, "CPU")
        np.testing.assert_allclose(encoder(ids), expected, atol=1e-4)
    assert len(calls) == len(encoder.network.trunk)


@pytest.mark.parametrize("has_flash", [False, True])
def test_a_batch_never_waits_for_a_value_from_its_device(model, monkeypatch, has_flash):
    """The meta device holds no values, and refuses to work with a tensor that stayed behind."""
    monkeypatch.setattr("harken.featurize.encoder.attention._has_flash", lambda _: has_flash)
    encoder = model.encoders["embedding"].to("meta", torch.float16)
    rows = encoder.network(Packed.of(np.arange(8), np.array([3, 3, 2]), encoder.device))
    assert (rows.shape, rows.dtype) == ((3, 35 + 384), torch.float32)


def test_a_worker_runs_the_default_model_without_importing_transformers(model):
    code = (
        "import pickle, sys; sys.modules['transformers'] = None;"
        "print(pickle.load(sys.stdin.buffer).to('cpu')(['Hello']).scores.shape)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(model))
    assert printed == b"(1, 35)\n"


def test_a_post_that_spells_a_special_token_is_still_text(tmp_path):
    checkpoints.roberta(tmp_path)
    tokenizer = pickle.loads(pickle.dumps(Tokenizer(locate(str(tmp_path)), Cleaning())))
    assert not {0, 1, 2} & set(tokenizer(["a <s> <pad> </s>"])[0][1:-1])


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    checkpoints.bert(tmp_path)
    with pytest.raises(UsageError, match="no trained weights for classifier"):
        PretrainedClassifier(locate(str(tmp_path)))


def test_missing_parts_are_refused(tmp_path):
    checkpoints.bert(tmp_path)
    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(UsageError, match="tokenizer"):
        Tokenizer(locate(str(tmp_path)), Cleaning())
    (tmp_path / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(UsageError, match="Cannot load"):
        Embedder(locate(str(tmp_path)))


def test_the_encoder_imports_on_a_host_with_little_else():
    absent = ["ray", "deltalake", "duckdb", "peft", "pydantic", "emoji", "msgspec", "joblib"]
    modules = ("batching", "device", "pretrained")
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    code += "".join(f"; import harken.featurize.encoder.{name}" for name in modules)
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_device_that_runs_out_of_memory_halves_its_batches(tiny):
    def cramped(batch):
        if len(batch.ids) > 100:
            raise torch.OutOfMemoryError
        return batch.mean(batch.ids[:, None])

    encoder = Encoder(tiny[1].tokenizer, cramped)
    ids = [[length] * length for length in range(1, 41)]
    assert encoder(ids)[:, 0].tolist() == list(range(1, 41))
    assert encoder.halvings == 6
    with pytest.raises(torch.OutOfMemoryError):
        encoder([[1] * 101])
