"""What is on record about a model's training, and the card that tells it."""

from dataclasses import dataclass

from harken.featurize.encoder.description import Description
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import columns, metric_lines, over_folds
from harken.models.model import Model

# Not said of a model that is made to be published, and tells its own story in `about`.
_PRIVATE = (
    " Its files can show whether a given phrase, post or author was among those, so keep it as "
    "private as the posts."
)


@dataclass(frozen=True)
class Comparison:
    """A store's model beside the new one, on labelled examples that neither had learned from."""

    model: str
    recipe: str
    examples: int
    macro_f1: float
    new_macro_f1: float
    gain_interval: tuple[float, float]
    top_recall: float | None
    new_top_recall: float | None

    @property
    def is_beaten(self) -> bool:
        return self.gain_interval[0] > 0

    @property
    def verdict(self) -> str:
        if self.is_beaten:
            return "The new model does better."
        if self.gain_interval[1] < 0:
            return "The new model does worse. Keep the current one, and label more."
        return "These labels do not show that the new model is better. Keep the current one."

    def lines(self) -> list[str]:
        recalls = ["" if r is None else f"{r:.3f}" for r in (self.top_recall, self.new_top_recall)]
        rows = [
            [f"On {self.examples:,} held-out examples", "Macro-F1", "Recall of the top level"],
            [f"The store's current model, {self.recipe}", f"{self.macro_f1:.3f}", recalls[0]],
            ["The new model", f"{self.new_macro_f1:.3f}", recalls[1]],
        ]
        low, high = self.gain_interval
        return [*columns(rows), f"{self.verdict} The gain is {low:+.3f} to {high:+.3f}."]


@dataclass(frozen=True)
class TrainingRecord:
    """It holds no time and no path, so that the same training gives the same bytes."""

    figures: Metrics
    folds: int
    groups: int
    seed: int
    min_recall: float | None
    libraries: dict[str, str]
    notes: list[str]
    rival: Comparison | None = None
    examples: int | None = None
    """How many it learned from, if not as many as the figures are for."""
    about: str = ""
    """Markdown from whoever trained it, on where its labels came from and where it fails."""


def card(model: Model, affect: Description | None, record: TrainingRecord) -> str:
    recipe, top = model.recipe, model.levels[-1]
    rule = f"macro-F1, with at least {record.min_recall:.0%} of {top}" if record.min_recall else ""
    backbones = dict.fromkeys(each.backbone for each in recipe.transformers)
    examples = record.examples or record.figures.examples
    facts = {
        "Labels": f"{recipe.level}s",
        "Levels, from the least urgent": ", ".join(model.levels),
        "Learned from": f"{examples:,} examples in {record.groups:,} groups",
        **({"Look-back": f"{recipe.days} days"} if recipe.days else {}),
        "Blocks": ", ".join(recipe.removable),
        **({"Backbones": ", ".join(backbones)} if backbones else {}),
        "Affect model": f"{affect.embedding.model} ({affect.fingerprint})" if affect else "none",
        "Language": "English; others are labelled unsure" if model.english_only else "not checked",
        "Decision rule": f"the best {rule or 'macro-F1'}",
        "Seed": record.seed,
    }
    lines = [
        f"# A Harken model: {recipe.name}",
        "",
        recipe.description,
        "",
        "It supports a person's judgement, and diagnoses nobody. It knows only the community, the "
        "time and the labelling that it learned from." + ("" if record.about else _PRIVATE),
        "",
        *(f"    {name + ':':31}{value}" for name, value in facts.items()),
        "",
        *([record.about.strip(), ""] if record.about else []),
        f"## Figures, {over_folds(record.folds)}",
        "",
        "Each example was predicted, calibrated and called without its own group.",
        "",
        *(f"    {line}".rstrip() for line in metric_lines(record.figures)),
        *(["", *(f"    {line}" for line in record.rival.lines())] if record.rival else []),
        *(["", "## Notes", ""] if record.notes else []),
        *(f"    {note}" for note in record.notes),
    ]
    return "\n".join(lines) + "\n"
