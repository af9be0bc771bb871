"""Read what `--unlabeled` and `--exclude` name."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from corpus.errors import UsageError
from corpus.reading.inputs import expand
from corpus.reading.options import ReadOptions
from corpus.scratch import scratch
from corpus.store.store import Store
from jobs import intake
from jobs.label_options import PoolOptions
from jobs.labelled_set import Account, Sources


@dataclass(frozen=True)
class PoolInput:
    arrival: intake.Arrival
    excluded: Path
    stores: list[Store]
    """Those of the pool and of the labelled posts."""

    @classmethod
    def read(cls, sources: Sources, options: PoolOptions, stack: ExitStack) -> Self:
        # The options that say how to read hold for the pool too. Those that narrow INPUT do not.
        own, files = sources.reading, expand(options.unlabeled or ())
        columns = {field: name for field, name in own.columns.items() if field != "label"}
        reading = ReadOptions(
            columns, own.source, own.site, own.encoding, own.date_order, own.private
        )
        arrival, excluded = (
            intake.read(each, reading, stack.enter_context(scratch()))
            for each in (files, expand(options.exclude or ()))
        )
        for reject in intake.listed(excluded.rejected)[:1]:
            raise UsageError(f"--exclude must be read whole, but {reject}.")
        if skipped := excluded.tally.skipped:
            arrival.notes.append(
                f"{skipped:,} rows of --exclude are no posts, and so exclude nobody's other posts"
            )
        stores = [*sources.stores, *(file.store for file in files if file.store)]
        return cls(arrival, excluded.posts.path, stores)

    def added_to(self, account: Account, note: str) -> Account:
        tally = self.arrival.tally
        return replace(
            account,
            read=account.read + tally.read,
            skipped=account.skipped + tally.skipped,
            rejected=account.rejected + tally.rejected,
            skips=dict(Counter(account.skips) + tally.skips),
            rejects=account.rejects + intake.listed(self.arrival.rejected),
            notes=[*account.notes, note, *self.arrival.notes],
        )
