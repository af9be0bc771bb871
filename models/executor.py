"""Where a recipe's fits and predictions run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.recipes.schema import Recipe


@dataclass(frozen=True)
class Fitter:
    """This one does everything in this process."""

    recipe: Recipe
    seed: int
    context: Context = field(default_factory=Context)

    def folds(self, extracts: Extracts, lessons: Sequence[TrainingRows]) -> list[Pipeline]:
        return [self.whole(extracts, lesson) for lesson in lessons]

    def whole(self, extracts: Extracts, lesson: TrainingRows) -> Pipeline:
        return Pipeline(self.recipe).fit(extracts, lesson, self.seed, self.context)

    def raw(self, pipeline: Pipeline, extracts: Extracts, rows: Rows) -> Matrix:
        return pipeline.raw(extracts, rows)
