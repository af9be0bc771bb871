"""Find tokens and parts of speech with spaCy, whose slow import waits until the first use."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any

from harken.corpus.errors import UsageError
from harken.featurize.text.cleaning import Cleaning

_PIPELINE = "en_core_web_sm"
# Handles and links are masked, so that no vocabulary learns them.
_CLEANING = Cleaning(emoji_as_words=False)
# spaCy's time grows with the square of a run without spaces.
_LONG_RUN = re.compile(r"\S{48}")
_TAGGED_CHARACTERS = 5000


def tokenize(texts: Iterable[str]) -> list[list[str]]:
    """Split each text into tokens.

    Contractions, hashtags, handles and emoticons stay whole, and letters keep their case.
    """
    return [[token.text for token in doc] for doc in _tokenizer().pipe(map(_plain, texts))]


def parts_of_speech(texts: Iterable[str]) -> list[list[str]]:
    """Tag each text's tokens with their Universal Dependencies parts of speech."""
    cleaned = list(map(_plain, texts))
    # The tagger's memory grows with a text, so a long one goes in pieces.
    pieces = (
        (text[start : start + _TAGGED_CHARACTERS], row)
        for row, text in enumerate(cleaned)
        for start in range(0, len(text), _TAGGED_CHARACTERS)
    )
    tags: list[list[str]] = [[] for _ in cleaned]
    for doc, row in _tagger().pipe(pieces, as_tuples=True, batch_size=32):
        tags[row] += [token.pos_ for token in doc]
    return tags


def require_tagger() -> None:
    """Refuse to go on unless spaCy's English pipeline is installed."""
    if find_spec(_PIPELINE) is None:
        raise UsageError(
            "Parts of speech need spaCy's English pipeline, which is not on PyPI. Install it in "
            f"Harken's environment with `python -m spacy download {_PIPELINE}`, or from "
            f"conda-forge as spacy-model-{_PIPELINE} (`make english` does that)."
        )


def _plain(text: str) -> str:
    return " ".join(_LONG_RUN.sub(r"\g<0> ", _CLEANING(text).replace("’", "'")).split())


@cache
def _tokenizer() -> Any:
    from spacy.lang.en import English

    tokenizer: Any = English().tokenizer
    tokenizer.rules = {word: parts for word, parts in tokenizer.rules.items() if len(parts) == 1}
    tokenizer.token_match = re.compile(r"#\w+$|[^\W\d]+'[sS]$").match
    return tokenizer


@cache
def _tagger() -> Any:
    require_tagger()
    import spacy

    return spacy.load(_PIPELINE, exclude=["parser", "senter", "ner", "lemmatizer"])
