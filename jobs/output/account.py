"""Collect what a training job read, and what its user should be told."""

from collections import Counter
from dataclasses import dataclass, field

from harken.corpus.batch import Reject, Tally
from harken.jobs.output.results import HIDDEN
from harken.jobs.output.terminal import account_lines


@dataclass
class Account:
    """What became of the rows that a job read. Each of its steps adds to it."""

    read: int = 0
    skipped: int = 0
    rejected: int = 0
    encoded: int = 0
    """Texts that went through the encoder, since no store had their features."""
    skips: dict[str, int] = field(default_factory=dict)
    rejects: list[Reject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    card_notes: list[str] = field(default_factory=list, metadata=HIDDEN)
    """The notes on the model itself. They name no file, so its card can hold them."""

    def add_input(self, tally: Tally, rejects: list[Reject], notes: list[str]) -> None:
        """Count an input that was read."""
        self.read += tally.read
        self.skipped += tally.skipped
        self.rejected += tally.rejected
        self.skips = dict(Counter(self.skips) + tally.skips)
        self.rejects += rejects
        self.notes += notes

    def note_on_model(self, *notes: str) -> None:
        """Add notes on the model. They come before those on the input."""
        place = len(self.card_notes)
        self.notes[place:place] = notes
        self.card_notes += notes

    def lines(self) -> list[str]:
        """Word the account for a summary."""
        return account_lines(self.skips, self.rejects, self.rejected, self.notes)
