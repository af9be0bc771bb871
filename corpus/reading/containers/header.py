"""Find the header among a table's first rows, and turn the rows below it into records."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, Self

from harken.corpus.errors import NoPostsError, UsageError
from harken.corpus.reading.columns import (
    anchor_columns,
    match_columns,
    no_anchor_column,
    recognised,
)
from harken.corpus.reading.records import Reading, Record

SEARCHED_ROWS = 50
_PLATFORM_TEXT = ("cooked", "subreddit")
_LONGEST_USUAL_NAME = 30


@dataclass(frozen=True)
class Header:
    """The row that names a table's columns."""

    reading: Reading
    row: int
    names: list[str]
    text_index: int

    @property
    def recognised(self) -> int:
        """The number of its names that are known ones."""
        return recognised(self.names, self.reading)

    @classmethod
    def find(cls, rows: Sequence[Sequence[Any]], reading: Reading) -> Self | None:
        """Find the first row that names the text's column, and has only title rows above it.

        A post that reads "message" must never pass for the header: it would hide the rows above.
        """
        fallback = None
        widest = 0
        for number, row in enumerate(rows):
            names = _names(row)
            texts = anchor_columns(names, reading)
            if not texts:
                texts = [name for name in names if name in _PLATFORM_TEXT]
            known = recognised(names, reading)
            width = len(names)
            is_data = known < 2 and any(name[:1].isdigit() for name in names)
            is_below_titles = width > widest or 1 < known == width == widest
            if texts and is_below_titles and not is_data:
                # A row of labels that ends early has an empty label, and is not a broken text.
                text_index = names.index(texts[0]) if reading.anchor == "text" else 0
                header = cls(reading, row=number, names=names, text_index=text_index)
                if known > 1 or (width > 1 and fallback is None):
                    return header
                if fallback is None:
                    fallback = header  # Perhaps only a title, such as "Post".
            widest = max(widest, width)
        return fallback

    def refuse_repeated_names(self) -> None:
        """Refuse two columns of a name that is read, since a record keeps only one of them."""
        repeated = [name for name in self.names if self.names.count(name) > 1]
        if recognised(repeated, self.reading):
            match_columns(self.names, self.reading)

    def record(self, cells: Sequence[Any]) -> Record | str | None:
        """Turn a row into a record, or give the reason why it is none.

        A blank row or a repeated header gives None.
        """
        longest_cell = max(map(len, map(str, cells)), default=0)
        if longest_cell < _LONGEST_USUAL_NAME or cells == self.names:
            names = _names(cells)
            if names in ([], self.names):
                return None
            if 1 < len(names) == recognised(names, self.reading):
                raise UsageError(
                    f"{self.reading.file.name} has a second header, with other columns. "
                    "Save each of its tables as a file of its own."
                )
        if any(cells[len(self.names) :]):
            return "more cells than the header; a text that holds the separator needs quotes"
        # Spreadsheets leave out empty cells at the end of a row.
        if len(cells) <= self.text_index:
            return "the row ends before its text; a text that holds a line break needs quotes"
        return dict(zip(self.names, chain(cells, repeat(None)), strict=False))


def no_header(grids: Sequence[Sequence[Sequence[Any]]], reading: Reading) -> NoPostsError:
    """Make the error for a file without a header, from the row that looks most like one.

    Each grid is the top of one sheet, or of the file as one separator splits it.
    """
    candidates = []
    for grid in grids:
        for number, names in enumerate(map(_names, grid)):
            known = recognised(names, reading)
            if number == 0 or known > 1:
                rank = (known > 0, -number, len(names))
                candidates.append((rank, names))
    _, names = max(candidates)
    return no_anchor_column(names, reading)


def _names(row: Sequence[Any]) -> list[str]:
    """Read the cells as column names, without the empty ones at the end."""
    names = [" ".join(str(cell).strip("\ufeff").split()) for cell in row]
    while names and not names[-1]:
        names.pop()
    return names
