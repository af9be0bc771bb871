"""The block that counts a dictionary's words."""

from dataclasses import dataclass
from typing import Literal

from harken.featurize.blocks.base import Dense, OfText
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.featurize.text.dictionary import category_counts


@dataclass(kw_only=True)
class Lexicon(OfText, Dense):
    """A count for each category of a dictionary in LIWC's format."""

    block: Literal["lexicon"] = "lexicon"
    dictionary: str
    """The text of a .dic file. Reading a recipe puts it here, so that a model needs no file."""

    def extract(self, examples: Examples) -> Matrix:
        return category_counts(self.dictionary, examples.tokens(self.text))
