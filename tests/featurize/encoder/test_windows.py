from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harken.featurize.encoder.windows import split


def words(texts):
    return [[[0] * (len(text.split()) + 2)] for text in texts]


def words_and_letters(texts):
    return [[[0] * (len(text.split()) + 2), [0] * (len(text) + 2)] for text in texts]


PIECES = st.sampled_from(["word", " ", ". ", "?", "\n", "x" * 30, "。", '!" '])
TEXTS = st.lists(st.lists(PIECES, max_size=80).map("".join), min_size=1, max_size=5)


@pytest.mark.parametrize("tokenize", [words, words_and_letters])
@given(texts=TEXTS, limit=st.integers(4, 40))
def test_windows_cover_every_character_once_within_the_limit(tokenize, texts, limit):
    windows = split(texts, tokenize, limit)
    passages = [
        [texts[index][w.start : w.end] for w in own]
        for index, own in groupby(windows, lambda w: w.text)
    ]
    assert ["".join(each) for each in passages] == texts
    assert [w.ids for w in windows] == tokenize([p for each in passages for p in each])
    assert max(w.tokens for w in windows) <= limit


def test_windows_end_with_sentences_and_the_closing_one_stands_alone():
    text = "One two. Three four! Five six seven?\nEight. Nine."
    assert [text[w.start : w.end] for w in split([text], words, 8)] == [
        "One two. Three four! ",
        "Five six seven?\nEight. ",
        "Nine.",
    ]
    assert len(split([text], words, 11)) == 1


@pytest.mark.parametrize("unit", ["😢", "a.", "a. ", " ", "\n"])
def test_the_work_grows_about_as_the_text_does(unit):
    def work(repeats):
        seen = []
        split([unit * repeats], lambda texts: seen.extend(texts) or words_and_letters(texts), 128)
        return sum(map(len, seen))

    assert work(8000) < 8 * work(2000)
