"""Read CSV and TSV files."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from harken.corpus.reading.containers.header import SEARCHED_ROWS, Header, no_header
from harken.corpus.reading.options import RECORD_CHARACTERS
from harken.corpus.reading.records import Chunk, Reading, Record, Row, chunked

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_HEADER_CHARACTERS = 100_000
# Stands for a line past the limit, which is never held whole.
_OVERLONG = "\ud800\n"


def chunks(text: TextIO, reading: Reading) -> Iterator[Chunk]:
    """Find the separator and the header, then yield the rows below the header."""
    csv.field_size_limit(RECORD_CHARACTERS)
    lines = _lines(text)
    top = list(islice(lines, SEARCHED_ROWS))
    if not any(line.strip() for line in top):
        reading.note("the file is empty")
        return
    separator, header, header_end = _find_header(top, reading)
    header.refuse_repeated_names()
    reading.container = "TSV" if separator == "\t" else "CSV"
    below_header = chain(top[header_end:], lines)
    yield from chunked(_rows(below_header, separator, header, first_line=header_end + 1))


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(RECORD_CHARACTERS):
        if len(line) == RECORD_CHARACTERS:
            while line and not line.endswith("\n"):
                line = text.readline(RECORD_CHARACTERS)
            line = _OVERLONG
        yield line


def _find_header(top: list[str], reading: Reading) -> tuple[str, Header, int]:
    """Return the separator, the header, and the number of the header's last line."""
    grids = {}
    candidates = []
    for separator in _SEPARATORS:
        shortened = (line[:_HEADER_CHARACTERS] for line in top)
        reader = csv.reader(shortened, delimiter=separator, skipinitialspace=True)
        rows, last_lines = zip(*((row, reader.line_num) for row in reader), strict=True)
        grids[separator] = rows
        header = Header.find(rows, reading)
        if header:
            candidates.append((separator, header, last_lines[header.row]))
    if not candidates:
        raise no_header(list(grids.values()), reading)
    separator, header, last_line = max(candidates, key=_header_rank)
    is_one_column = len(grids[separator][header.row]) == 1
    return _NO_SEPARATOR if is_one_column else separator, header, last_line


def _header_rank(candidate: tuple[str, Header, int]) -> tuple[bool, int, int]:
    """Prefer a header with several known names, then an earlier one, then a wider one."""
    _, header, last_line = candidate
    return header.recognised > 1, -last_line, len(header.names)


def _rows(lines: Iterator[str], separator: str, header: Header, first_line: int) -> Iterator[Row]:
    """Judge each row by itself alone, so that a broken one never costs the rows after it."""
    number = first_line
    for row_lines, cells in _split(lines, separator, len(header.names)):
        record: Record | str | None
        if _OVERLONG in row_lines:
            record = f"the row is longer than {RECORD_CHARACTERS:,} characters"
        elif cells is None:
            record = "a quote is not closed, or is not doubled inside quotes"
        else:
            record = header.record(cells)
        if record is not None:
            yield number, record, sum(map(len, row_lines))
        number += len(row_lines)


def _split(
    lines: Iterator[str], separator: str, width: int
) -> Iterator[tuple[list[str], list[str] | None]]:
    """Yield each row's lines and its cells. The cells are None if its quotes make no sense."""
    to_reread: deque[str] = deque()
    row_lines: list[str] = []

    def feed() -> Iterator[str]:
        while line := to_reread.popleft() if to_reread else next(lines, ""):
            row_lines.append(line)
            yield line

    while True:
        reader = csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in reader:
                if len(row_lines) > 1 and _swallowed_rows(row_lines, cells, separator, width):
                    break
                yield row_lines.copy(), cells
                row_lines.clear()
            else:
                return
        # A stray quote takes the rows after it for part of its cell, so those are read again.
        first, *rest = row_lines
        to_reread.extendleft(reversed(rest))
        row_lines.clear()
        cells = first.rstrip("\n").split(separator)
        # Many TSV files, and some typed CSV files, give quotes no meaning.
        as_typed = len(cells) == width and (separator == "\t" or first.count('"') % 2 == 0)
        yield [first], cells if as_typed else None


def _swallowed_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Tell whether lines that were read as one row are in truth a row each."""
    is_whole_row = [line.count(separator) == width - 1 for line in lines if line.strip()]
    return (separator == "\t" and len(is_whole_row) > 1 and all(is_whole_row)) or any(cells[width:])
