"""The options of the verbs that read labels, and of those that also learn from them."""

from dataclasses import dataclass

from harken.corpus.errors import UsageError


@dataclass(frozen=True)
class LabelOptions:
    """Where the labels are, and what goes with them."""

    labels: list[str] | None = None
    """Files of labels."""
    group_by: list[str] | None = None
    store: str | None = None
    """The store that caches features, and whose model the new one is compared with."""


@dataclass(frozen=True)
class FitOptions:
    """How to fit and validate. The values are spelled as on the command line."""

    levels: str | None = None
    folds: str | None = None
    backbone: str | None = None
    checkpoints: str | None = None
    days: int | None = None
    moments: str | None = None
    min_recall: float | None = None
    changes: list[str] | None = None
    affect: str | None = None
    seed: int = 0

    def settings(self) -> dict[str, object]:
        """Give the settings of the recipe that these options change, by their paths."""
        from harken.models.recipes.files import parse_change  # `--help` needs no recipes.

        shortcuts = {"days": self.days, "transformer.backbone": self.backbone}
        given = {path: value for path, value in shortcuts.items() if value}
        return dict(map(parse_change, self.changes or ())) | given


@dataclass(frozen=True)
class SelfTrainingOptions:
    """Which unlabelled posts to learn from, and how."""

    unlabeled: list[str] | None = None
    exclude: list[str] | None = None
    rounds: int | None = None
    per_round: int | None = None
    pseudo_weight: float | None = None
    threshold: float | None = None
    shares: str | None = None
    paper: bool = False

    def settings(self) -> dict[str, object]:
        """Give the settings of the recipe that these options change, by their paths."""
        table = {
            "rounds": self.rounds,
            "per_round": self.per_round,
            "weight": self.pseudo_weight,
            "threshold": self.threshold,
            "shares": self.shares.split(",") if self.shares else None,
        }
        given: dict[str, object] = {name: table[name] for name in table if table[name] is not None}
        if self.paper and given:
            raise UsageError("--paper fixes every setting of self-training, so it takes no other.")
        if not self.unlabeled and (given or self.paper or self.exclude):
            raise UsageError("The options of self-training need a pool: --unlabeled INPUT.")
        if self.paper:
            given["procedure"] = "paper"
        return {f"self_training.{name}": value for name, value in given.items()}
