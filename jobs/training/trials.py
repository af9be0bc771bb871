"""The table of a search's finished trials. It is also what an interrupted search resumes from."""

import csv
import io
import json
from dataclasses import dataclass, field
from typing import Self

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file, replacing
from harken.models.recipes.search_space import Value
from harken.models.saving.folder import TRIALS

_FIXED = ("trial", "macro_f1", "folds", "seconds", "search")


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Value]
    macro_f1: float
    folds: int
    """Fewer than all, if it was stopped early."""
    seconds: float


@dataclass
class Trials:
    folder: str
    search: str
    """A fingerprint of the recipe, the examples and the folds. Only the same search resumes."""
    rows: list[Trial] = field(default_factory=list)

    @classmethod
    def resumed(cls, folder: str, search: str) -> Self:
        try:
            table = csv.DictReader(io.StringIO((read_file(folder, TRIALS) or b"").decode()))
            return cls(folder, search, [_trial(row) for row in table if row["search"] == search])
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{folder}/{TRIALS} was changed. Delete it to search anew.") from None

    def add(self, trial: Trial) -> None:
        self.rows.append(trial)
        paths, text = list(trial.settings), io.StringIO()
        table = csv.writer(text)
        table.writerow([*_FIXED, *paths])
        for number, row in enumerate(self.rows, 1):
            fixed = [number, row.macro_f1, row.folds, round(row.seconds, 1), self.search]
            table.writerow([*fixed, *(json.dumps(row.settings[path]) for path in paths)])
        with replacing(f"{self.folder}/{TRIALS}") as file:
            file.write(text.getvalue().encode())

    @property
    def best(self) -> Trial:
        return max(self.rows, key=lambda trial: (trial.folds, trial.macro_f1))


def _trial(row: dict[str, str]) -> Trial:
    settings = {path: json.loads(value) for path, value in row.items() if path not in _FIXED}
    return Trial(settings, float(row["macro_f1"]), int(row["folds"]), float(row["seconds"]))
