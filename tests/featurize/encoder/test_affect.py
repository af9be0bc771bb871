"""The shipped adapter on the real encoder."""

import csv

import numpy as np
import pytest
import torch
from transformers import AutoModel

from harken.corpus.schema import full_text
from harken.featurize.encoder.description import SHIPPED
from harken.featurize.encoder.hub import locate
from harken.featurize.encodings import mean_scores
from harken.featurize.scores import NAMES, SLICES
from tests.helpers import ROOT

with (ROOT / "examples/forum.csv").open(encoding="utf-8") as file:
    FORUM = [full_text(row["title"], row["text"]) for row in csv.DictReader(file)]


def means(model, texts):
    features = model(texts)
    return features.mean(features.scores)


def test_the_adapter_is_at_most_five_megabytes():
    assert (SHIPPED / "adapter.safetensors").stat().st_size <= 5_000_000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I feel so sad and alone.", "sentiment_negative emotion_sadness tweet_sadness"),
        ("Thank you all so much!", "sentiment_positive emotion_gratitude"),
        ("I am furious that they lied again.", "sentiment_negative emotion_anger tweet_anger"),
        ("What a happy day 😊", "sentiment_positive emotion_joy tweet_joy"),
        ("I am terrified of tomorrow.", "emotion_fear"),
        ("The meeting is on the third floor.", "sentiment_neutral emotion_neutral"),
        ("☹☹☹☹", "sentiment_negative"),
    ],
)
def test_plain_feelings_come_first_in_their_groups(model, text, expected):
    scores = means(model, [text])[0]
    assert set(expected.split()) <= {NAMES[own][scores[own].argmax()] for own in SLICES.values()}


def test_the_embedding_is_the_backbones_own(model):
    described = model.description.embedding
    plain = AutoModel.from_pretrained(locate(described.model, described.revision).folder)
    with torch.no_grad():
        expected = [
            plain(torch.tensor([ids])).last_hidden_state[0].mean(0)
            for ids in model.encoders["embedding"].tokenizer(FORUM[:6])
        ]
    np.testing.assert_allclose(model(FORUM[:6]).embeddings, np.stack(expected), atol=2e-3)


def test_a_posts_scores_do_not_depend_on_its_batch(model):
    alone = np.vstack([means(model, [text]) for text in FORUM[:14]])
    np.testing.assert_allclose(means(model, FORUM)[:14], alone, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_close_to_fp32(model, dtype):
    exact, narrow = model(FORUM[:13]), model.to("cpu", dtype)(FORUM[:13])
    assert 0 < np.abs(narrow.scores - exact.scores).max() < 0.02


def test_the_last_sentence_of_a_long_post_is_scored_as_it_is_alone(model):
    last = "I feel hopeless and I cannot go on."
    post = "We repainted the shed and then walked to the market for bread. " * 250 + last
    features, sadness = model([post, last]), NAMES.index("tweet_sadness")
    assert features.spans[features.counts[0] - 1, :2].tolist() == [len(post) - len(last), len(post)]
    np.testing.assert_allclose(features.scores[-2], features.scores[-1], atol=1e-4)
    assert features.scores[:-1, sadness].argmax() == features.counts[0] - 1


def test_odd_posts_are_scored_whole(model):
    texts = ["😭" * 280, "a." * 400, "\u200b", "x" * 5000, "[SEP] [PAD]", "今日は疲れた。" * 30]
    features = model(texts)
    assert features.spans[features.counts.cumsum() - 1, 1].tolist() == [len(t) for t in texts]
    assert features.spans[:, 2].max() <= 128
    np.testing.assert_allclose(features.scores[:, SLICES["sentiment"]].sum(1), 1, atol=1e-5)


def test_the_stores_columns_hold_the_same_numbers(model):
    features = model(FORUM)
    columns = features.to_arrow().to_batches()[0]
    np.testing.assert_allclose(mean_scores(columns[3:]), features.mean(features.scores)[3:])
    assert b"".join(columns["embeddings"].to_pylist()) == features.embeddings.tobytes()
