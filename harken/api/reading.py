"""`harken.read`: read any input as a DataFrame of posts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harken.api.calls import SHOWN_REJECTS, api_call

if TYPE_CHECKING:
    from collections.abc import Iterable
    from datetime import date

    import pandas as pd
    import pyarrow as pa

    from harken.api.types import Columns, DateOrder, Inputs
    from harken.corpus.batch import Reject


def read(
    inputs: Inputs,
    *,
    columns: Columns | None = None,
    source: str | None = None,
    site: str | None = None,
    encoding: str | None = None,
    date_order: DateOrder | None = None,
    private: bool = False,
    community: str | Iterable[str] | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    sample: float = 1.0,
) -> pd.DataFrame:
    """Read files, folders, globs, URLs, stores or DataFrames as one DataFrame of posts.

    The result has a column for each field of a post, and `predict`, `train` and `score` take it
    as it is. Rows that cannot be read are left out with a warning. `attrs["skipped"]` counts the
    rows that are no posts, by reason, and `attrs["rejected"]` counts those that cannot be read.

    `columns` names the column of a field, as in `{"text": "Body"}`. `source` keeps apart sites
    whose ids could collide, and `site` is the address from which links are made. `private` reads
    private messages too. `community`, `since`, `until` and `sample` keep only some of the posts.
    """
    with api_call() as call:
        from harken.api.arguments import as_inputs, as_read_options
        from harken.corpus.batch import Tally
        from harken.corpus.errors import UsageError
        from harken.corpus.reading.inputs import expand
        from harken.corpus.reading.reader import Reader
        from harken.corpus.schema import POST, in_memory
        from harken.corpus.store.damage import naming_damage

        locations = as_inputs("inputs", inputs)
        call.keep_verbatim(locations)
        if not locations:
            raise UsageError("`inputs` is empty. Give it a path or a DataFrame.")
        options = {
            "columns": columns,
            "source": source,
            "site": site,
            "encoding": encoding,
            "date_order": date_order,
            "private": private,
            "community": community,
            "since": since,
            "until": until,
            "sample": sample,
        }
        reader = Reader(as_read_options(options))
        files = expand(locations)

        tables = [POST.empty_table()]
        tally = Tally()
        rejects: list[Reject] = []
        with naming_damage(*(file.store.name for file in files if file.store)):
            for batch in reader.read(files):
                tables.append(batch.posts.select(POST.names))
                tally.add(batch)
                rejects = [*rejects, *batch.rejected][:SHOWN_REJECTS]
        call.note_rejects(tally.rejected, rejects)
        call.notes += reader.remarks()

        posts = _to_frame(in_memory(tables))
        posts.attrs["skipped"] = {call.reworded(why): count for why, count in tally.skips.items()}
        posts.attrs["rejected"] = tally.rejected
        return posts


def _to_frame(posts: pa.Table) -> pd.DataFrame:
    """Give each field of the metadata a column. Counts and flags keep their types despite gaps."""
    import pandas as pd
    import pyarrow as pa

    posts = posts.flatten()
    posts = posts.rename_columns([name.removeprefix("metadata.") for name in posts.column_names])
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return posts.to_pandas(types_mapper=nullable.get)
