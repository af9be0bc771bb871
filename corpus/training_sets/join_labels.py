"""Join labels to the posts that were read, out of core, and keep what a model learns from."""

from pathlib import Path

import pyarrow as pa

from harken.corpus.decisions import attach_decisions, overruled_notes
from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database, count_of, database
from harken.corpus.reading.label_files import joined_by_id
from harken.corpus.replies import link_replies
from harken.corpus.schema import DIGEST, KEY_SQL, POST
from harken.corpus.units import UNIT, Unit, read_units

_AUTHOR_LABELS = "versions WHERE metadata.author_label IS NOT NULL"


class LabelsAreByAuthorError(UsageError):
    """They can be read at the level of authors."""


def gather(arrived: Path, labels: pa.Table, level: Unit) -> tuple[pa.Table, list[str]]:
    """The posts of every unit that has a label, in order, and notes on what was left out.

    `target` is the label to learn: the post's own or, at the level of authors, its author's.
    """
    with database() as db:
        db.read_parquet(str(arrived)).create_view("staged")
        attach_decisions(db, labels, "label", "given")
        notes = _latest_versions(db)
        notes += _by_author(db) if level == "author" else _by_post(db)
        db.execute(f"""
            CREATE TEMP VIEW current AS
            SELECT versions.* REPLACE ({_first_known("targets.extra", "versions.extra")} AS extra),
                target
            FROM versions LEFT JOIN targets USING (arrival);
            CREATE TABLE wanted AS
            SELECT DISTINCT {KEY_SQL} FROM current
            WHERE {UNIT[level]} IN (SELECT {UNIT[level]} FROM current WHERE target IS NOT NULL);
        """)
        if alone := _count(db, f"current WHERE target IS NOT NULL AND {UNIT[level]} IS NULL"):
            notes.append(f"{alone:,} labelled posts have no author, and were left out")
        notes += _link_replies(db)
        columns = [*POST.names, "digest", "extra", "target"]
        tables = list(read_units(db, level, columns, with_replies=True, in_order=True))
        if not tables and level != "author" and _count(db, _AUTHOR_LABELS):
            raise LabelsAreByAuthorError("The labels are by author, but the recipe is not.")
    if not tables:
        raise UsageError(
            "No post has a label. Give the posts a label column, or pass --labels FILE."
            if labels["label"].null_count == labels.num_rows
            else "No label matches a post. Check that its id, author and source are those of INPUT."
        )
    return pa.concat_tables(tables).combine_chunks(), notes


def refuse_other_level(labels: pa.Table, level: Unit) -> None:
    labels = labels.filter(labels["label"].is_valid())
    if level == "author" and labels["author"].null_count:
        raise UsageError("The recipe is for authors, so --labels needs a column named author.")
    if level != "author" and labels["id"].null_count:
        raise LabelsAreByAuthorError(
            f"--labels has labels by author, but the recipe is for {level}s."
        )


def _latest_versions(db: Database) -> list[str]:
    """Make the view `versions`, with each post once.

    An id, an author and a time make a post. Without a time, two texts under one id may be the
    first rows of two files, and so both stay.
    """
    db.execute(f"""
        CREATE TABLE texts AS
        SELECT {KEY_SQL}, digest, max(arrival) AS arrival, max(created_at) AS created_at,
            max(edited_at) AS edited_at, max(author) AS author,
            arg_max(label, arrival) AS last_label, count(DISTINCT label) > 1 AS disputed
        FROM (SELECT *, {DIGEST} AS digest FROM staged)
        GROUP BY {KEY_SQL}, digest;

        CREATE TABLE kept AS
        SELECT arrival, last_label, author AS known_author FROM (
            SELECT *,
                coalesce(author, max(author) OVER (PARTITION BY {KEY_SQL}, created_at)) AS writer
            FROM texts
        )
        QUALIFY row_number() OVER (
            PARTITION BY {KEY_SQL}, writer, coalesce(created_at::VARCHAR, digest)
            ORDER BY edited_at DESC NULLS LAST, arrival DESC
        ) = 1;

        CREATE TEMP VIEW versions AS
        SELECT staged.* REPLACE (last_label AS label, coalesce(author, known_author) AS author),
            {DIGEST} AS digest
        FROM staged JOIN kept USING (arrival);
    """)
    labelled = "texts WHERE last_label IS NOT NULL"
    counts = {
        "labelled rows repeat another, and count once": _count(db, "staged WHERE label IS NOT NULL")
        - _count(db, labelled),
        "posts were given different labels, of which the last counts": _count(
            db, "texts WHERE disputed"
        ),
        "labels are for a text that was edited since, and were left out": _count(
            db, f"(FROM {labelled}) ANTI JOIN kept USING (arrival)"
        ),
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count]


