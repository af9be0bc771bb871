"""Dictionaries in LIWC's .dic format: numbered categories, then words, stems and phrases."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import distribution
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.streams import opened
from harken.featurize.text.words import tokenize

Entries = dict[str, set[int]]
"""The places of each entry's categories."""

# LIWC 2007 has `<of>131/125` and `(02 134)125/464`: a category by context, and else the last.
_BY_CONTEXT = re.compile(r"(?<=\s)(<\w+>|\([\d ]+\))\d+(/|(?=\s|$))")
# LIWC 2015 has `(i) like*`: a word in a context. Its plain entry stands for it.
_IN_CONTEXT = re.compile(r"\([\w' *]+\)")


def read_dictionary(location: str) -> str:
    """Read the text of a .dic file, and check that it parses."""
    with opened(expand([location])[0]) as stream:
        text = stream.text(stream.encoding()).read()
    try:
        parse(text)
    except ValueError as error:
        raise UsageError(f"{location} is not a dictionary in LIWC's format: {error}.") from None
    return text


def empath() -> str:
    """Write the 194 categories of Empath (Fast, Chen and Bernstein 2016) as a .dic file's text."""
    path = Path(str(distribution("empath").locate_file("empath/data/categories.tsv")))
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    numbers = defaultdict(set)
    for number, (_, *words) in enumerate(rows, 1):
        for word in filter(None, words):
            numbers[word.replace("_", " ")].add(number)
    categories = (f"{number}\t{row[0]}" for number, row in enumerate(rows, 1))
    entries = ("\t".join([word, *map(str, sorted(numbers[word]))]) for word in sorted(numbers))
    return "\n".join(["%", *categories, "%", *entries])


def parse(text: str) -> tuple[int, Entries]:
    """Parse the text of a .dic file into its number of categories and its entries."""
    places: dict[int, int] = {}
    entries: Entries = defaultdict(set)
    marks = 0
    for number, line in enumerate(text.splitlines(), 1):
        cells = _BY_CONTEXT.sub(" ", line).split()
        if cells == ["%"]:
            marks += 1
        elif cells and marks == 1:
            if not cells[0].isdecimal():
                raise ValueError(f"line {number} should begin with a category's number")
            places.setdefault(int(cells[0]), len(places))
        elif cells and marks > 1 and not _IN_CONTEXT.search(" ".join(cells)):
            words = _entry_words(line, cells)
            categories = cells[len(words) :]
            if not all(cell.isdecimal() and int(cell) in places for cell in categories):
                raise ValueError(f"line {number} names a category that is not listed above")
            entries[" ".join(words).lower()].update(places[int(cell)] for cell in categories)
    if not places or not entries:
        raise ValueError("it needs a line with %, its categories, another %, and then its words")
    return len(places), entries


def _entry_words(line: str, cells: list[str]) -> list[str]:
    # A tab ends a phrase that itself ends in a number.
    before_tab, tab, _ = line.strip().partition("\t")
    words = before_tab.split() if tab else cells[:1]
    return [*words, *takewhile(lambda cell: not cell.isdecimal(), cells[len(words) :])]


class Dictionary:
    """A parsed dictionary, which counts categories in tokens.

    The longest phrase wins, then a whole word over a stem, then the longer stem.
    """

    def __init__(self, categories: int, entries: Entries) -> None:
        self.categories = categories
        self.phrases: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for tokens, places in zip(tokenize(entries), entries.values(), strict=True):
            if tokens:
                self.phrases[tuple(" ".join(tokens).replace(" *", "*").split())] |= places
        self.beginnings = {phrase[:n] for phrase in self.phrases for n in range(1, len(phrase))}
        self.words = {word for phrase in self.phrases for word in phrase}
        stems = [word for word in self.words if word.endswith("*")]
        self.longest_stem = max((len(stem) - 1 for stem in stems), default=0)

    def count(self, tokens: list[str]) -> NDArray[np.intp]:
        """Count the matches of each category."""
        spellings = {token: self._spellings(token.lower()) for token in set(tokens)}
        options = [spellings[token] for token in tokens]
        places: list[int] = []
        start = 0
        while start < len(tokens):
            phrase = max(self._matches(options, at=start, so_far=()), key=len, default=None)
            if phrase is None:
                start += 1
            else:
                places += self.phrases[phrase]
                start += len(phrase)
        return np.bincount(np.array(places, np.intp), minlength=self.categories)

    def _spellings(self, word: str) -> list[str]:
        """List the dictionary's words and stems that match a word, best first."""
        stems = (f"{word[:n]}*" for n in range(min(len(word), self.longest_stem), 0, -1))
        return [spelling for spelling in (word, *stems) if spelling in self.words]

    def _matches(
        self, options: list[list[str]], at: int, so_far: tuple[str, ...]
    ) -> Iterator[tuple[str, ...]]:
        """Yield each phrase that begins with `so_far` and goes on at the token `at`."""
        if at == len(options):
            return
        for word in options[at]:
            phrase = (*so_far, word)
            if phrase in self.phrases:
                yield phrase
            if phrase in self.beginnings:
                yield from self._matches(options, at + 1, phrase)


def category_counts(text: str, documents: list[list[str]]) -> NDArray[np.float32]:
    """Count the categories of the dictionary with this text, in each list of tokens."""
    dictionary = _parsed(text)
    return np.array([dictionary.count(tokens) for tokens in documents], np.float32)


@lru_cache(maxsize=4)
def _parsed(text: str) -> Dictionary:
    return Dictionary(*parse(text))
