"""Find the posts that another person has replied to, as the posts now read."""

from harken.corpus.io.database import Database
from harken.corpus.io.sql import arrow_view, new_table
from harken.corpus.schema import KEY_SQL
from harken.corpus.store.store import Store, StoredPosts

_BOTS = "automoderator|.+-modteam|system|discobot"


def find_answers(db: Database, store: Store, posts: StoredPosts, edits: str) -> str:
    """Make a table of the posts that another person has replied to.

    A post is `answered` only if one of those replies surely came after its last edit.
    """
    runs = arrow_view(db, "runs", store.dataset("runs"))
    query = f"""
        WITH replies AS (
            SELECT source, kind AS reply_kind, id AS reply_id,
                arg_max(author, revision) AS reply_author,
                min(created_at) AS written_at, min(scored_at) AS arrived_at
            FROM {posts.revisions} GROUP BY ALL
        ),
        edits_with_runs AS (
            SELECT edit.*, run.finished_at AS run_finished_at
            FROM {edits} AS edit ASOF LEFT JOIN {runs} AS run ON edit.seen_at <= run.finished_at
        )
        SELECT {KEY_SQL},
            bool_or(
                edited_by IS NULL
                -- A reply with no time must have arrived in a later run than the edit.
                OR coalesce(written_at >= edited_by, arrived_at > run_finished_at, false)
            ) AS answered
        FROM {posts.threads.links} JOIN {posts.threads.posts} USING ({KEY_SQL})
            JOIN replies USING (source, reply_kind, reply_id)
            LEFT JOIN edits_with_runs USING ({KEY_SQL})
        WHERE reply_author IS DISTINCT FROM author
            AND NOT regexp_full_match(lower(reply_author), '{_BOTS}')
        GROUP BY ALL
    """
    return new_table(db, "answers", query)


def find_edits(db: Database, posts: StoredPosts) -> str:
    """Make a table of the time by which each edited post had its present words.

    That is its `edited_at`, unless it has none or still has that of an earlier wording. Then it is
    the time at which the store first saw the words.
    """
    query = f"""
        WITH reworded AS (
            SELECT {KEY_SQL}, max(stored.edited_at) AS edited_before
            FROM {posts.revisions} AS stored JOIN {posts.threads.posts} AS latest USING ({KEY_SQL})
            WHERE stored.digest <> latest.digest GROUP BY ALL
            UNION ALL
            -- A first revision has an earlier wording if both came in one run.
            SELECT {KEY_SQL}, NULL FROM {posts.revisions} WHERE revision = 1 AND len(earlier) > 0
        )
        SELECT {KEY_SQL}, scored_at AS seen_at,
            if(
                edited_at > coalesce(max(edited_before), '-infinity'),
                least(edited_at, scored_at),
                scored_at
            ) AS edited_by
        FROM {posts.current} LEFT JOIN reworded USING ({KEY_SQL})
        WHERE edited_at IS NOT NULL OR reworded.id IS NOT NULL
        GROUP BY {KEY_SQL}, scored_at, edited_at
    """
    return new_table(db, "edits", query)
