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
"""A text's number, and a start and an end within that text."""


@dataclass(frozen=True, slots=True)
class Window:
    """The characters `start:end` of text number `text`, with their ids for each encoder."""

    text: int
    start: int
    end: int
    ids: list[list[int]]

    @property
    def tokens(self) -> int:
        """The most tokens that any encoder reads for this window."""
        return max(map(len, self.ids))


@dataclass(frozen=True)
class Windowed:
    """Texts as encoders read them, in arrays that pass quickly between processes."""

    counts: NDArray[np.intp]
    """Each text's number of windows."""
    spans: NDArray[np.int32]
    """Each window's start, end and tokens."""
    ids: list[pa.ListArray]
    """For each encoder, the ids of every window."""


@dataclass(frozen=True)
class Splitter:
    """A splitter that gives every tokenizer the same windows, of at most `window` tokens."""

    tokenizers: Sequence[Tokenizer]
    window: int

    def __call__(self, texts: Sequence[str]) -> Windowed:
        """Split texts into windows, and gather the windows into arrays."""
        windows = self.windows(texts)
        spans = [(window.start, window.end, window.tokens) for window in windows]
        ids_by_encoder = zip(*(window.ids for window in windows), strict=True)
        return Windowed(
            counts=np.bincount([window.text for window in windows]),
            spans=np.array(spans, dtype=np.int32),
            ids=[pa.array(ids, IDS) for ids in ids_by_encoder],
        )

    def windows(self, texts: Sequence[str]) -> list[Window]:
        """Split texts into windows that also fit within each tokenizer's limit."""
        limit = min(self.window, *(tokenizer.limit for tokenizer in self.tokenizers))
        return split(texts, self._tokenize, limit)

    def _tokenize(self, texts: list[str]) -> list[list[list[int]]]:
        ids_by_encoder = [tokenizer(texts) for tokenizer in self.tokenizers]
        return [list(ids) for ids in zip(*ids_by_encoder, strict=True)]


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
    whole = [window for window in _tokenized(short, texts, tokenize) if window.tokens <= limit]
    done = {window.text for window in whole}
    sentences = [
        span for i, text in enumerate(texts) if i not in done for span in _sentences(i, text)
    ]
    pieces = _fitted(sentences, texts, tokenize, limit)
    packed = []
    for _, text_pieces in groupby(pieces, key=lambda piece: piece.text):
        packed += _pack(list(text_pieces), limit)
    # Joined sentences can take more tokens than they did apart, so they are fitted again.
    return sorted(whole + _fitted(packed, texts, tokenize, limit), key=_place)


def _place(window: Window) -> tuple[int, int]:
    return window.text, window.start


def _tokenized(spans: list[_Span], texts: Sequence[str], tokenize: Tokenize) -> list[Window]:
    ids = tokenize([texts[i][start:end] for i, start, end in spans]) if spans else []
    return [Window(*span, span_ids) for span, span_ids in zip(spans, ids, strict=True)]


def _sentences(index: int, text: str) -> list[_Span]:
    first = len(text) - len(text.lstrip())
    ends = [match.end() for match in _SENTENCE_END.finditer(text, first) if match.end() < len(text)]
    return [(index, *span) for span in zip([0, *ends], [*ends, len(text)], strict=True)]


def _fitted(
    spans: list[_Span], texts: Sequence[str], tokenize: Tokenize, limit: int
) -> list[Window]:
    """Tokenise the spans, halving those that pass the limit until none does."""
    fitted = []
    while spans:
        windows = _tokenized(spans, texts, tokenize)
        spans = []
        for window in windows:
            # One character cannot be halved. It is a few tokens, far below any model's limit.
            if window.tokens <= limit or window.end - window.start == 1:
                fitted.append(window)
                continue
            middle = (window.start + window.end) // 2
            space = _SPACE.search(texts[window.text], middle, (middle + window.end) // 2)
            cut = space.end() if space else middle
            spans += [(window.text, window.start, cut), (window.text, cut, window.end)]
    return sorted(fitted, key=_place)


def _pack(pieces: list[Window], limit: int) -> list[_Span]:
    """Join one text's pieces into as few spans as fit; the last stands alone if they do not."""
    closing = pieces[-1] if sum(piece.tokens for piece in pieces) > limit else None
    starts = [0]
    used = 0
    for piece in pieces:
        if used and (used + piece.tokens > limit or piece is closing):
            starts.append(piece.start)
            used = 0
        used += piece.tokens
    ends = [*starts[1:], pieces[-1].end]
    return [(pieces[0].text, *span) for span in zip(starts, ends, strict=True)]
