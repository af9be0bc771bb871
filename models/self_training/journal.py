"""Keep the finished rounds of a run of `self-train`, from which a killed one resumes."""

import hashlib
from dataclasses import dataclass, fields

import numpy as np
from safetensors.numpy import load, save

from harken.corpus.io.locations import read_file, replacing
from harken.featurize.part import Matrix
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.self_training.rounds import Round

JOURNAL = "rounds.safetensors"
_COLUMNS = [field.name for field in fields(PseudoLabels)]


@dataclass(frozen=True)
class Journal:
    """One file of arrays, named by round, fold and column."""

    folder: str
    run: str
    """A fingerprint of all that decides the rounds. Only the same run resumes."""
    folds: int

    def read(self) -> list[Round]:
        """Read the rounds that an earlier attempt at this run finished."""
        content = read_file(self.folder, JOURNAL)
        arrays = load(content) if content else {}
        if not np.array_equal(arrays.get("run", ()), self._mark):
            return []

        rounds = []
        for number, (macro_f1, log_loss, kept, seconds) in enumerate(arrays["scores"].tolist()):
            pseudo_labels = [
                PseudoLabels(*(arrays[f"{number}.{fold}.{name}"] for name in _COLUMNS))
                for fold in range(self.folds + 1)
            ]
            outputs = [arrays[f"{number}.{fold}"] for fold in range(self.folds)]
            rounds.append(Round(pseudo_labels, outputs, macro_f1, log_loss, bool(kept), seconds))
        return rounds

    def write(self, rounds: list[Round]) -> None:
        """Write all the rounds so far."""
        scores = [[done.macro_f1, done.log_loss, done.kept, done.seconds] for done in rounds]
        arrays = {"run": self._mark, "scores": np.array(scores)}
        for number, done in enumerate(rounds):
            for fold, output in enumerate(done.outputs):
                arrays[f"{number}.{fold}"] = output
            for fold, chosen in enumerate(done.pseudo_labels):
                arrays |= {f"{number}.{fold}.{name}": getattr(chosen, name) for name in _COLUMNS}
        with replacing(f"{self.folder}/{JOURNAL}") as file:
            file.write(save({name: array.copy(order="C") for name, array in arrays.items()}))

    @property
    def _mark(self) -> Matrix:
        return np.frombuffer(hashlib.sha256(self.run.encode()).digest(), np.uint8)
