"""Join labels to the posts that were read, out of core, and keep what a model learns from."""

from pathlib import Path

import pyarrow as pa

from harken.corpus.decisions import attach_decisions, overruled_notes
from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database, count_of, database
from harken.corpus.io.sql import count_rows, new_table, new_view, parquet_view
from harken.corpus.reading.label_files import joined_by_id
from harken.corpus.replies import Threads, link_replies
from harken.corpus.schema import DIGEST, KEY_SQL, POST
from harken.corpus.units import UNIT, Unit, read_units


def gather(arrived: Path, labels: pa.Table, unit: Unit) -> tuple[pa.Table, list[str]]:
    """Collect the posts of every unit that has a label, in order, with notes on what was left out.

    The column `target` is the label to learn: the post's own or, for authors, its author's.
    """
    with database() as db:
        decisions = attach_decisions(db, labels, "label")
        versions, notes = _latest_versions(db, parquet_view(db, "staged", arrived))
        find_targets = _author_targets if unit == "author" else _post_targets
        targets, label_notes = find_targets(db, versions, decisions)
        notes += label_notes

        extra = _first_known(f"{targets}.extra", f"{versions}.extra")
        posts = new_view(
            db,
            "posts",
            f"""
            SELECT {versions}.* REPLACE ({extra} AS extra), target
            FROM {versions} LEFT JOIN {targets} USING (arrival)
            """,
        )
        wanted = new_table(
            db,
            "wanted",
            f"""
            SELECT DISTINCT {KEY_SQL} FROM {posts}
            WHERE {UNIT[unit]} IN (SELECT {UNIT[unit]} FROM {posts} WHERE target IS NOT NULL)
            """,
        )
        authorless = count_rows(db, f"{posts} WHERE target IS NOT NULL AND {UNIT[unit]} IS NULL")
        if authorless:
            notes.append(f"{authorless:,} labelled posts have no author, and were left out")
        threads = link_replies(db, posts)
        if _drop_unclear_links(db, threads):
            notes.append("some replies were left out, since several posts share their ids")

        columns = [*POST.names, "digest", "extra", "target"]
        batches = list(
            read_units(
                db, unit, columns, posts=posts, wanted=wanted, links=threads.links, in_order=True
            )
        )
        if batches:
            return pa.concat_tables(batches).combine_chunks(), notes
        if unit != "author" and _has_author_labels(db, versions):
            raise UsageError("The labels are by author, but the recipe is not.")
    if labels["label"].null_count == labels.num_rows:
        raise UsageError(
            "No post has a label. Give the posts a label column, or pass --labels FILE."
        )
    raise UsageError(
        "No label matches a post. Check that its id, author and source are those of INPUT."
    )


def refuse_other_level(labels: pa.Table, unit: Unit) -> None:
    """Refuse labels of posts for a recipe of authors, and the other way round."""
    labels = labels.filter(labels["label"].is_valid())
    if unit == "author" and labels["author"].null_count:
        raise UsageError("The recipe is for authors, so --labels needs a column named author.")
    if unit != "author" and labels["id"].null_count:
        raise UsageError(f"--labels has labels by author, but the recipe is for {unit}s.")


def _latest_versions(db: Database, staged: str) -> tuple[str, list[str]]:
    """Make a view that has each post once, and return it with notes on the labels that went.

    An id, an author and a time make a post. Without a time, two texts under one id may be the
    first rows of two files, and so both stay.
    """
    texts = new_table(
        db,
        "texts",
        f"""
        SELECT {KEY_SQL}, digest, max(arrival) AS arrival, max(created_at) AS created_at,
            max(edited_at) AS edited_at, max(author) AS author,
            arg_max(label, arrival) AS last_label, count(DISTINCT label) > 1 AS disputed
        FROM (SELECT *, {DIGEST} AS digest FROM {staged})
        GROUP BY {KEY_SQL}, digest
        """,
    )
    latest = new_table(
        db,
        "latest",
        f"""
        SELECT arrival, last_label, author AS known_author FROM (
            SELECT *,
                coalesce(author, max(author) OVER (PARTITION BY {KEY_SQL}, created_at)) AS writer
            FROM {texts}
        )
        QUALIFY row_number() OVER (
            PARTITION BY {KEY_SQL}, writer, coalesce(created_at::VARCHAR, digest)
            ORDER BY edited_at DESC NULLS LAST, arrival DESC
        ) = 1
        """,
    )
    versions = new_view(
        db,
        "versions",
        f"""
        SELECT {staged}.* REPLACE (last_label AS label, coalesce(author, known_author) AS author),
            {DIGEST} AS digest
        FROM {staged} JOIN {latest} USING (arrival)
        """,
    )
    labelled = f"{texts} WHERE last_label IS NOT NULL"
    repeated = count_rows(db, f"{staged} WHERE label IS NOT NULL") - count_rows(db, labelled)
    disputed = count_rows(db, f"{texts} WHERE disputed")
    outdated = count_rows(db, f"(FROM {labelled}) ANTI JOIN {latest} USING (arrival)")
    counts = {
        "labelled rows repeat another, and count once": repeated,
        "posts were given different labels, of which the last counts": disputed,
        "labels are for a text that was edited since, and were left out": outdated,
    }
    return versions, [f"{count:,} {what}" for what, count in counts.items() if count]


