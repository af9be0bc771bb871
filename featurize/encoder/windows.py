"""Split texts into windows that an encoder reads whole."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from harken.featurize.encoder.tokenizer import Tokenizer

IDS = pa.list_(pa.int32())
# Where a sentence ends: after closing punctuation and a space, or at a line break.
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)\]*]{0,3}\s+|\n\s*|[。！？]\s*")
_SPACE = re.compile(r"\s")
# Prose has about four characters to a token. A text far longer is split without a first count.
_CHARACTERS_PER_TOKEN = 6

Tokenize = Callable[[list[str]], list[list[list[int]]]]
"""Gives each text's token ids: one list for each encoder that will read it."""
_Span = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Window:
    """The characters `start:end` of text number `text`, with their ids for each encoder."""

    text: int
    start: int
    end: int
    ids: list[list[int]]

    @property
    def tokens(self) -> int:
        return max(map(len, self.ids))


@dataclass(frozen=True)
class Windowed:
    """Texts as encoders read them, in arrays that pass quickly between processes."""

    counts: NDArray[np.intp]
    """Of each text's windows."""
    spans: NDArray[np.int32]
    """Each window's start, end and tokens."""
    ids: list[pa.ListArray]
    """For each encoder, those of every window."""


@dataclass(frozen=True)
class Splitter:
    """It gives every tokenizer the same windows, of at most `window` tokens."""

    tokenizers: Sequence[Tokenizer]
    window: int

    def __call__(self, texts: Sequence[str]) -> Windowed:
        limit = min(self.window, *(each.limit for each in self.tokenizers))
        windows = split(texts, self._tokenize, limit)
        return Windowed(
            counts=np.bincount([w.text for w in windows]),
            spans=np.array([(w.start, w.end, w.tokens) for w in windows], dtype=np.int32),
            ids=[pa.array(own, IDS) for own in zip(*(w.ids for w in windows), strict=True)],
        )

    def _tokenize(self, texts: list[str]) -> list[list[list[int]]]:
        return [list(ids) for ids in zip(*(each(texts) for each in self.tokenizers), strict=True)]


def split(texts: Sequence[str], tokenize: Tokenize, limit: int) -> list[Window]:
    """Cover every character of every text, in order, with windows of at most `limit` tokens.

    A text that fits is one window. A longer one is filled sentence by sentence, and its closing
    sentence stands alone: that one often matters most, and a calm neighbour would dilute it.
    """
    short = [
        (i, 0, len(text))
        for i, text in enumerate(texts)
        if len(text) <= limit * _CHARACTERS_PER_TOKEN
    ]
    whole = [w for w in _tokenized(short, texts, tokenize) if w.tokens <= limit]
    done = {w.text for w in whole}
    sentences = [
        span for i, text in enumerate(texts) if i not in done for span in _sentences(i, text)
    ]
    packed = [
        span
        for _, pieces in groupby(_fitted(sentences, texts, tokenize, limit), lambda w: w.text)
        for span in _pack(list(pieces), limit)
    ]
    # Joined sentences can take more tokens than they did apart, so they are fitted again.
    return sorted(whole + _fitted(packed, texts, tokenize, limit), key=_place)


def _place(window: Window) -> tuple[int, int]:
    return window.text, window.start


def _tokenized(spans: list[_Span], texts: Sequence[str], tokenize: Tokenize) -> list[Window]:
    ids = tokenize([texts[i][start:end] for i, start, end in spans]) if spans else []
    return [Window(*span, each) for span, each in zip(spans, ids, strict=True)]


def _sentences(index: int, text: str) -> list[_Span]:
    first = len(text) - len(text.lstrip())
    ends = [m.end() for m in _SENTENCE_END.finditer(text, first) if m.end() < len(text)]
    return [(index, *span) for span in zip([0, *ends], [*ends, len(text)], strict=True)]


def _fitted(
    spans: list[_Span], texts: Sequence[str], tokenize: Tokenize, limit: int
) -> list[Window]:
    """Tokenise the spans, halving those that pass the limit until none does."""
    fitted = []
    while spans:
        windows, spans = _tokenized(spans, texts, tokenize), []
        for w in windows:
            # One character cannot be halved. It is a few tokens, far below any model's limit.
            if w.tokens <= limit or w.end - w.start == 1:
                fitted.append(w)
                continue
            middle = (w.start + w.end) // 2
            space = _SPACE.search(texts[w.text], middle, (middle + w.end) // 2)
            cut = space.end() if space else middle
            spans += [(w.text, w.start, cut), (w.text, cut, w.end)]
    return sorted(fitted, key=_place)


def _pack(pieces: list[Window], limit: int) -> list[_Span]:
    """Join one text's pieces into as few spans as fit; the last stands alone if they do not."""
    closing = pieces[-1] if sum(p.tokens for p in pieces) > limit else None
    starts, used = [0], 0
    for piece in pieces:
        if used and (used + piece.tokens > limit or piece is closing):
            starts.append(piece.start)
            used = 0
        used += piece.tokens
    ends = [*starts[1:], pieces[-1].end]
    return [(pieces[0].text, *span) for span in zip(starts, ends, strict=True)]
