"""A round of self-training on Ray: an actor pool for the pool, tasks for folds, and Ray Train."""

from collections.abc import Callable, Iterator, Sequence

import ray

from featurize.extracts import Extracts
from jobs import final_fit
from jobs.pool import Size, through_actors
from jobs.tasks import map_tasks
from jobs.terminal import progress
from jobs.unlabelled import BlockFiles
from models.pipeline import Lesson, Pipeline
from models.recipe import Recipe
from models.self_training import Fitter
from models.unlabelled import Pool, PoolBlock, Result


class StreamedPool(Pool):
    """Only the driver's node reads the files, and only each block's result comes back to it."""

    blocks: BlockFiles

    def scan(self, work: Callable[[PoolBlock], Result]) -> Iterator[Result]:
        if not (paths := self.blocks.paths):
            return
        cores = int(ray.cluster_resources().get("CPU", 1))
        size = Size("cpu", min(len(paths), cores), 1, paths[0].stat().st_size)
        with progress("Scanning the pool", "blocks", len(paths)) as show:
            for done, found in enumerate(
                through_actors(lambda _: work, self.blocks.__iter__, size), 1
            ):
                show(done)
                yield found


class RayFitter(Fitter):
    def __init__(self, recipe: Recipe, seed: int, workers: int) -> None:
        super().__init__(recipe, seed)
        self.workers = workers

    def folds(self, extracts: Extracts, lessons: Sequence[Lesson]) -> list[Pipeline]:
        return list(map_tasks(Fitter(self.recipe, self.seed).whole, extracts, lessons))

    def whole(self, extracts: Extracts, lesson: Lesson) -> Pipeline:
        return final_fit.fit(self.recipe, extracts, lesson, self.seed, self.workers)
