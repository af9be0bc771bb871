"""Keep the record of a model's training, and write the card that tells it."""

from collections.abc import Iterable
from dataclasses import dataclass

from harken.featurize.encoder.description import Description
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import columns, metric_lines, over_folds
from harken.models.model import Model

_CAUTION = (
    "It supports a person's judgement, and diagnoses nobody. It knows only the community, the "
    "time and the labelling that it learned from."
)
# Not said of a model that is made to be published, and tells its own story in `about`.
_PRIVATE = (
    " Its files can show whether a given phrase, post or author was among those, so keep it as "
    "private as the posts."
)


@dataclass(frozen=True)
class Comparison:
    """A comparison measures a store's model and a new one on examples that neither learned."""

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
        """Tell whether the new model is better over the whole interval of the gain."""
        return self.gain_interval[0] > 0

    @property
    def verdict(self) -> str:
        """Say in words which model to keep."""
        if self.is_beaten:
            return "The new model does better."
        if self.gain_interval[1] < 0:
            return "The new model does worse. Keep the current one, and label more."
        return "These labels do not show that the new model is better. Keep the current one."

    def lines(self) -> list[str]:
        """Lay out both models' metrics and the verdict as lines of text."""
        recalls = [
            "" if recall is None else f"{recall:.3f}"
            for recall in (self.top_recall, self.new_top_recall)
        ]
        rows = [
            [f"On {self.examples:,} held-out examples", "Macro-F1", "Recall of the top level"],
            [f"The store's current model, {self.recipe}", f"{self.macro_f1:.3f}", recalls[0]],
            ["The new model", f"{self.new_macro_f1:.3f}", recalls[1]],
        ]
        low, high = self.gain_interval
        return [*columns(rows), f"{self.verdict} The gain is {low:+.3f} to {high:+.3f}."]


@dataclass(frozen=True)
class TrainingRecord:
    """The record says how a model was trained, and how well it did.

    It holds no time and no path, so that the same training gives the same bytes.
    """

    figures: Metrics
    folds: int
    groups: int
    seed: int
    min_recall: float | None
    libraries: dict[str, str]
    notes: list[str]
    rival: Comparison | None = None
    examples: int | None = None
    """The model learned from this many, if that is not the number that the metrics are for."""
    about: str = ""
    """Its trainer may say in Markdown where its labels came from and where it fails."""


def card(model: Model, affect: Description | None, record: TrainingRecord) -> str:
    """Write the model card, in Markdown."""
    facts = _facts(model, affect, record)
    paragraphs = [
        f"# A Harken model: {model.recipe.name}",
        model.recipe.description,
        _CAUTION if record.about else _CAUTION + _PRIVATE,
        _indented(f"{name + ':':31}{value}" for name, value in facts.items()),
    ]
    if record.about:
        paragraphs.append(record.about.strip())
    paragraphs += [
        f"## Figures, {over_folds(record.folds)}",
        "Each example was predicted, calibrated and called without its own group.",
        _indented(metric_lines(record.figures)),
    ]
    if record.rival:
        paragraphs.append(_indented(record.rival.lines()))
    if record.notes:
        paragraphs += ["## Notes", _indented(record.notes)]
    return "\n\n".join(paragraphs) + "\n"


def _facts(model: Model, affect: Description | None, record: TrainingRecord) -> dict[str, str]:
    recipe = model.recipe
    examples = record.examples or record.figures.examples
    backbones = dict.fromkeys(transformer.backbone for transformer in recipe.transformers)
    rule = "the best macro-F1"
    if record.min_recall:
        rule += f", with at least {record.min_recall:.0%} of {model.levels[-1]}"
    facts = {
        "Labels": f"{recipe.level}s",
        "Levels, from the least urgent": ", ".join(model.levels),
        "Learned from": f"{examples:,} examples in {record.groups:,} groups",
        "Look-back": f"{recipe.days} days" if recipe.days else "",
        "Blocks": ", ".join(recipe.removable),
        "Backbones": ", ".join(backbones),
        "Affect model": f"{affect.embedding.model} ({affect.fingerprint})" if affect else "none",
        "Language": "English; others are labelled unsure" if model.english_only else "not checked",
        "Decision rule": rule,
        "Seed": str(record.seed),
    }
    return {name: value for name, value in facts.items() if value}


def _indented(lines: Iterable[str]) -> str:
    return "\n".join(f"    {line}" if line else "" for line in lines)
