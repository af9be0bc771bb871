"""Fit through Ray Train or in tasks, and run slow models in a pool."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from harken.corpus.io.scratch import scratch
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.jobs.output.terminal import progress
from harken.jobs.runtime import quick_train as final_fit
from harken.jobs.runtime.batch_file import BatchFile
from harken.jobs.runtime.model_actors import ROWS, WORTH_A_POOL, through_model
from harken.jobs.runtime.tasks import map_tasks
from harken.models.executor import Fitter
from harken.models.model import Model, Prediction
from harken.models.pipeline import Pipeline, TrainingRows


class RayFitter(Fitter):
    def folds(self, extracts: Extracts, lessons: Sequence[TrainingRows]) -> list[Pipeline]:
        if self.recipe.is_slow:
            return super().folds(extracts, lessons)
        return list(map_tasks(Fitter(self.recipe, self.seed).whole, extracts, lessons))

    def whole(self, extracts: Extracts, lesson: TrainingRows) -> Pipeline:
        return final_fit.fit(self.recipe, extracts, lesson, self.seed, self.context)

    def raw(self, pipeline: Pipeline, extracts: Extracts, rows: Rows) -> Matrix:
        return _in_pool(Pipeline.raw, pipeline, extracts, rows)


def predicted(model: Model, extracts: Extracts) -> Prediction:
    rows = np.arange(len(extracts.examples))
    return model.predict(
        extracts, _in_pool(Pipeline.predict_log_proba, model.pipeline, extracts, rows)
    )


def _in_pool(
    method: Callable[[Pipeline, Extracts], Matrix],
    pipeline: Pipeline,
    extracts: Extracts,
    rows: Rows,
) -> Matrix:
    """What the method gives for these rows. Only a slow pipeline with many is worth a pool."""
    known = {view.extraction: extracts[view][rows] for view in pipeline.recipe.views}
    if not pipeline.recipe.is_slow or len(rows) < WORTH_A_POOL:
        return method(pipeline, Extracts.of_rows(known))
    blocks = (
        pickle.dumps((start, {key: x[start : start + ROWS] for key, x in known.items()}))
        for start in range(0, len(rows), ROWS)
    )
    with scratch() as folder, progress("Predicting", "examples", len(rows)) as show:
        found: dict[int, Matrix] = {}
        work, file = partial(_block, method, pipeline), BatchFile.written(folder / "rows", blocks)
        for start, said in through_model(work, file, pipeline):
            found[start] = said
            show(sum(map(len, found.values())))
    return np.concatenate([found[start] for start in sorted(found)])


def _block(
    method: Callable[[Pipeline, Extracts], Matrix],
    pipeline: Pipeline,
    block: tuple[int, dict[str, Matrix]],
) -> tuple[int, Matrix]:
    return block[0], method(pipeline, Extracts.of_rows(block[1]))
