"""Work out which post replies to which."""

from dataclasses import dataclass

from harken.corpus.io.database import Database
from harken.corpus.io.sql import new_table

IN_ORDER = "created_at, position, length(id), id"
"""In SQL, the order in which posts were written. Where only ids can tell, 9 comes before 10."""
REPLIES_READ = 100
"""How many of a post's replies a model reads."""


@dataclass(frozen=True)
class Threads:
    """The names of the two tables that say how posts hang together."""

    posts: str
    """Each post's key, `author` and `digest`, without its words."""
    links: str
    """A post's key, and the reply that has this `place` under it."""


def link_replies(db: Database, posts: str) -> Threads:
    """Link each post in the table `posts` to its replies.

    A post that names no parent replies to the one that opened its thread. In a source that has
    titles, an opener has one; so a thread whose start is missing gets no false opener.
    """
    outlines = new_table(
        db,
        "outlines",
        f"""
        SELECT source, kind, id, author, digest, thread, created_at, position,
            title IS NOT NULL AS titled,
            -- Some forums write 0, or a post's own id, for no parent.
            if(
                parent = id AND kind <> 'comment' OR parent IN ('0', '-1')
                AND parent NOT IN (SELECT id FROM {posts} WHERE id IN ('0', '-1')),
                NULL, parent
            ) AS parent
        FROM {posts}
        """,
    )
    openers = new_table(
        db,
        "openers",
        f"""
        SELECT source, thread, id AS opener FROM {outlines}
        WHERE thread IS NOT NULL AND parent IS NULL AND kind <> 'comment' AND (
            titled OR id = thread OR source <> 'discourse'
            AND source NOT IN (SELECT DISTINCT source FROM {outlines} WHERE titled)
        )
        QUALIFY row_number() OVER (PARTITION BY source, thread ORDER BY {IN_ORDER}) = 1
        """,
    )
    links = new_table(
        db,
        "links",
        f"""
        SELECT post.source, post.kind, post.id,
            reply.kind AS reply_kind, reply.id AS reply_id, reply.digest AS reply_digest,
            row_number() OVER (
                PARTITION BY post.source, post.kind, post.id ORDER BY reply.written
            ) AS place
        FROM (
            SELECT {outlines}.*, coalesce(parent, opener) AS target, row({IN_ORDER}) AS written
            FROM {outlines} LEFT JOIN {openers} USING (source, thread)
        ) AS reply
        JOIN {outlines} AS post ON post.source = reply.source AND post.id = reply.target
        WHERE (post.kind, post.id) <> (reply.kind, reply.id)
            -- A Reddit comment and a submission can share an id.
            AND (reply.kind <> 'comment' OR reply.thread IS NULL
                OR (post.kind = 'submission') = (reply.target = reply.thread))
        """,
    )
    return Threads(posts=outlines, links=links)
