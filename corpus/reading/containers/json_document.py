"""JSON that is not a value to a line: a list, which is streamed, or objects one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from harken.corpus.errors import UsageError
from harken.corpus.reading.limits import RECORD_CHARACTERS
from harken.corpus.reading.records import CHUNK_CHARACTERS, Chunk, Reading, Row, chunked

_BETWEEN = re.compile(r"[\s,;]*")
# A Twitter archive's files are JavaScript: one assignment of a JSON list.
_ASSIGNMENT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")
_DECODER = json.JSONDecoder(strict=False)


def chunks(text: TextIO, reading: Reading) -> Iterator[Chunk]:
    return chunked(_rows(_Cursor(text, reading.file.name)))


def _rows(cursor: "_Cursor") -> Iterator[Row]:
    open_lists = 0
    while character := cursor.peek():
        if character in "[]":
            open_lists += 1 if character == "[" else -1
            cursor.advance(cursor.at + 1)
        else:
            line, (value, size) = cursor.line, cursor.value()
            yield line, value if isinstance(value, dict) else "not a JSON object", size
    if open_lists:
        raise UsageError(f"{cursor.name} is cut off: its list never ends. Export it again.")


class _Cursor:
    """A place in a text of which only the part ahead is held."""

    def __init__(self, text: TextIO, name: str) -> None:
        self.text, self.name = text, name
        self.held, self.at, self.line = text.read(CHUNK_CHARACTERS), 0, 1
        if assignment := _ASSIGNMENT.match(self.held):
            self.advance(assignment.end())

    def advance(self, to: int) -> None:
        self.line += self.held.count("\n", self.at, to)
        self.at = to

    def peek(self) -> str:
        """The first character of whatever comes next, or nothing at the end."""
        while True:
            gap = _BETWEEN.match(self.held, self.at)
            self.advance(gap.end() if gap else self.at)
            if self.at < len(self.held) or not self._read_more():
                return self.held[self.at : self.at + 1]

    def value(self) -> tuple[Any, int]:
        """The next value and its size."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self.held, self.at)
            except RecursionError:
                raise self._refusal(self.line, "is nested too deeply") from None
            except ValueError as error:
                # More text mends only an error at the end of what is held, or in an open string.
                at = getattr(error, "pos", self.at)
                unfinished = at > len(self.held) - 16 or "Unterminated" in str(error)
                if unfinished and len(self.held) - self.at > RECORD_CHARACTERS:
                    problem = f"has a value of more than {RECORD_CHARACTERS:,} characters"
                    raise self._refusal(self.line, problem) from None
                if not (unfinished and self._read_more()):
                    line = self.line + self.held.count("\n", self.at, at)
                    raise self._refusal(line, "is cut off or not valid JSON") from None
            else:
                size = end - self.at
                self.advance(end)
                return value, size

    def _read_more(self) -> bool:
        more = self.text.read(max(CHUNK_CHARACTERS, len(self.held) - self.at))
        if more:
            self.held, self.at = self.held[self.at :] + more, 0
        return bool(more)

    def _refusal(self, line: int, problem: str) -> UsageError:
        return UsageError(
            f"{self.name} {problem} at line {line}. Export it again, with one post to a line."
        )
