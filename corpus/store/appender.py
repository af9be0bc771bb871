"""Commit rows as they come, so that a killed run loses little."""

import time
from collections.abc import Callable, Iterable

import pyarrow as pa

COMMIT_SECONDS = 60.0
_COMMIT_BYTES = 64 << 20


class Appender:
    """A buffer that commits its rows every so many seconds, and counts them in `rows`."""

    def __init__(self, commit: Callable[[pa.Table], None], seconds: float = COMMIT_SECONDS) -> None:
        self.commit = commit
        self.seconds = seconds
        self.rows = 0
        self._pending: list[pa.Table] = []

    def drain(self, batches: Iterable[pa.Table]) -> None:
        """Append all the batches. If an error or Ctrl-C stops them, those that came are kept."""
        due = time.monotonic() + self.seconds
        size = 0
        try:
            for batch in batches:
                self._pending.append(batch)
                size += batch.nbytes
                if time.monotonic() >= due or size >= _COMMIT_BYTES:
                    self._commit()
                    due = time.monotonic() + self.seconds
                    size = 0
        finally:
            self._commit()

    def _commit(self) -> None:
        batches = self._pending
        # Emptied first, so that rows whose commit fails are not offered again.
        self._pending = []
        if batches:
            rows = pa.concat_tables(batches)
            self.commit(rows)
            self.rows += rows.num_rows
