"""Read labelled examples, for every verb that takes them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.corpus.reading.inputs import Inputs, expand
from harken.corpus.reading.label_files import read_labels
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.predictions import ChosenModel, chosen_models
from harken.corpus.store.store import Store
from harken.corpus.training_sets.join_labels import gather, refuse_other_level
from harken.corpus.units import Unit
from harken.featurize.examples import Examples, Rows
from harken.jobs.output.account import Account
from harken.jobs.scoring import intake
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.training.options import LabelOptions
from harken.models.levels import UNSURE
from harken.models.saving.saved import SavedModel
from harken.models.validation.groups import author_marks, connect, text_marks, value_marks

_FIELDS = ("author", "thread", "community", "timeline", "source")
"""The fields of a post that can name a fold or a group. Any other name is a column's."""
_LARGE_GROUP = 0.25


@dataclass(frozen=True)
class Dataset:
    """Labelled examples, and where they came from."""

    examples: Examples
    unit: Unit
    reading: ReadOptions
    options: LabelOptions
    store: Store | None
    """The store that `--store` names, if it exists."""
    stores: list[Store]
    """That store, and those among the inputs."""
    account: Account
    affect_name: str | None = None
    moments: SavedModel | None = None
    """A model of timelines, whose output for each post the recipe reads."""

    @cached_property
    def affect(self) -> AffectChoice:
        """The affect model. A store among the inputs is only read, so it may have another."""
        if self.affect_name:
            return AffectChoice.of(self.affect_name, self.store)
        return AffectChoice.of(None, self.stores[0] if self.stores else None)

    @cached_property
    def incumbent(self) -> tuple[Store, ChosenModel] | None:
        """The first of the stores that has a model of this unit, and that model."""
        for store in self.stores:
            model = chosen_models(store).get(self.unit)
            if model:
                return store, model
        return None

    @property
    def labels(self) -> list[str]:
        """Each example's label."""
        return self.examples.last("target")

    def y(self, levels: list[str]) -> Rows:
        """Give the place of each example's label among the levels."""
        return np.array([levels.index(label) for label in self.labels], np.intp)

    def column(self, name: str, option: str) -> list[str | None]:
        """Give each example's value in the field or column that an option names."""
        if name in _FIELDS:
            values = self.examples.last(name)
            if not any(values):
                raise UsageError(f"{option} names {name}, but no labelled post in INPUT has one.")
            return values

        place = self.reading.extra.index(name)
        values = [extra[place] if extra else None for extra in self.examples.last("extra")]
        if not any(values):
            raise UsageError(
                f"{option} names the column {name}, but neither the labelled posts nor --labels "
                "have it. A store keeps only a post's own fields."
            )
        return values

    def groups(self) -> tuple[Rows, list[str]]:
        """Give each example's group, which no fold may split, and notes on what that costs."""
        names = self.options.group_by or []
        authors = author_marks(self.examples)
        named = []
        for name in names:
            values = self.column(name, "--group-by")
            named.append(authors if name == "author" else value_marks(name, values))
        units = value_marks("unit", self.examples.last("unit"))
        groups = connect(units, text_marks(self.examples), *(named or [authors]))

        notes = []
        largest = np.bincount(groups).max()
        if largest > max(_LARGE_GROUP * len(groups), 10):
            notes.append(
                f"grouping by {', '.join(names or ['author'])} and text chains {largest:,} of "
                f"{len(groups):,} examples into one group, so the figures are less sure"
            )
        pairs = {(marks[0], group) for marks, group in zip(authors, groups, strict=True) if marks}
        if len(pairs) > len(dict(pairs)):
            notes.append(
                "some authors are in several groups, which flatters the figures; "
                "add --group-by author"
            )
        return groups, notes


def read_dataset(
    inputs: Inputs,
    *,
    unit: Unit | None,
    reading: ReadOptions,
    options: LabelOptions,
    levels: Collection[str] = (),
    columns: Sequence[str] = (),
) -> Dataset:
    """Read the posts and their labels, with any further `columns`.

    With no `unit`, the labels decide between posts and authors. `unsure` is no label, unless it is
    among the `levels`.
    """
    files = expand(inputs)
    store = Store.find(options.store) if options.store else None
    if options.store and not store:
        Store.check_room(options.store)
    stores = list(filter(None, [store, *(file.store for file in files)]))

    extra = (name for name in (*columns, *(options.group_by or ())) if name not in _FIELDS)
    reading = replace(reading, extra=tuple(dict.fromkeys(extra)))
    labels, unit = _read_label_files(options.labels or [], reading, unit)
    if options.labels:  # Then `--column label=...` is about their files.
        others = {field: name for field, name in reading.columns.items() if field != "label"}
        reading = replace(reading, columns=others)

    account = Account()
    with scratch() as folder:
        arrival = intake.read(files, reading, folder, forgotten_by=stores)
        forgotten = arrival.tally.skips["forgotten"]
        if forgotten and not arrival.posts.rows:
            raise UsageError(f"The store has forgotten all {forgotten:,} posts of INPUT.")
        unit = unit or _unit_of_own_labels(arrival.posts.path)
        posts, notes = gather(arrival.posts.path, labels, unit)
        account.add_input(arrival.tally, intake.listed(arrival.rejected), notes + arrival.notes)

    examples = _with_labels(Examples.of(posts, unit), levels)
    return Dataset(examples, unit, reading, options, store, stores, account)


def _read_label_files(
    locations: Sequence[str], reading: ReadOptions, unit: Unit | None
) -> tuple[pa.Table, Unit | None]:
    """Read the files of labels. If no unit is given, take the one that they are for."""
    labels = read_labels(locations, reading, "author" if unit == "author" else "id")
    stated = labels.filter(labels["label"].is_valid())
    if unit is None and stated["id"].null_count:
        return _read_label_files(locations, reading, "author")
    if unit is None and stated.num_rows:
        unit = "post"
    if unit:
        refuse_other_level(labels, unit)
    return labels, unit


def _unit_of_own_labels(posts: Path) -> Unit:
    """Take authors for the unit if the posts have their authors' labels, and none of their own."""
    dataset = ds.dataset(posts)
    by_post = dataset.count_rows(filter=pc.field("label").is_valid())
    by_author = dataset.count_rows(filter=pc.field("metadata", "author_label").is_valid())
    return "author" if by_author and not by_post else "post"


def _with_labels(examples: Examples, levels: Collection[str]) -> Examples:
    no_label = {None} if UNSURE in levels else {None, UNSURE}
    labelled = examples[np.flatnonzero([one not in no_label for one in examples.last("target")])]
    if not len(labelled):
        raise UsageError(f"Every label is {UNSURE}, which counts as no label.")
    if labelled.last("target") == labelled.last("author"):
        raise UsageError("The labels are the authors' names. Name another --column label=NAME.")
    return labelled
