"""The pool of self-training, scanned by actors."""

from collections.abc import Callable, Iterator

from jobs.attempts import heedless
from jobs.block_file import BlockFile
from jobs.capacity import Capacity
from jobs.pool import through_actors
from jobs.pool_size import Size
from jobs.slow_models import through_model
from jobs.terminal import progress
from models.pipeline import Pipeline
from models.unlabelled import Pool, PoolBlock, Result


class StreamedPool(Pool):
    """Only the driver's node reads the file, and only each block's result comes back to it."""

    blocks: BlockFile

    def scan(self, work: Callable[[PoolBlock], Result], pipeline: Pipeline) -> Iterator[Result]:
        if not (count := self.blocks.count):
            return
        if pipeline.recipe.transformers:
            results = through_model(work, self.blocks, pipeline)
        else:
            actors = min(count, Capacity.now().cpus)
            size = Size(0, actors, actors, 1, self.blocks.size // count)
            results = through_actors(lambda _: heedless(work), self.blocks.parts(), size)
        with progress("Scanning the pool", "blocks", count) as show:
            for done, found in enumerate(results, 1):
                show(done)
                yield found
