"""Tell English from other languages, leaning to English where a text is too short to tell."""

import re
from functools import cache
from typing import Any

from harken.featurize.text.cleaning import Cleaning
from harken.featurize.text.dictionary import empath, parse

_CLEANING = Cleaning(handle=" ", link=" ", emoji_as_words=False)
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_SENTENCE = re.compile(r"[^.!?。\n]+")
_NO_LANGUAGE = "zxx"
# How likely English may be, beside the likeliest language. A few words need firmer evidence.
_DOUBTFUL = 0.2
_FIRM = 0.01
_CHARACTERS = 2000
_KNOWN_SHARE = 0.65
_INFORMAL = (
    "wanna gonna gotta im i'm ive i've i'll i'd dont don't cant can't wont won't it's rn kms tbh "
    "idk ok okay just do did does going got feel need say said think know oh yeah bye anymore"
)


def is_foreign(text: str, surely: bool = False) -> bool:
    """Tell whether a text is in another language than English. `surely` asks for firm evidence."""
    words = _words(text[:_CHARACTERS])
    return _is_other(words, _FIRM if surely or len(words) < 3 else _DOUBTFUL)


def has_foreign_sentence(text: str) -> bool:
    """Tell whether any sentence of over three words is surely not English."""
    sentences = map(_words, _SENTENCE.findall(text))
    return any(_is_other(words, _FIRM / 10) for words in sentences if len(words) > 3)


def _is_other(words: list[str], limit: float) -> bool:
    """Tell whether words are not English.

    By its letters alone, "I wanna die" is German, so known words have the last say.
    """
    if not words or _english(words) >= limit:
        return False
    return sum(word in _english_words() for word in words) < _KNOWN_SHARE * len(words)


def _words(text: str) -> list[str]:
    return _WORD.findall(_CLEANING(text).lower().replace("’", "'"))


def _english(words: list[str]) -> float:
    """Estimate how likely English is, beside the likeliest language."""
    probabilities = dict(_identifier().rank(" ".join(words)))
    return float(
        max(probabilities["en"], probabilities[_NO_LANGUAGE]) / max(probabilities.values())
    )


@cache
def _english_words() -> set[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    feelings = SentimentIntensityAnalyzer().lexicon
    _, topics = parse(empath())
    return {*ENGLISH_STOP_WORDS, *feelings, *topics, *_INFORMAL.split()}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
