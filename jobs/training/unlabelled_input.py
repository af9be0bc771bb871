"""Read what `--unlabeled` and `--exclude` name."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.corpus.reading.inputs import InputFile, expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.store import Store
from harken.jobs.scoring import intake
from harken.jobs.training.labelled import Account, Sources
from harken.jobs.training.options import SelfTrainingOptions


@dataclass(frozen=True)
class PoolInput:
    arrival: intake.Arrival
    excluded: Path
    stores: list[Store]
    """Those of the pool and of the labelled posts."""

    @classmethod
    def beside(cls, sources: Sources, options: SelfTrainingOptions, stack: ExitStack) -> Self:
        files, reading = expand(options.unlabeled or ()), _whole(sources.reading)
        own = cls.read(files, reading, options.exclude or (), stack)
        return replace(own, stores=[*sources.stores, *own.stores])

    @classmethod
    def read(
        cls, files: list[InputFile], reading: ReadOptions, exclude: Sequence[str], stack: ExitStack
    ) -> Self:
        arrival = intake.read(files, reading, stack.enter_context(scratch()))
        excluded = intake.read(expand(exclude), _whole(reading), stack.enter_context(scratch()))
        for reject in intake.listed(excluded.rejected)[:1]:
            raise UsageError(f"--exclude must be read whole, but {reject}.")
        if skipped := excluded.tally.skipped:
            arrival.notes.append(
                f"{skipped:,} rows of --exclude are no posts, and so exclude nobody's other posts"
            )
        return cls(arrival, excluded.posts.path, [file.store for file in files if file.store])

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


def pool_note(posts: int, left_out: dict[str, int]) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
    return f"the pool has {posts:,} posts" + f", and leaves out: {reasons}" * bool(reasons)


def _whole(own: ReadOptions) -> ReadOptions:
    """The options that say how to read hold for every input. Those that narrow INPUT do not."""
    columns = {field: name for field, name in own.columns.items() if field != "label"}
    return ReadOptions(columns, own.source, own.site, own.encoding, own.date_order, own.private)
