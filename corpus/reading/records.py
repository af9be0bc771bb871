"""The types that containers hand to layouts, and layouts to the conversion into posts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.options import ReadOptions

Record = dict[str, Any]
Columns = dict[str, Any]
"""Raw values by field, with each row's `line`, and any reason to `skip` or `reject` it.

Each is a list or, if its values are strings, may be an Arrow array.
"""

CHUNK_ROWS = 8192
CHUNK_CHARACTERS = 1 << 22


@dataclass
class Chunk:
    """Some records of a file, the line of each, and the lines that held no readable record."""

    records: list[Record] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    broken: list[tuple[int, str]] = field(default_factory=list)
    columns: dict[str, list[Any]] = field(default_factory=dict)
    """In place of the records, where a layout has said which columns it wants."""

    def names(self) -> set[str]:
        """Return the names of the columns that some record has."""
        filled = {name for name, values in self.columns.items() if not all_none(values)}
        return filled.union(*self.records)

    def pick(self, mapping: Mapping[str, str]) -> Columns:
        """Take each field's values from the column that `mapping` gives it."""
        columns: Columns = {"line": self.lines}
        for field_name, column in mapping.items():
            values = self.columns.get(column)
            columns[field_name] = values or [record.get(column) for record in self.records]
        return columns

    def add(self, line: int, record: Record | str) -> None:
        """Add a record, or the reason why there is none."""
        if isinstance(record, str):
            self.broken.append((line, record))
        else:
            self.records.append(record)
            self.lines.append(line)


def all_none(values: list[Any]) -> bool:
    """Tell whether every value is None. `any` is first because it stops early."""
    return not any(values) and values.count(None) == len(values)


Row = tuple[int, Record | str, int]
"""A line number, its record or the reason why it has none, and its size in characters."""


def chunked(rows: Iterator[Row]) -> Iterator[Chunk]:
    """Gather rows into chunks of bounded size. The last chunk may be empty."""
    chunk = Chunk()
    characters = 0
    for line, record, size in rows:
        chunk.add(line, record)
        characters += size
        if characters > CHUNK_CHARACTERS or len(chunk.lines) + len(chunk.broken) >= CHUNK_ROWS:
            yield chunk
            chunk = Chunk()
            characters = 0
    yield chunk


@dataclass
class Reading:
    """One file being read, and what has been learned about it."""

    file: InputFile
    options: ReadOptions
    anchor: str = "text"
    """The field whose column a table must have, and by which its header is found."""
    container: str = ""
    encoding: str | None = None
    layout: str = ""
    mapping: dict[str, str] = field(default_factory=dict)
    """The column that each field was read from."""
    wanted: tuple[str, ...] = ()
    """Set by a layout that will ask for these columns alone, and never for whole records."""
    notes: dict[str, None] = field(default_factory=dict)
    """What the user should hear about the file, as an ordered set."""
    share_read: float = 0.0

    def note(self, message: str) -> None:
        """Keep a message about this file for the user. A repeated one is kept once."""
        self.notes[f"{self.file.name}: {message}"] = None


@dataclass(frozen=True)
class Layout:
    """A platform's way of laying out posts: how to recognise its records, and read them."""

    name: str
    source: str
    matches: Callable[[Record], bool]
    columns: Callable[[Chunk, Reading], Columns]
    container: str | None = None
    """The one container that it comes in, where its records alone do not tell it."""