def _link_replies(db: Database) -> list[str]:
    """Of posts that share an id, it is not known which a reply answers."""
    link_replies(db)
    db.execute(
        f"CREATE TABLE shared AS SELECT {KEY_SQL} FROM places GROUP BY ALL HAVING count(*) > 1"
    )
    deletion = f"""
        DELETE FROM links WHERE ({KEY_SQL}) IN (SELECT ({KEY_SQL}) FROM shared)
            OR (source, reply_kind, reply_id) IN (SELECT ({KEY_SQL}) FROM shared)
    """
    dropped = count_of(db, deletion)
    return ["some replies were left out, since several posts share their ids"] if dropped else []


def _by_post(db: Database) -> list[str]:
    db.execute(f"""
        CREATE TABLE matches AS
        SELECT arrival, place, given.label, given.extra
        FROM {joined_by_id("versions", "given")}
    """)
    if shared := _count(db, "(SELECT place FROM matches GROUP BY place HAVING count(*) > 1)"):
        raise UsageError(
            f"{shared:,} labels have an id that several posts share. Give the labels a source or "
            "kind column, or give each post an id of its own."
        )
    return _targets(db, "versions.label", "post")


def _by_author(db: Database) -> list[str]:
    db.execute("""
        CREATE TABLE matches AS
        SELECT arrival, place, given.label, given.extra
        FROM versions JOIN given ON versions.author = given.author
        WHERE versions.source = coalesce(given.source, versions.source)
    """)
    own = "versions.label" if not _count(db, "given WHERE label IS NOT NULL") else "NULL"
    if _count(db, _AUTHOR_LABELS):
        own = "metadata.author_label"
    notes = _targets(db, own, "author")
    db.execute("""
        CREATE TABLE verdicts AS
        SELECT source, author, list(DISTINCT target) AS targets
        FROM versions JOIN targets USING (arrival) WHERE author IS NOT NULL GROUP BY ALL;
        CREATE OR REPLACE TABLE targets AS
        SELECT arrival, coalesce(verdicts.targets[1], target) AS target, targets.extra
        FROM versions LEFT JOIN targets USING (arrival) LEFT JOIN verdicts USING (source, author);
    """)
    if mixed := _count(db, "verdicts WHERE len(targets) > 1"):
        raise UsageError(
            f"The recipe is for authors, but {mixed:,} authors have posts with different labels. "
            "Pass --labels FILE, with the columns author and label."
        )
    return notes


def _targets(db: Database, own: str, noun: str) -> list[str]:
    """Make the table `targets`, in which the newest of the `matches` wins over a post's own.

    If the newest is an undo, the post's own label stands.
    """
    db.execute(f"""
        CREATE TABLE targets AS
        SELECT arrival, coalesce(last.label, {own}) AS target, last.extra
        FROM versions LEFT JOIN (
            -- A correction that lacks a fold's column keeps the fold of the label before it.
            SELECT arrival, arg_max_null(label, place) AS label, list_reduce(
                list(extra ORDER BY place), lambda old, new: {_first_known("new", "old")}
            ) AS extra
            FROM matches GROUP BY arrival
        ) AS last USING (arrival)
        WHERE target IS NOT NULL
    """)
    unused = _count(db, "given ANTI JOIN matches USING (place) WHERE label IS NOT NULL")
    notes = [f"{unused:,} labels match no {noun} as it was read"] if unused else []
    matched = "SELECT arrival AS subject, given.* FROM matches JOIN given USING (place)"
    return notes + overruled_notes(db, matched)


def _first_known(first: str, second: str) -> str:
    """In SQL, two lists of extra values as one."""
    return f"list_transform(list_zip({first}, {second}), lambda pair: coalesce(pair[1], pair[2]))"


def _count(db: Database, rows: str) -> int:
    return count_of(db, f"SELECT count(*) FROM {rows}")
