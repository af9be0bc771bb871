"""`harken evaluate`: measure a saved model on labelled examples."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from harken.corpus.reading.options import ReadOptions
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Examples
from harken.jobs.output.metrics_page import write_page
from harken.jobs.output.pages import check_page
from harken.jobs.runtime.connection import connected
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.scoring.predict import is_worth_ray
from harken.jobs.scoring.store_models import load_model, moments_overlap, refuse_misfit
from harken.jobs.training.labelled import Account, LabelledSet, Sources
from harken.jobs.training.options import LabelOptions
from harken.models.levels import UNSURE, refuse_others
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import metric_lines
from harken.models.model import Model, Prediction, with_moments
from harken.models.validation.groups import Seen


@dataclass(frozen=True)
class EvaluateResult(Metrics, Account):
    model: str
    recipe: str
    levels: list[str]
    unsure: int
    """Labelled so by the model. The figures count the level that it would else have called."""
    seen_texts: int | None
    seen_authors: int | None

    def __str__(self) -> str:
        title = f"{self.recipe} ({self.model}):"
        return "\n".join([title, "", *metric_lines(self), "", *self.lines()]).rstrip()


def evaluate(
    inputs: Sequence[str],
    location: str,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    out: str | None = None,
) -> EvaluateResult:
    check_page(out)
    saved = load_model(location)
    model, recipe = saved.model, saved.model.recipe
    sources = Sources.of(inputs, reading or ReadOptions(), labels or LabelOptions(), recipe.level)
    if sources.kept:
        refuse_misfit(location, saved, AffectChoice.of(None, sources.kept), sources.kept)
    labelled = LabelledSet.read(sources, recipe, model.levels)
    refuse_others(labelled.labels, model.levels, "the model's levels")
    groups = labelled.groups()[0]
    with ExitStack() as ray:
        if saved.affect:
            labelled = labelled.encoded(AffectChoice(saved.affect, saved.adapter), ray)
        examples = with_moments(labelled.examples, model.moments)
        said = _predicted(model, examples, ray)
    texts, authors, notes = _overlap(saved.seen, examples)
    notes += moments_overlap(saved.moments, examples)
    if absent := {name: None for block in recipe.all_blocks for name in block.absent(examples)}:
        notes.append(f"the model can read {', '.join(absent)}, which none of these posts has")
    if unsure := 0 if UNSURE in model.levels else said.labels.count(UNSURE):
        notes.append(
            f"{unsure:,} would be labelled {UNSURE}; here each counts as its nearest level"
        )
    present = set(labelled.labels)
    missing = [level for level in model.levels if level not in present]
    if missing:
        notes.append(
            f"no example is labelled {' or '.join(missing)}, so macro-F1 and its floors average "
            "over the other levels"
        )
    y = labelled.y(model.levels)
    timelines = examples.first if recipe.level == "timeline" else None
    figures = Metrics.of(model.levels, y, said.called, said.probabilities, groups, timelines)
    summary = EvaluateResult(
        **vars(labelled.account.noting(*notes)),
        **vars(figures),
        model=saved.fingerprint,
        recipe=recipe.name,
        levels=model.levels,
        unsure=unsure,
        seen_texts=texts,
        seen_authors=authors,
    )
    if out:
        write_page(out, "Evaluation", {recipe.name: figures}, summary.notes)
    return summary


def _predicted(model: Model, examples: Examples, ray: ExitStack) -> Prediction:
    if not is_worth_ray(model, examples.sizes.sum()):
        return model.predict(Extracts(examples))
    ray.enter_context(connected())
    from harken.jobs.training.fitting import extract
    from harken.jobs.training.ray_fitter import predicted

    return predicted(model, extract(examples, model.recipe.views))


def _overlap(seen: Seen | None, examples: Examples) -> tuple[int | None, int | None, list[str]]:
    if seen is None:
        return (
            None,
            None,
            ["the model keeps no record of its posts, so no overlap can be ruled out"],
        )
    texts, authors = int(seen.has_text(examples).sum()), int(seen.has_author(examples).sum())
    note = (
        f"overlap with the model's training data flatters the figures: {texts:,} of these examples "
        f"have the same text as one there, and {authors:,} the same author"
    )
    return texts, authors, [note] if texts or authors else []
