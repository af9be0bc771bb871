"""Make unlabelled posts ready for self-training: thinned, encoded and extracted once, on disk."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from harken.corpus.io import BATCH_ROWS
from harken.corpus.io.spool import read_spool
from harken.corpus.store.store import Store
from harken.corpus.training_sets.eligible import write_eligible
from harken.featurize.blocks.extracts import View
from harken.featurize.examples import Examples
from harken.jobs.output.terminal import counting
from harken.jobs.runtime.batch_file import BatchFile
from harken.jobs.runtime.session import Session
from harken.jobs.training.feature_cache import cache_for
from harken.jobs.training.labelled import Dataset
from harken.jobs.training.unlabelled_input import UnlabelledInput, eligibility_note
from harken.models.executor import Executor
from harken.models.recipes.schema import Recipe, all_views
from harken.models.self_training.candidates import CandidateBatch, Candidates

SAMPLE = 20_000
"""How many unlabelled posts `tune` and `compare` take. They are held in memory."""


@dataclass(frozen=True)
class Eligible:
    """A Parquet file of the unlabelled posts that a model may learn from."""

    path: Path
    posts: int
    left_out: dict[str, int]
    fingerprint: str
    stores: list[Store]

    @property
    def note(self) -> str:
        """How many posts there are, and why others were left out."""
        return eligibility_note(self.posts, self.left_out)


def find_eligible(
    given: UnlabelledInput,
    dataset: Dataset,
    recipes: Sequence[Recipe],
    session: Session,
    most: int | None = None,
) -> Eligible:
    """Leave out the posts that would leak labels, and keep at `most` so many of the rest."""
    path = session.scratch() / "eligible.parquet"
    with_replies = any("replies" in recipe.reads for recipe in recipes)
    labelled = dataset.examples.posts
    posts, left_out, fingerprint = write_eligible(
        given.posts, labelled, given.excluded, path, given.stores, with_replies, most
    )
    return Eligible(path, posts, left_out, fingerprint, given.stores)


def extract_candidates(
    eligible: Eligible,
    dataset: Dataset,
    recipes: Sequence[Recipe],
    session: Session,
    executor: Executor,
    spare_cache: str | None = None,
) -> Candidates:
    """Encode the posts and extract the recipes' blocks, into a file that each round reads.

    Without `--store`, new features go to `spare_cache`, where a later run finds them.
    """
    if not eligible.posts:
        return Candidates([])
    if any("encoder" in recipe.reads for recipe in recipes):
        cache = cache_for(dataset, session, stores=eligible.stores, spare=spare_cache)
        dataset.account.encoded += cache.fill(eligible.path, session)
        tables = cache.joined(eligible.path)
    else:
        tables = read_spool(eligible.path, BATCH_ROWS)

    results = executor.map(_extract, all_views(recipes), tables)
    pickles = counting("Extracting unlabelled posts", results, eligible.posts)
    return Candidates(BatchFile.write(session.scratch() / "batches", pickles))


def in_memory(candidates: Candidates) -> Candidates:
    """Read a sample's batches into a list, which can be handed to a worker on another node."""
    return Candidates(list(candidates.batches))


def _extract(views: Sequence[View], posts: pa.Table) -> tuple[int, bytes]:
    examples = Examples.of(posts, "post")
    extracted = {view.extraction: view.extract(examples) for view in views}
    batch = CandidateBatch(posts["number"].to_numpy(), extracted)
    return len(examples), pickle.dumps(batch, protocol=5)
