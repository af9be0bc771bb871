"""Read labelled examples, for every verb that takes them."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from harken.corpus.batch import Reject
from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.corpus.reading.inputs import InputFile, expand
from harken.corpus.reading.label_files import read_labels
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.predictions import ChosenModel, chosen_models
from harken.corpus.store.store import Store
from harken.corpus.training_sets.join_labels import gather, refuse_other_level
from harken.corpus.units import Unit
from harken.featurize.examples import Examples, Rows
from harken.jobs.output.terminal import account_lines
from harken.jobs.scoring import intake
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.training.feature_cache import with_features
from harken.jobs.training.options import LabelOptions
from harken.models.levels import UNSURE
from harken.models.recipes.schema import Recipe
from harken.models.validation.groups import author_marks, connect, text_marks, value_marks

_FIELDS = ("author", "thread", "community", "timeline", "source")
_LARGE_GROUP = 0.25


@dataclass(frozen=True)
class Account:
    """What became of the rows that were read."""

    read: int
    skipped: int
    rejected: int
    encoded: int
    """Texts that went through the encoder, since no store had their features."""
    skips: dict[str, int]
    rejects: list[Reject]
    notes: list[str]

    def lines(self) -> list[str]:
        return account_lines(self.skips, self.rejects, self.rejected, self.notes)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*notes, *self.notes])


@dataclass(frozen=True)
class Sources:
    """The inputs, found, and the files of labels, read."""

    files: list[InputFile]
    given: pa.Table
    reading: ReadOptions
    options: LabelOptions
    kept: Store | None
    """The store that `--store` names, if it exists."""

    @classmethod
    def of(
        cls,
        inputs: Sequence[str],
        reading: ReadOptions,
        options: LabelOptions,
        level: Unit,
        *columns: str,
    ) -> Self:
        files, kept = expand(inputs), Store.find(options.store) if options.store else None
        if options.store and not kept:
            Store.check_room(options.store)
        names = (name for name in (*columns, *(options.group_by or ())) if name not in _FIELDS)
        reading = replace(reading, extra=tuple(dict.fromkeys(names)))
        given = read_labels(options.labels or (), reading, "author" if level == "author" else "id")
        refuse_other_level(given, level)
        if options.labels:  # Then `--column label=...` is about their files.
            reading = replace(
                reading, columns={f: n for f, n in reading.columns.items() if f != "label"}
            )
        return cls(files, given, reading, options, kept)

    @property
    def stores(self) -> list[Store]:
        return [store for store in (self.kept, *(file.store for file in self.files)) if store]

    def current(self, level: Unit) -> tuple[Store, ChosenModel] | None:
        """The first of the stores that has a model of this level, and that model."""
        found = ((store, chosen_models(store).get(level)) for store in self.stores)
        return next(((store, choice) for store, choice in found if choice), None)

    def affect(self, name: str | None) -> AffectChoice:
        """An input's store is only read, so `--affect` may differ from its own."""
        return AffectChoice.of(name, self.kept if name else next(iter(self.stores), None))


@dataclass(frozen=True)
class LabelledSet:
    sources: Sources
    examples: Examples
    account: Account

    @classmethod
    def read(cls, sources: Sources, recipe: Recipe, levels: Collection[str]) -> Self:
        """The examples at the recipe's level. `unsure` is no label, unless it is among `levels`."""
        with scratch() as folder:
            arrival = intake.read(sources.files, sources.reading, folder, (), sources.stores)
            forgotten = arrival.tally.skips["forgotten"]
            if forgotten and not arrival.posts.rows:
                raise UsageError(f"The store has forgotten all {forgotten:,} posts of INPUT.")
            posts, notes = gather(arrival.posts.path, sources.given, recipe.level)
            rejects = intake.listed(arrival.rejected)
        examples, tally = Examples.of(posts, recipe.level), arrival.tally
        none = {None} if UNSURE in levels else {None, UNSURE}
        rows = np.flatnonzero([label not in none for label in examples.last("target")])
        if not len(rows):
            raise UsageError(f"Every label is {UNSURE}, which counts as no label.")
        if examples[rows].last("target") == examples[rows].last("author"):
            raise UsageError("The labels are the authors' names. Name another --column label=NAME.")
        counts = tally.read, tally.skipped, tally.rejected
        account = Account(*counts, 0, dict(tally.skips), rejects, notes + arrival.notes)
        return cls(sources, examples[rows], account)

    @property
    def labels(self) -> list[str]:
        return self.examples.last("target")

    def y(self, levels: list[str]) -> Rows:
        return np.array(list(map(levels.index, self.labels)), np.intp)

    def column(self, name: str, flag: str) -> list[str | None]:
        if name in _FIELDS:
            values = self.examples.last(name)
        else:
            place = self.sources.reading.extra.index(name)
            values = [each[place] if each else None for each in self.examples.last("extra")]
        if name in _FIELDS and not any(values):
            raise UsageError(f"{flag} names {name}, but no labelled post in INPUT has one.")
        if not any(values):
            raise UsageError(
                f"{flag} names the column {name}, but neither the labelled posts nor --labels have "
                "it. A store keeps only a post's own fields."
            )
        return values

    def groups(self) -> tuple[Rows, list[str]]:
        """Each example's group, and notes on what that grouping costs."""
        names, examples = self.sources.options.group_by, self.examples
        authors = author_marks(examples)
        named = []
        for name in names or ():
            values = self.column(name, "--group-by")
            named.append(authors if name == "author" else value_marks(name, values))
        units = value_marks("unit", examples.last("unit"))
        groups, notes = connect(units, text_marks(examples), *(named or [authors])), []
        if (largest := np.bincount(groups).max()) > max(_LARGE_GROUP * len(groups), 10):
            notes.append(
                f"grouping by {', '.join(names or ['author'])} and text chains {largest:,} of "
                f"{len(groups):,} examples into one group, so the figures are less sure"
            )
        pairs = {(own[0], group) for own, group in zip(authors, groups, strict=True) if own}
        if len(pairs) > len(dict(pairs)):
            notes.append(
                "some authors are in several groups, which flatters the figures; "
                "add --group-by author"
            )
        return groups, notes

    def encoded(self, choice: AffectChoice, ray: ExitStack) -> Self:
        sources = self.sources
        posts, count = with_features(
            self.examples.posts, sources.stores, sources.options.store, choice, ray
        )
        examples = replace(self.examples, posts=posts)
        return replace(self, examples=examples, account=replace(self.account, encoded=count))
