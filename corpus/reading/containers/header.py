"""Find the header among a table's first rows, and turn the rows below it into records."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    reading: Reading
    row: int
    names: list[str]
    text_at: int

    @property
    def recognised(self) -> int:
        return recognised(self.names, self.reading)

    @classmethod
    def find(cls, rows: Sequence[Sequence[Any]], reading: Reading) -> Self | None:
        """The first row that names the text's column, and has only title rows above it.

        A post that reads "message" must never pass for it, as that would hide the rows above.
        """
        lone, widest = None, 0
        for number, row in enumerate(rows):
            names = _names(row)
            texts = anchor_columns(names, reading) or [n for n in names if n in _PLATFORM_TEXT]
            known, width = recognised(names, reading), len(names)
            is_data = known < 2 and any(name[:1].isdigit() for name in names)
            if texts and not is_data and (width > widest or 1 < known == width == widest):
                # A row of labels that ends early has an empty label, and is not a broken text.
                text_at = names.index(texts[0]) if reading.anchor == "text" else 0
                header = cls(reading, number, names, text_at)
                if known > 1 or (width > 1 and not lone):
                    return header
                lone = lone or header  # Perhaps only a title, such as "Post".
            widest = max(widest, width)
        return lone

    def refuse_twins(self) -> None:
        """A record keeps one column of each name, so two of a name that is read are an error."""
        if recognised([name for name in self.names if self.names.count(name) > 1], self.reading):
            match_columns(self.names, self.reading)

    def record(self, cells: Sequence[Any]) -> Record | str | None:
        """The row's record or why it has none. None for a blank row or a repeated header."""
        if max(map(len, map(str, cells)), default=0) < _LONGEST_USUAL_NAME or cells == self.names:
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
        if len(cells) <= self.text_at:
            return "the row ends before its text; a text that holds a line break needs quotes"
        return dict(zip(self.names, [*cells, *[None] * len(self.names)], strict=False))


def no_header(grids: Sequence[Sequence[Sequence[Any]]], reading: Reading) -> NoPostsError:
    """The error for a file in none of whose readings, or sheets, a header was found."""
    rows = [
        (min(recognised(names, reading), 1), -number, len(names), names)
        for grid in grids
        for number, names in enumerate(map(_names, grid))
        if number == 0 or recognised(names, reading) > 1
    ]
    return no_anchor_column(max(rows)[-1], reading)


def _names(row: Sequence[Any]) -> list[str]:
    """The cells as column names, without the empty ones at the end."""
    names = [" ".join(str(cell).strip("\ufeff").split()) for cell in row]
    while names and not names[-1]:
        names.pop()
    return names
