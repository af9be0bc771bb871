"""Which posts another person has replied to, as the posts now read."""

from harken.corpus.io.database import Database
from harken.corpus.replies import link_replies
from harken.corpus.schema import KEY_SQL
from harken.corpus.store.store import Store

_BOTS = "automoderator|.+-modteam|system|discobot"


def find_answers(db: Database, store: Store) -> None:
    """Make the table `answers`, of the posts that another person has replied to.

    A post is `answered` only if one of those replies surely came after its last edit.
    """
    link_replies(db)
    _find_edits(db)
    db.register("runs", store.dataset("runs"))
    db.execute(f"""
        CREATE TABLE answers AS
        WITH replies AS (
            SELECT source, kind AS reply_kind, id AS reply_id,
                arg_max(author, revision) AS reply_author,
                min(created_at) AS written_at, min(scored_at) AS arrived_at
            FROM stored GROUP BY ALL
        ),
        edits_with_runs AS (
            SELECT edits.*, runs.finished_at AS run_finished_at
            FROM edits ASOF LEFT JOIN runs ON edits.seen_at <= runs.finished_at
        )
        SELECT {KEY_SQL},
            bool_or(
                edited_by IS NULL
                -- A reply with no time must have arrived in a later run than the edit.
                OR coalesce(written_at >= edited_by, arrived_at > run_finished_at, false)
            ) AS answered
        FROM links JOIN places USING ({KEY_SQL})
            JOIN replies USING (source, reply_kind, reply_id)
            LEFT JOIN edits_with_runs USING ({KEY_SQL})
        WHERE reply_author IS DISTINCT FROM author
            AND NOT regexp_full_match(lower(reply_author), '{_BOTS}')
        GROUP BY ALL
    """)


def _find_edits(db: Database) -> None:
    """Make the table `edits`, with the time by which each edited post had its present words.

    That is its `edited_at`, unless it has none or still has that of an earlier wording. Then it is
    the time at which the store first saw the words.
    """
    db.execute(f"""
        CREATE TABLE edits AS
        WITH reworded AS (
            SELECT {KEY_SQL}, max(stored.edited_at) AS edited_before
            FROM stored JOIN places USING ({KEY_SQL})
            WHERE stored.digest <> places.digest GROUP BY ALL
            UNION ALL
            -- A first revision has an earlier wording if both came in one run.
            SELECT {KEY_SQL}, NULL FROM stored WHERE revision = 1 AND len(earlier) > 0
        )
        SELECT {KEY_SQL}, scored_at AS seen_at,
            if(
                edited_at > coalesce(max(edited_before), '-infinity'),
                least(edited_at, scored_at),
                scored_at
            ) AS edited_by
        FROM current LEFT JOIN reworded USING ({KEY_SQL})
        WHERE edited_at IS NOT NULL OR reworded.id IS NOT NULL
        GROUP BY {KEY_SQL}, scored_at, edited_at
    """)
