"""`harken.score` and `harken.export`: put posts into a store, and take their scores out."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal, Unpack

from harken.api.calls import api_call
from harken.api.model import Model, model_folder

if TYPE_CHECKING:
    from collections.abc import Iterable

    import pandas as pd

    from harken.api.types import Inputs, Location, ReadingOptions
    from harken.corpus.batch import Reject


@dataclass(frozen=True)
class ScoreSummary:
    """What one call of `harken.score` did. Each row read is counted in one of the next four."""

    store: str
    read: int
    scored: int
    unchanged: int
    skipped: int
    rejected: int
    updated: int
    """Unchanged posts that have new details, such as votes."""
    predicted: int
    """Posts and authors to which a model gave a label."""
    skips: dict[str, int]
    """The skipped rows, counted by reason."""
    rejects: list[Reject] = field(repr=False)
    """The `file`, `line` and `reason` of the first thousand rejected rows."""
    notes: list[str] = field(repr=False)


def score(
    inputs: Inputs = (),
    *,
    store: Location,
    model: Model | Location | Iterable[Model | Location] | None = None,
    affect: Location | None = None,
    commit_seconds: float = 60,
    max_rejected: int | None = None,
    reread: bool = False,
    actors: int | None = None,
    gpus_per_actor: float | None = None,
    **reading: Unpack[ReadingOptions],
) -> ScoreSummary:
    """Score the new and edited posts of files or DataFrames into a store, and label them.

    The job runs on the caller's Ray if that is initialised, and otherwise in a process of its own.
    An interrupted job keeps its work, and the next call goes on from there.

    `model` is the store's model from now on: a `Model`, a folder, "starter" or "none", or a list
    with one for each unit. With no `inputs`, it labels the posts that the store already has.
    More rejected rows than `max_rejected` give a warning. The other keywords are the options of
    the `harken score` command, and those of `harken.read`.
    """
    with api_call(store, model, affect, writes=True) as call, ExitStack() as folders:
        from harken.api import arguments
        from harken.api.child import run_job
        from harken.jobs import score as verb

        locations = arguments.as_inputs("inputs", inputs)
        call.keep_verbatim(locations)
        arguments.check_number("commit_seconds", commit_seconds, least=0, whole=False)
        arguments.check_number("max_rejected", max_rejected, least=0)
        job = partial(
            verb.score,
            locations,
            arguments.as_path("store", store),
            reading=arguments.as_read_options(reading),
            affect=arguments.optional_path("affect", affect),
            models=[model_folder(given, folders) for given in arguments.as_list(model)],
            commit_seconds=commit_seconds,
            max_rejected=max_rejected,
            reread=reread,
            placement=arguments.as_placement(actors, gpus_per_actor),
        )
        result = run_job(job)

        if result.rejected > (max_rejected or 0):
            call.note_rejects(result.rejected, result.rejects)
        call.notes += result.notes
        return ScoreSummary(
            store=result.store,
            read=result.read,
            scored=result.scored,
            unchanged=result.unchanged,
            skipped=result.skipped,
            rejected=result.rejected,
            updated=result.updated,
            predicted=result.predicted,
            skips={call.reworded(why): count for why, count in result.skips.items()},
            rejects=[call.reworded_reject(reject) for reject in result.rejects],
            notes=[call.reworded(note) for note in result.notes],
        )


def export(
    store: Location, *, unit: Literal["post", "author"] = "post", with_text: bool = False
) -> pd.DataFrame:
    """Read a store's scores and labels as a DataFrame, with a row for each post or author.

    It has the columns of the `harken export` command, and its rows are in no set order. Authors'
    names are pseudonyms, and titles and texts are left out unless `with_text` is true.
    """
    with api_call(store) as call:
        from harken.api.arguments import as_path, check_choice
        from harken.jobs.export import exported_batches

        check_choice("unit", unit, ["post", "author"])
        with exported_batches(as_path("store", store), unit=unit, with_text=with_text) as batches:
            rows = batches.read_all()
        unlabelled = rows["label"].null_count if "label" in rows.column_names else 0
        if unlabelled:
            call.notes.append(
                f"No label for {unlabelled:,} of the {unit}s. Run harken.score() on the store, "
                "unless they are in none of the model's timelines."
            )
        return rows.to_pandas()
