import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from corpus.errors import UsageError
from featurize.checkpoints import locate
from featurize.cleaning import Cleaning
from featurize.encoder import Encoder, Tokenizer, by_length
from featurize.networks import Classifier, Embedder
from tests import checkpoints

TEXTS = ["A short one.", "A rather longer text than the first.", "Hi", "Of a middle size."]


@given(lengths=st.lists(st.integers(1, 200), max_size=50), budget=st.integers(1, 600))
def test_batches_hold_every_row_once_within_the_budget(lengths, budget):
    batches = list(by_length(lengths, budget))
    order = [row for rows in batches for row in rows]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[row] for row in order] == sorted(lengths, reverse=True)
    assert all(len(rows) == 1 or len(rows) * lengths[rows[0]] <= budget for rows in batches)


@pytest.mark.parametrize("family", [checkpoints.bert, checkpoints.roberta, checkpoints.bertweet])
def test_batched_logits_are_those_of_the_model_on_each_text_alone(tmp_path, family):
    reference = family(tmp_path, labels=3)
    checkpoint = locate(str(tmp_path))
    encoder = Encoder(Tokenizer(checkpoint, Cleaning()), Classifier(checkpoint))
    encoder = pickle.loads(pickle.dumps(encoder))
    ids = encoder.tokenizer(TEXTS)
    with torch.no_grad():
        alone = [reference(torch.tensor([each])).logits[0] for each in ids]
    np.testing.assert_allclose(encoder(ids), np.stack(alone), atol=1e-5)
    assert encoder([[ids[0][1]] * encoder.tokenizer.limit]).shape == (1, 3)


def test_a_post_that_spells_a_special_token_is_still_text(tmp_path):
    checkpoints.roberta(tmp_path)
    tokenizer = pickle.loads(pickle.dumps(Tokenizer(locate(str(tmp_path)), Cleaning())))
    assert not {0, 1, 2} & set(tokenizer(["a <s> <pad> </s>"])[0][1:-1])


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    checkpoints.bert(tmp_path)
    with pytest.raises(UsageError, match="no trained weights for classifier"):
        Classifier(locate(str(tmp_path)))


def test_missing_parts_are_refused(tmp_path):
    checkpoints.bert(tmp_path)
    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(UsageError, match="tokenizer"):
        Tokenizer(locate(str(tmp_path)), Cleaning())
    (tmp_path / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(UsageError, match="Cannot load"):
        Embedder(locate(str(tmp_path)))


def test_the_encoder_imports_on_a_host_with_little_else():
    absent = ["ray", "deltalake", "duckdb", "peft", "pydantic", "emoji", "msgspec"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import featurize.encoder"
    assert subprocess.run([sys.executable, "-c", f"{code}, featurize.networks"]).returncode == 0


def test_a_device_that_runs_out_of_memory_halves_its_batches(tmp_path):
    class Cramped(torch.nn.Module):
        def forward(self, ids, mask):
            if ids.numel() > 100:
                raise torch.OutOfMemoryError
            return (ids * mask).sum(1, keepdim=True)

    checkpoints.bert(tmp_path)
    encoder = Encoder(Tokenizer(locate(str(tmp_path)), Cleaning()), Cramped())
    ids = [[length] * length for length in range(1, 41)]
    assert encoder(ids)[:, 0].tolist() == [length**2 for length in range(1, 41)]
    assert encoder.halvings == 4
    with pytest.raises(torch.OutOfMemoryError):
        encoder([[1] * 101])
