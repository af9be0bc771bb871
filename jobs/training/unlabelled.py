"""Make a pool ready for self-training: read, thinned, encoded and extracted once, on disk."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pyarrow as pa

from harken.corpus.errors import UsageError
from harken.corpus.io.spool import read_spool
from harken.corpus.training_sets.eligible import write_eligible
from harken.featurize.blocks.extracts import View
from harken.featurize.examples import Examples
from harken.jobs.output.terminal import counting
from harken.jobs.runtime.batch_file import BatchFile
from harken.jobs.training.feature_cache import Cache
from harken.jobs.training.setup import Setup
from harken.jobs.training.unlabelled_input import PoolInput, pool_note
from harken.models.recipes.schema import all_views
from harken.models.self_training.candidates import CandidateBatch, Candidates

SAMPLE = 20_000
"""How many posts of a pool `tune` and `compare` take. Each of their tasks holds them all."""
_ROWS = 2048


@dataclass(frozen=True)
class Unlabelled:
    eligible: Path
    posts: int
    left_out: dict[str, int]
    fingerprint: str
    given: PoolInput

    @classmethod
    def read(cls, setup: Setup, stack: ExitStack, most: int | None = None) -> Self | None:
        """None without a pool. This needs neither Ray nor the encoder."""
        if setup.pool is None:
            return None
        if most is None and len(setup.study.folds) > 20:
            raise UsageError("Each fold self-trains a model of its own, so --folds is at most 20.")
        given = PoolInput.beside(setup.labelled.sources, setup.pool, stack)
        eligible = given.arrival.posts.path.with_name("eligible.parquet")
        with_replies = any("replies" in recipe.reads for recipe in setup.recipes)
        pool, labelled = given.arrival.posts.path, setup.study.examples.posts
        found = write_eligible(
            pool, labelled, given.excluded, eligible, given.stores, with_replies, most
        )
        return cls(eligible, *found, given)

    def extracted(self, setup: Setup, spare: str, ray: ExitStack) -> tuple[Setup, BatchFile]:
        """`setup` must be extracted. Texts that no other store keeps go to a store at `spare`."""
        from harken.jobs.runtime.tasks import map_tasks

        note = pool_note(self.posts, self.left_out)
        account, sources = self.given.added_to(setup.labelled.account, note), setup.labelled.sources
        tables: Iterator[pa.Table] = read_spool(self.eligible, _ROWS) if self.posts else iter(())
        if self.posts and setup.affect and any("encoder" in r.reads for r in setup.recipes):
            cache = Cache(setup.affect, self.given.stores, sources.options.store, spare)
            account = replace(account, encoded=account.encoded + cache.fill(self.eligible, ray))
            tables = cache.joined(self.eligible)
        results = map_tasks(_extract, all_views(setup.recipes), tables)
        pickles = counting("Extracting the pool", results, self.posts)
        blocks = BatchFile.written(self.eligible.with_name("blocks"), pickles)
        return replace(setup, labelled=replace(setup.labelled, account=account)), blocks

    def sampled_into(self, setup: Setup, ray: ExitStack) -> Setup:
        """With a study whose every fold self-trains."""
        setup, files = self.extracted(setup, str(self.eligible.with_name("spare")), ray)
        return replace(setup, study=replace(setup.study, pool=Candidates(list(files))))


def _extract(views: Sequence[View], posts: pa.Table) -> tuple[int, bytes]:
    examples = Examples.of(posts, "post")
    known = {view.extraction: view.extract(examples) for view in views}
    return len(examples), pickle.dumps(
        CandidateBatch(posts["number"].to_numpy(), known), protocol=5
    )
