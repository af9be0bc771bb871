"""Whether a file's dates put the day or the month first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import DateOrder
from harken.corpus.reading.records import Columns, Reading
from harken.corpus.reading.times import evident_order

_FIX = "Pass --date-order dmy or --date-order mdy."


@dataclass
class DateOrderOf:
    """Answers from the option, or from the first date in the file whose day passes 12."""

    reading: Reading
    from_the_start: Callable[[], Iterator[Columns]]
    proven: DateOrder | None = None

    def __call__(self, value: str) -> DateOrder:
        if self.reading.options.date_order:
            return self.reading.options.date_order
        name, own = self.reading.file.name, evident_order(value)
        self.proven = self.proven or own or self._search()
        if self.proven is None:
            raise UsageError(
                f"{name} has dates like {value.split()[0][:10]}, and none shows whether the day "
                f"or the month comes first. {_FIX}"
            )
        if own not in (None, self.proven):
            raise UsageError(
                f"{name} has some dates with the day first and some with the month first. "
                f"Mend them, or have one kind rejected: {_FIX.lower()}"
            )
        return self.proven

    def _search(self) -> DateOrder | None:
        for columns in self.from_the_start():
            for value in chain(columns.get("created_at", ()), columns.get("edited_at", ())):
                if order := evident_order(value):
                    return order
        return None
