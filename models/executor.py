"""Where a job's fits and predictions run. This executor does everything in one process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from threadpoolctl import threadpool_limits

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.recipes.schema import Recipe

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit

Progress = Callable[[str, str, int], AbstractContextManager[Callable[[int], None]]]
"""Takes a title, a unit and a total, and gives a function to call with the number done."""
SLOW_BATCH_ROWS = 128
"""How many examples a model with a transformer takes at a time."""
# Fewer than these are done in one process before Ray's workers could start.
POSTS_WORTH_RAY = 10_000
SLOW_POSTS_WORTH_RAY = 64

_Shared = TypeVar("_Shared")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def is_worth_ray(recipe: Recipe, posts: int) -> bool:
    """Say whether Ray would be quicker than one process for this recipe on so many posts."""
    return posts >= (SLOW_POSTS_WORTH_RAY if recipe.is_slow else POSTS_WORTH_RAY)


def _no_progress(
    title: str, unit: str, total: int
) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda done: None)


@dataclass(frozen=True, kw_only=True)
class Executor:
    """Runs work in this process. `harken.jobs` has the subclass that spreads it over Ray."""

    context: Context = field(default_factory=Context)
    progress: Progress = _no_progress

    def map(
        self, function: Callable[[_Shared, _Item], _Result], shared: _Shared, items: Iterable[_Item]
    ) -> Iterator[_Result]:
        """Call the function on each item, and give the results in order."""
        return (function(shared, item) for item in items)

    def map_folds(
        self,
        function: Callable[[_Shared, Recipe, _Item, "Executor"], _Result],
        shared: _Shared,
        folds: Sequence[tuple[Recipe, _Item]],
    ) -> Iterator[_Result]:
        """Map a function that fits a recipe. It gets the executor on which to do that."""
        return (function(shared, recipe, item, self) for recipe, item in folds)

    def fit(self, recipe: Recipe, extracts: Extracts, rows: TrainingRows, seed: int) -> Pipeline:
        """Fit the recipe on these rows."""
        # The number of threads would change a model's last digits from one machine to the next.
        with threadpool_limits(1, user_api="blas"):
            return Pipeline(recipe).fit(extracts, rows, seed, self.context)

    def with_every_worker(self) -> "Executor":
        """Give an executor that trains a network on as many workers as it can keep busy."""
        return self

    def train(self, fit: "Fit", name: str) -> object:
        """Train a network, and leave its best weights in it. Only the same fit has this name."""
        fit.run(self.context)
        return None

    def predict(
        self,
        method: Callable[[Pipeline, Extracts], Matrix],
        pipeline: Pipeline,
        extracts: Extracts,
        rows: Rows,
    ) -> Matrix:
        """Call one of the pipeline's methods of prediction on these rows."""
        extracted = {view.extraction: extracts[view][rows] for view in pipeline.recipe.views}
        return method(pipeline, Extracts.of_rows(extracted))

    def scan(
        self, work: Callable[[_Item], _Result], batches: Iterable[_Item], pipeline: Pipeline
    ) -> Iterator[_Result]:
        """Call `work`, which runs this pipeline or some like it, on each batch in no set order."""
        return (work(batch) for batch in batches)
