"""Where a recipe's fits and predictions run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from featurize.examples import Rows
from featurize.extracts import Extracts
from featurize.part import Matrix
from models.context import Context
from models.pipeline import Lesson, Pipeline
from models.recipe import Recipe


@dataclass(frozen=True)
class Fitter:
    """This one does everything in this process."""

    recipe: Recipe
    seed: int
    context: Context = field(default_factory=Context)

    def folds(self, extracts: Extracts, lessons: Sequence[Lesson]) -> list[Pipeline]:
        return [self.whole(extracts, lesson) for lesson in lessons]

    def whole(self, extracts: Extracts, lesson: Lesson) -> Pipeline:
        return Pipeline(self.recipe).fit(extracts, lesson, self.seed, self.context)

    def raw(self, pipeline: Pipeline, extracts: Extracts, rows: Rows) -> Matrix:
        return pipeline.raw(extracts, rows)
