"""Find the header among a table's first rows, and turn the rows below it into records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from corpus.errors import NoPostsError
from corpus.reading.names import match_columns, no_text_column, recognised, text_columns
from corpus.reading.records import Reading, Record

SEARCHED_ROWS = 50
_PLATFORM_TEXT = ("cooked", "subreddit")


@dataclass(frozen=True)
class Header:
    row: int
    names: list[str]
    recognised: int
    text_at: int

    @classmethod
    def find(cls, rows: Sequence[Sequence[Any]], reading: Reading) -> Self | None:
        """The row that names the most fields, the text among them. Title rows may lie above it."""
        best, widest = None, 0
        for number, row in enumerate(rows[:SEARCHED_ROWS]):
            names = [str(cell).strip() for cell in row]
            texts = text_columns(names, reading) or [n for n in names if n in _PLATFORM_TEXT]
            known, width = recognised(names, reading), sum(map(bool, names))
            # A post that reads "message" is no header: it would hide the rows above it.
            if texts and (known > 1 or width > widest) and (not best or known > best.recognised):
                best = cls(number, names, known, names.index(texts[0]))
            widest = max(widest, width)
        return best

    def refuse_twins(self, reading: Reading) -> None:
        """A record keeps one column of each name, so two of a name that is read are an error."""
        twins = [name for name in self.names if self.names.count(name) > 1]
        if recognised(twins, reading):
            match_columns(self.names, reading)

    def record(self, cells: Sequence[Any]) -> Record | str | None:
        """The row's record or why it has none. None for a blank row or a repeated header."""
        if not any(str(cell).strip() for cell in cells) or list(cells) == self.names:
            return None
        if len(cells) > len(self.names) and any(cells[len(self.names) :]):
            return "more cells than the header; a text that holds the separator needs quotes"
        # Spreadsheets leave out empty cells at the end of a row.
        if len(cells) <= self.text_at:
            return "the row ends before its text; a text that holds a line break needs quotes"
        return dict(zip(self.names, [*cells, *[None] * len(self.names)], strict=False))


def no_header(grids: Sequence[list[list[str]]], reading: Reading) -> NoPostsError:
    """The error for a file in none of whose readings, or sheets, a header was found."""
    firsts = [grid[0] for grid in grids]
    lower = [row for grid in grids for row in grid[1:] if recognised(row, reading) > 1]
    likeliest = max(firsts + lower, key=lambda row: (recognised(row, reading), len(row)))
    return no_text_column(likeliest, reading)
