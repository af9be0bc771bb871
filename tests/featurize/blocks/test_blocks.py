import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfVectorizer

from harken.corpus.errors import UsageError
from harken.featurize.blocks.metadata import Markup, Metadata
from harken.featurize.blocks.ngrams import Ngrams
from harken.featurize.blocks.style import Style
from harken.featurize.blocks.vader import Vader
from harken.featurize.text.dictionary import Dictionary, empath, parse, read_dictionary
from harken.featurize.text.language import has_foreign_sentence, is_foreign
from harken.featurize.text.words import tokenize
from tests.helpers import write
from tests.labelled import forum, setup

DIC = """%
01\tsad
2 \tkind
3\tother
%\t\t
cr*\t3
cry*\t01
crystal\t\t2\t3
feel* low\t1
kind\t<of>3/2
like\t(02 3)1/3
(i) like*\t1
can't   1 2
catch 22\t3
self-harm*\t1
:(\t1
"""


def examples_of(folder, *posts):
    own = [{"id": f"!{i:02}", "label": "red"} | post for i, post in enumerate(posts)]
    return setup(folder, [*own, *forum()]).study.examples[: len(posts)]


def test_tokens_know_tweets_and_hold_no_handle():
    text = "@sam_1 I don’t, she's #sad :) see https://example.org/a?b=1"
    assert tokenize([text]) == [["@user", "I", "don't", ",", "she's", "#sad", ":)", "see", "http"]]


def test_ngrams_equal_scikit_learns_and_learn_only_from_their_rows(tmp_path):
    examples = setup(tmp_path, forum()).study.examples
    block = Ngrams(longest=2, weighting="sublinear", min_examples=2)
    counts = block.extract(examples)
    ours = block.fit(counts[:30]).transform(counts)
    theirs = TfidfVectorizer(
        tokenizer=lambda text: tokenize([text])[0],
        token_pattern=None,
        ngram_range=(1, 2),
        sublinear_tf=True,
        min_df=2,
    )
    expected = theirs.fit(examples.texts()[:30]).transform(examples.texts())
    assert ours.shape[1] == expected.shape[1] + 1
    np.testing.assert_allclose(
        (ours @ ours.T).toarray(), (expected @ expected.T).toarray(), 0, 1e-5
    )


@pytest.mark.parametrize("texts", [("a banana and a Banana", "?!", "and no band"), ("?!",), ("a",)])
def test_characters_are_counted_as_if_each_word_were_taken_apart_anew(tmp_path, texts):
    examples = examples_of(tmp_path, *({"text": text} for text in texts))
    ours = Ngrams(of="characters", shortest=4, longest=5, punctuation=False).extract(examples)
    padded = [[f" {w.lower()} " for w in text.split() if w.isalpha()] for text in texts]
    terms = [
        [w[i : i + n] for w in ws for n in (4, 5) for i in range(len(w) - n + 1)] for ws in padded
    ]
    theirs = FeatureHasher(2**31 - 1, input_type="string", alternate_sign=False).transform(terms)
    assert ours.shape == theirs.shape
    for part in ("indptr", "indices", "data"):
        assert getattr(ours, part).tolist() == getattr(theirs, part).tolist()


def test_affixes_are_the_ends_of_words(tmp_path):
    block = Ngrams(of="affixes", shortest=2, longest=5, weighting="counts")
    counts = block.extract(examples_of(tmp_path, *({"text": t} for t in ("hurt", "hurry", "rt"))))
    rows = block.fit(counts[:1]).transform(counts)
    assert rows.sum(axis=1).ravel().tolist() == [[6, 2, 1]]


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("Crying at the crystal crane", [1, 1, 2]),
        ("feeling low, feel fine", [1, 0, 0]),
        ("kind of like it", [0, 1, 1]),
        ("I can’t, a catch 22", [1, 1, 1]),
        ("self-harming :(", [2, 0, 0]),
    ],
)
def test_a_liwc_dictionary(tmp_path, text, counts):
    file = write(tmp_path / "own.dic", DIC.replace("\n", "\r\n").encode("utf-16"))
    dictionary = Dictionary(*parse(read_dictionary(str(file))))
    assert dictionary.count(tokenize([text])[0]).tolist() == counts


def test_the_default_dictionary_and_a_wrong_one(tmp_path):
    assert parse(empath())[0] == 194
    with pytest.raises(UsageError, match="line 4 names a category"):
        read_dictionary(str(write(tmp_path / "own.dic", "%\n1\tsad\n%\ncry\t9\n")))


def test_style_markup_and_metadata(tmp_path):
    text = "WHY do I feel sooo bad today? No! #low @sam https://example.org"
    examples = examples_of(
        tmp_path,
        {"text": text, "votes": -4, "created_at": "2024-03-01 03:10"},
        {"text": "Oh", "parent": "!00", "votes": 2},
    )
    assert Style().extract(examples)[0, 1:].tolist() == pytest.approx(
        [13, 2, 8, 3, 1, 0.25, 1, 1, 0, 0, 1, 1, 1, 1, 1, 0, 0]
    )
    assert Markup().extract(examples)[0].tolist() == [1, 1, 1]
    block = Metadata(fields=("votes", "hour", "replies", "followers"), scale="none")
    rows = block.extract(examples)
    assert block.fit(rows).transform(rows).tolist() == [[0, 3, 1, 0], [2, 3, 0, 0]]
    assert (block.absent(examples), block.is_empty(examples)) == (["followers"], False)


def test_replies_come_in_order_and_a_thread_answers_its_opener(tmp_path):
    examples = examples_of(
        tmp_path,
        {"text": "opener", "thread": "t", "created_at": "2024-03-01"},
        {"text": "later", "thread": "t", "created_at": "2024-03-03"},
        {"text": "sooner", "thread": "t", "created_at": "2024-03-02"},
        {"text": "aside", "thread": "t", "parent": "!01"},
    )
    assert examples.replies == [["sooner", "later"], ["aside"], [], []]
    assert examples.texts("first reply")[0] == "sooner"
    assert examples.texts("post and replies")[1] == "later\n\naside"


def test_hostile_lengths_are_cut_into_short_pieces(tmp_path, monkeypatch):
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer as Analyzer

    seen, scores = [], Analyzer.polarity_scores
    monkeypatch.setattr(Analyzer, "polarity_scores", lambda a, t: seen.append(t) or scores(a, t))
    examples = examples_of(tmp_path, {"text": "😭" * 1000}, {"text": "a." * 4000})
    assert Vader().extract(examples)[0, 3] < -0.9
    assert max(len(piece.split()) for piece in seen) <= 300
    assert max(map(len, examples.tokens()[1])) <= 48


@given(st.text(max_size=60))
def test_any_text_has_tokens_and_a_language(text):
    assert all(token.strip() for token in tokenize([text])[0])
    assert is_foreign(text) in (True, False)


def test_languages():
    assert all(map(is_foreign, ["Ya no puedo más", "Ich bin so müde.", "死にたい", "Мне плохо"]))
    assert not any(map(is_foreign, ["lol", "Bees.", "😊", "@jose https://example.es", "Thanks!"]))
    brief = ["I am suicidal", "I wanna die so bad", "im gonna die", "i wanna kms", "so suicidal rn"]
    assert not any(map(is_foreign, brief))
    english = "I have been reading here for months and I like it very much. " * 4
    assert not has_foreign_sentence(english)
    assert has_foreign_sentence(english + "Pero la verdad es que ya no quiero seguir viviendo.")
