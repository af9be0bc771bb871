"""What `tune` searches, and the table of finished trials from which a search resumes."""

import csv
import io
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file, replacing
from harken.models.recipes.files import setting
from harken.models.recipes.schema import Recipe
from harken.models.recipes.search_space import Space, Value
from harken.models.saving.folder import TRIALS
from harken.models.validation.study import Study

if TYPE_CHECKING:
    from harken.models.self_training.candidates import Candidates

_FIXED_COLUMNS = ("trial", "macro_f1", "folds", "seconds", "search")


@dataclass(frozen=True)
class Search:
    """A recipe, the settings to vary, and the examples that judge them."""

    study: Study
    recipe: Recipe
    space: Space
    candidates: "Candidates | None" = None
    """With these, each trial self-trains."""

    def first_settings(self) -> dict[str, Value]:
        """Give the recipe's own settings, or the nearest in the space. An unstated weight is 1."""
        first = {}
        for path, values in self.space.items():
            stated = setting(self.recipe, path)
            first[path] = values.nearest(1 if stated is None else stated)
        return first


@dataclass(frozen=True)
class Trial:
    """One choice of settings, and how it did."""

    settings: dict[str, Value]
    macro_f1: float
    folds: int
    """How many folds it ran. That is fewer than all if it was stopped early."""
    seconds: float


@dataclass
class Trials:
    """The finished trials, which are kept as a CSV file in the model's folder."""

    folder: str
    search: str
    """A fingerprint of the recipe, the examples and the folds. Only the same search resumes."""
    rows: list[Trial] = field(default_factory=list)

    @classmethod
    def read(cls, folder: str, search: str) -> Self:
        """Read the trials that an earlier run of the same search left, if any."""
        try:
            table = csv.DictReader(io.StringIO((read_file(folder, TRIALS) or b"").decode()))
            return cls(folder, search, [_trial(row) for row in table if row["search"] == search])
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{folder}/{TRIALS} was changed. Delete it to search anew.") from None

    def add(self, trial: Trial) -> None:
        """Add a trial, and write the table again."""
        self.rows.append(trial)
        paths = list(trial.settings)
        text = io.StringIO()
        table = csv.writer(text)
        table.writerow([*_FIXED_COLUMNS, *paths])
        for number, row in enumerate(self.rows, 1):
            fixed = [number, row.macro_f1, row.folds, round(row.seconds, 1), self.search]
            table.writerow([*fixed, *(json.dumps(row.settings[path]) for path in paths)])
        with replacing(f"{self.folder}/{TRIALS}") as file:
            file.write(text.getvalue().encode())

    @property
    def best(self) -> Trial:
        """The trial with the highest macro-F1, among those that ran the most folds."""
        return max(self.rows, key=lambda trial: (trial.folds, trial.macro_f1))


def _trial(row: dict[str, str]) -> Trial:
    settings = {path: json.loads(row[path]) for path in row if path not in _FIXED_COLUMNS}
    return Trial(settings, float(row["macro_f1"]), int(row["folds"]), float(row["seconds"]))
