"""Which post answers which, worked out in a database that has the posts as `current`."""

from harken.corpus.io.database import Database

IN_ORDER = "created_at, position, length(id), id"
"""Posts as they were written. Where only ids can tell, 9 comes before 10."""
REPLIES_READ = 100
"""How many of a post's replies a model reads."""


def link_replies(db: Database) -> None:
    """Make the table `links`: a post's key, and the reply that has this `place` under it.

    A post that names no parent replies to the one that opened its thread. In a source that has
    titles, an opener has one; so a thread whose start is missing gets no false opener.
    """
    db.execute(f"""
        CREATE OR REPLACE TABLE places AS
        SELECT source, kind, id, author, digest, thread, created_at, position,
            title IS NOT NULL AS titled,
            -- Some forums write 0, or a post's own id, for no parent.
            if(
                parent = id AND kind <> 'comment' OR parent IN ('0', '-1')
                AND parent NOT IN (SELECT id FROM current WHERE id IN ('0', '-1')),
                NULL, parent
            ) AS parent
        FROM current;

        CREATE OR REPLACE TABLE openers AS
        SELECT source, thread, id AS opener FROM places
        WHERE thread IS NOT NULL AND parent IS NULL AND kind <> 'comment' AND (
            titled OR id = thread OR source <> 'discourse'
            AND source NOT IN (SELECT DISTINCT source FROM places WHERE titled)
        )
        QUALIFY row_number() OVER (PARTITION BY source, thread ORDER BY {IN_ORDER}) = 1;

        CREATE OR REPLACE TABLE links AS
        SELECT post.source, post.kind, post.id,
            reply.kind AS reply_kind, reply.id AS reply_id, reply.digest AS reply_digest,
            row_number() OVER (
                PARTITION BY post.source, post.kind, post.id ORDER BY reply.written
            ) AS place
        FROM (
            SELECT places.*, coalesce(parent, opener) AS target, row({IN_ORDER}) AS written
            FROM places LEFT JOIN openers USING (source, thread)
        ) AS reply
        JOIN places AS post ON post.source = reply.source AND post.id = reply.target
        WHERE (post.kind, post.id) <> (reply.kind, reply.id)
            -- A Reddit comment and a submission can share an id.
            AND (reply.kind <> 'comment' OR reply.thread IS NULL
                OR (post.kind = 'submission') = (reply.target = reply.thread));
    """)
