"""The pool of self-training, scanned by actors."""

from collections.abc import Callable, Iterator

from harken.jobs.output.terminal import progress
from harken.jobs.runtime.actors import through_actors
from harken.jobs.runtime.attempts import ignoring_attempt
from harken.jobs.runtime.batch_file import BatchFile
from harken.jobs.runtime.capacity import Capacity
from harken.jobs.runtime.model_actors import through_model
from harken.jobs.runtime.pool_size import PoolSize
from harken.models.pipeline import Pipeline
from harken.models.self_training.candidates import CandidateBatch, Candidates, Result


class StreamedPool(Candidates):
    """Only the driver's node reads the file, and only each block's result comes back to it."""

    blocks: BatchFile

    def scan(
        self, work: Callable[[CandidateBatch], Result], pipeline: Pipeline
    ) -> Iterator[Result]:
        if not (count := self.blocks.count):
            return
        if pipeline.recipe.is_slow:
            results = through_model(work, self.blocks, pipeline)
        else:
            actors = min(count, Capacity.now().cpus)
            size = PoolSize(0, actors, actors, 1, self.blocks.size // count)
            results = through_actors(lambda _: ignoring_attempt(work), self.blocks.parts(), size)
        with progress("Scanning the pool", "blocks", count) as show:
            for done, found in enumerate(results, 1):
                show(done)
                yield found
