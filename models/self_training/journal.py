"""The finished rounds of a run of `self-train`, from which a killed one resumes."""

import hashlib
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from harken.corpus.io.locations import read_file, replacing
from harken.featurize.part import Matrix
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.self_training.rounds import Round

JOURNAL = "rounds.safetensors"
_PICKS = ("posts", "y", "log_odds")


@dataclass(frozen=True)
class Journal:
    folder: str
    run: str
    """All that decides the rounds. Only the same run resumes."""
    folds: int

    def read(self) -> list[Round]:
        arrays = load(content) if (content := read_file(self.folder, JOURNAL)) else {}
        if not np.array_equal(arrays.get("run", ()), self._mark):
            return []
        return [
            Round(
                [
                    PseudoLabels(*(arrays[f"{n}.{k}.{p}"] for p in _PICKS))
                    for k in range(self.folds + 1)
                ],
                [arrays[f"{n}.{k}"] for k in range(self.folds)],
                macro_f1,
                log_loss,
                bool(kept),
                seconds,
            )
            for n, (macro_f1, log_loss, kept, seconds) in enumerate(arrays["scores"].tolist())
        ]

    def write(self, rounds: list[Round]) -> None:
        scores = np.array([[r.macro_f1, r.log_loss, r.kept, r.seconds] for r in rounds])
        arrays = {"run": self._mark, "scores": scores}
        for n, each in enumerate(rounds):
            arrays |= {f"{n}.{k}": logs for k, logs in enumerate(each.folds)}
            for k, picks in enumerate(each.picks):
                arrays |= {f"{n}.{k}.{name}": getattr(picks, name) for name in _PICKS}
        with replacing(f"{self.folder}/{JOURNAL}") as file:
            file.write(save({name: each.copy(order="C") for name, each in arrays.items()}))

    @property
    def _mark(self) -> Matrix:
        return np.frombuffer(hashlib.sha256(self.run.encode()).digest(), np.uint8)