def _drop_unclear_links(db: Database, threads: Threads) -> int:
    """Drop and count the links of posts that share an id, since any of them may be meant."""
    query = f"SELECT {KEY_SQL} FROM {threads.posts} GROUP BY ALL HAVING count(*) > 1"
    shared = new_table(db, "shared", query)
    deletion = f"""
        DELETE FROM {threads.links} WHERE ({KEY_SQL}) IN (SELECT ({KEY_SQL}) FROM {shared})
            OR (source, reply_kind, reply_id) IN (SELECT ({KEY_SQL}) FROM {shared})
    """
    return count_of(db, deletion)


def _post_targets(db: Database, versions: str, decisions: str) -> tuple[str, list[str]]:
    """Make a table of each post's label, and return it with notes."""
    matches = new_table(
        db,
        "matches",
        f"""
        SELECT arrival, place, {decisions}.label, {decisions}.extra
        FROM {joined_by_id(versions, decisions)}
        """,
    )
    shared = count_rows(db, f"(SELECT place FROM {matches} GROUP BY place HAVING count(*) > 1)")
    if shared:
        raise UsageError(
            f"{shared:,} labels have an id that several posts share. Give the labels a source or "
            "kind column, or give each post an id of its own."
        )
    targets = _newest_labels(db, versions, matches, fallback=f"{versions}.label")
    return targets, _match_notes(db, decisions, matches, "post")


def _author_targets(db: Database, versions: str, decisions: str) -> tuple[str, list[str]]:
    """Make a table that gives each post its author's label, and return it with notes."""
    matches = new_table(
        db,
        "matches",
        f"""
        SELECT arrival, place, decision.label, decision.extra
        FROM {versions} AS post JOIN {decisions} AS decision ON post.author = decision.author
        WHERE post.source = coalesce(decision.source, post.source)
        """,
    )
    if _has_author_labels(db, versions):
        fallback = "metadata.author_label"
    elif count_rows(db, f"{decisions} WHERE label IS NOT NULL"):
        fallback = "NULL"
    else:
        fallback = f"{versions}.label"
    by_post = _newest_labels(db, versions, matches, fallback=fallback)
    by_author = new_table(
        db,
        "by_author",
        f"""
        SELECT source, author, list(DISTINCT target) AS targets
        FROM {versions} JOIN {by_post} USING (arrival) WHERE author IS NOT NULL GROUP BY ALL
        """,
    )
    mixed = count_rows(db, f"{by_author} WHERE len(targets) > 1")
    if mixed:
        raise UsageError(
            f"The recipe is for authors, but {mixed:,} authors have posts with different labels. "
            "Pass --labels FILE, with the columns author and label."
        )
    targets = new_table(
        db,
        "targets",
        f"""
        SELECT arrival, coalesce({by_author}.targets[1], target) AS target, {by_post}.extra
        FROM {versions} LEFT JOIN {by_post} USING (arrival)
            LEFT JOIN {by_author} USING (source, author)
        """,
    )
    return targets, _match_notes(db, decisions, matches, "author")


def _newest_labels(db: Database, versions: str, matches: str, *, fallback: str) -> str:
    """Make a table of each post's `target`, which is the newest of its `matches`.

    If a post has none, or the newest is an undo, the SQL expression `fallback` stands.
    """
    query = f"""
        SELECT arrival, coalesce(newest.label, {fallback}) AS target, newest.extra
        FROM {versions} LEFT JOIN (
            -- A correction that lacks a fold's column keeps the fold of the label before it.
            SELECT arrival, arg_max_null(label, place) AS label, list_reduce(
                list(extra ORDER BY place), lambda old, new: {_first_known("new", "old")}
            ) AS extra
            FROM {matches} GROUP BY arrival
        ) AS newest USING (arrival)
        WHERE target IS NOT NULL
    """
    return new_table(db, "targets", query)


def _match_notes(db: Database, decisions: str, matches: str, noun: str) -> list[str]:
    """Say how many labels match nothing, and how many gave way to others."""
    unmatched = f"{decisions} ANTI JOIN {matches} USING (place) WHERE label IS NOT NULL"
    unused = count_rows(db, unmatched)
    notes = [f"{unused:,} labels match no {noun} as it was read"] if unused else []
    matched = f"""
        SELECT arrival AS subject, {decisions}.* FROM {matches} JOIN {decisions} USING (place)
    """
    return notes + overruled_notes(db, matched)


def _has_author_labels(db: Database, versions: str) -> bool:
    return count_rows(db, f"{versions} WHERE metadata.author_label IS NOT NULL") > 0


def _first_known(first: str, second: str) -> str:
    """Merge two lists of extra values in SQL. The second fills the gaps of the first."""
    return f"list_transform(list_zip({first}, {second}), lambda pair: coalesce(pair[1], pair[2]))"
