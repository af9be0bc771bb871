"""`harken evaluate`: measure a saved model on labelled examples."""

from dataclasses import dataclass, field, replace

from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.featurize.examples import Examples
from harken.jobs.output.account import Account
from harken.jobs.output.metrics_page import write_page
from harken.jobs.output.pages import check_page
from harken.jobs.output.results import INLINE
from harken.jobs.runtime.resources import Placement
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.scoring.predict import executor_for_predicting
from harken.jobs.scoring.store_models import load_model, moments_overlap, refuse_misfit
from harken.jobs.training.extraction import extract
from harken.jobs.training.feature_cache import cache_for, with_features
from harken.jobs.training.incumbent import predict_all
from harken.jobs.training.labelled import Dataset, read_dataset
from harken.jobs.training.options import LabelOptions
from harken.models.levels import UNSURE, refuse_others
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import metric_lines
from harken.models.model import Model, with_moments
from harken.models.saving.saved import SavedModel


@dataclass(frozen=True)
class EvaluateResult:
    """A saved model's metrics, and how much of the test set it had seen."""

    account: Account = field(metadata=INLINE)
    metrics: Metrics = field(metadata=INLINE)
    model: str
    recipe: str
    levels: list[str]
    unsure: int
    """How many the model labels so. The metrics count the level that it would else have called."""
    seen_texts: int | None
    seen_authors: int | None

    def __str__(self) -> str:
        title = f"{self.recipe} ({self.model}):"
        lines = [title, "", *metric_lines(self.metrics), "", *self.account.lines()]
        return "\n".join(lines).rstrip()


def evaluate(
    inputs: Inputs,
    location: str,
    *,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    out: str | None = None,
    placement: Placement | None = None,
) -> EvaluateResult:
    """Measure the model at `location`, and write a page to `out` if that is given."""
    check_page(out)
    saved = load_model(location)
    model = saved.model
    with Session(placement) as session:
        dataset = read_dataset(
            inputs,
            unit=model.recipe.level,
            reading=reading or ReadOptions(),
            options=labels or LabelOptions(),
            levels=model.levels,
        )
        if dataset.store:
            refuse_misfit(location, saved, dataset.affect, dataset.store)
        refuse_others(dataset.labels, model.levels, "the model's levels")
        groups, _ = dataset.groups()

        examples = with_moments(_encoded(dataset, saved, session), model.moments)
        executor = executor_for_predicting(session, model.recipe, int(examples.sizes.sum()))
        prediction = predict_all(model, extract(examples, model.recipe.views, executor), executor)

    seen_texts, seen_authors = _note_overlap(saved, examples, dataset.account)
    unsure = 0 if UNSURE in model.levels else prediction.labels.count(UNSURE)
    dataset.account.note_on_model(*_caveats(model, dataset, unsure))
    y = dataset.y(model.levels)
    timelines = examples.first if dataset.unit == "timeline" else None
    metrics = Metrics.of(
        model.levels, y, prediction.called, prediction.probabilities, groups, timelines
    )
    if out:
        write_page(out, "Evaluation", {model.recipe.name: metrics}, dataset.account.notes)
    return EvaluateResult(
        account=dataset.account,
        metrics=metrics,
        model=saved.fingerprint,
        recipe=model.recipe.name,
        levels=model.levels,
        unsure=unsure,
        seen_texts=seen_texts,
        seen_authors=seen_authors,
    )


def _encoded(dataset: Dataset, saved: SavedModel, session: Session) -> Examples:
    """Add the features of the model's own affect model, if it reads any."""
    if saved.affect is None:
        return dataset.examples
    cache = cache_for(dataset, session, affect=AffectChoice(saved.affect, saved.adapter))
    posts, dataset.account.encoded = with_features(dataset.examples.posts, cache, session)
    return replace(dataset.examples, posts=posts)


def _note_overlap(
    saved: SavedModel, examples: Examples, account: Account
) -> tuple[int | None, int | None]:
    """Count the examples whose text, and whose author, the model learned from."""
    texts = None
    authors = None
    if saved.seen is None:
        account.note_on_model(
            "the model keeps no record of its posts, so no overlap can be ruled out"
        )
    else:
        texts = int(saved.seen.has_text(examples).sum())
        authors = int(saved.seen.has_author(examples).sum())
    if texts or authors:
        account.note_on_model(
            f"overlap with the model's training data flatters the figures: {texts:,} of these "
            f"examples have the same text as one there, and {authors:,} the same author"
        )
    account.note_on_model(*moments_overlap(saved.moments, examples))
    return texts, authors


def _caveats(model: Model, dataset: Dataset, unsure: int) -> list[str]:
    notes = []
    absent = [name for block in model.recipe.all_blocks for name in block.absent(dataset.examples)]
    if absent:
        names = ", ".join(dict.fromkeys(absent))
        notes.append(f"the model can read {names}, which none of these posts has")
    if unsure:
        notes.append(
            f"{unsure:,} would be labelled {UNSURE}; here each counts as its nearest level"
        )
    present = set(dataset.labels)
    missing = [level for level in model.levels if level not in present]
    if missing:
        notes.append(
            f"no example is labelled {' or '.join(missing)}, so macro-F1 and its floors average "
            "over the other levels"
        )
    return notes
