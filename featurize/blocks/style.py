"""The stylistic counts of Wang, Wan and Paris (2016), with the word lists of their section 4.1."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from harken.featurize.blocks.base import Dense, OfText
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.featurize.text.words import parts_of_speech, require_tagger

_COUNTED = {
    "please": "please pls plz",
    "no": "no not none nope",
    "questions": "why what whats what's when where how",
    "times": "tomorrow today yesterday now monday tuesday wednesday thursday friday saturday "
    "sunday mon tue tues wed thu thur thurs fri sat sun",
    "auxiliaries": "am is are do does have has going gonna was were did had gone shall can may "
    "might could would should will must",
}
_PERSONS = {
    "first": "i me myself im i'm",
    "second": "u you yourself",
    "third": "she he hers his her him herself himself",
}
_REPEATED_LETTER = re.compile(r"([^\W\d_])\1\1")
_TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


@dataclass(kw_only=True)
class Style(OfText, Dense):
    """Counts of a text's length, capitals, punctuation and telling words."""

    block: Literal["style"] = "style"

    def extract(self, examples: Examples) -> Matrix:
        rows = map(_style, examples.texts(self.text), examples.tokens(self.text))
        return np.array(list(rows), np.float32)


@dataclass(kw_only=True)
class PartsOfSpeech(OfText, Dense):
    """A count for each part of speech."""

    block: Literal["parts-of-speech"] = "parts-of-speech"

    def check(self) -> None:
        require_tagger()

    def extract(self, examples: Examples) -> Matrix:
        counters = map(Counter, parts_of_speech(examples.texts(self.text)))
        return np.array([[counts[tag] for tag in _TAGS.split()] for counts in counters], np.float32)


def _style(text: str, tokens: list[str]) -> list[float]:
    words = Counter(map(str.lower, tokens))
    upper = sum(map(str.isupper, tokens))
    lower = sum(map(str.islower, tokens))
    return [
        len(text),
        len(tokens),
        upper,
        lower,
        sum(token[0].isupper() for token in tokens),
        sum(bool(_REPEATED_LETTER.search(token)) for token in tokens),
        upper / max(lower, 1),
        *(sum(token.count(mark) for token in tokens) for mark in "?!:"),
        *(sum(words[word] for word in group.split()) for group in _COUNTED.values()),
        *(any(word in words for word in group.split()) for group in _PERSONS.values()),
    ]
