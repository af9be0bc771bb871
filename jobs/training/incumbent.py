"""Set a newly trained model beside the one that a store uses, on rows that neither learned from."""

from dataclasses import dataclass, field

import numpy as np

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.jobs.scoring.store_models import fits, load_chosen
from harken.jobs.training.setup import Setup
from harken.models.metrics.classification import macro_f1, resampled
from harken.models.model import with_moments
from harken.models.saving.card import Comparison

_FEWEST = 10


@dataclass(frozen=True)
class Advice:
    rival: Comparison | None = None
    notes: list[str] = field(default_factory=list)
    """Why the two models cannot be compared."""
    keep_current: bool = False
    """Whether the user is advised to keep the store's model."""


def beside_current(setup: Setup, called: Rows) -> Advice:
    """Compare the store's model with `called`, the new model's calls for the tested examples."""
    from harken.jobs.training.ray_fitter import predicted

    study, recipe = setup.study, setup.recipes[0]
    if (found := setup.labelled.sources.current(recipe.level)) is None:
        return Advice()
    saved = load_chosen(*found)
    model, examples = saved.model, study.examples
    if not set(study.levels) <= set(model.levels):
        return Advice(notes=["the store's model has other levels, so the two cannot be compared"])
    if not fits(saved, setup.affect):
        return Advice(
            notes=["the store's model reads other features, so the two cannot be compared"]
        )
    fresh = ~saved.has_seen(examples[study.folds.tested])
    if len(rows := study.folds.tested[fresh]) < _FEWEST:
        note = (
            "the store's model has learned from nearly all of these posts or their authors, so "
            "the two cannot be compared; keep it until there are labels that it has not seen"
        )
        return Advice(notes=[note], keep_current=True)
    # In the store's model's terms, since the labels may lack one of its levels.
    places = np.array(list(map(model.levels.index, study.levels)))
    y, new = places[study.y[rows]], places[called[fresh]]
    old = predicted(model, Extracts(with_moments(examples[rows], model.moments))).called
    samples = resampled(y, [new, old], study.folds.groups[rows])
    low, high = np.quantile(samples[:, 0] - samples[:, 1], [0.025, 0.975])
    top = y == places[-1]
    recalls = [float((own[top] == places[-1]).mean()) if top.any() else None for own in (old, new)]
    scores = macro_f1(y, old), macro_f1(y, new)
    gain = float(low), float(high)
    rival = Comparison(found[1].model, model.recipe.name, len(rows), *scores, gain, *recalls)
    return Advice(rival, keep_current=not rival.is_beaten)
