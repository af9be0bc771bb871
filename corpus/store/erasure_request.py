"""Turn the authors and posts that someone asks to forget into tombstones."""

import re
from datetime import datetime

from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database
from harken.corpus.io.sql import arrow_view, count_rows, new_table
from harken.corpus.schema import KEY_SQL
from harken.corpus.store import tombstones
from harken.corpus.store.format import CACHED, FEATURE_CACHE
from harken.corpus.store.store import Store

_PSEUDONYM = re.compile("u[0-9a-f]{20}")
_NAME_PREFIX = re.compile("^(@|/?u/)")
_REDDIT_KINDS = {"t1_": "comment", "t3_": "submission"}


class ErasureRequest:
    """The authors and posts to forget. The store is not changed until `commit`.

    An error names an author by their `number` in the request, so that no name reaches a log.
    """

    def __init__(self, db: Database, store: Store, source: str | None) -> None:
        self._db = db
        self._store = store
        self._source = source
        self._salt = tombstones.salt(store)

        revisions = arrow_view(db, "revisions", store.dataset("posts"))
        query = f"SELECT {KEY_SQL}, author, created_at, scored_at FROM {revisions}"
        self._stored = new_table(db, "stored", query)
        cached = store.dataset(FEATURE_CACHE) if store.has_feature_cache else CACHED.empty_table()
        self._cached = arrow_view(db, "cached", cached)
        self._tombstones = arrow_view(db, "tombstones", store.dataset("tombstones").to_table())
        self._to_erase = new_table(db, "to_erase", f"FROM {self._stored} LIMIT 0")
        self._marks = new_table(db, "marks", "SELECT NULL::VARCHAR AS mark LIMIT 0")

    def add_author(self, given: str, number: int) -> set[str]:
        """Add an author by name or pseudonym, and return the spellings that stand for them.

        Their posts are added too, so that those stay forgotten under any other name.
        """
        name = given.strip()
        names = {name, _NAME_PREFIX.sub("", name)}
        source = self._source
        behind = self._behind_pseudonym(name)
        if behind:
            source, real_name = behind
            names.add(real_name)
        if not source:
            self._refuse_several_sources(names, number)

        mark = f"sha256($salt || {tombstones.AUTHOR_IN_SOURCE if source else tombstones.AUTHOR})"
        marks = f"SELECT {mark} FROM (SELECT unnest($names) AS author, $source AS source)"
        values = {"salt": self._salt, "names": list(names), "source": source}
        posts = f"{self._stored} WHERE {mark} IN ({marks})"
        # They may have been forgotten before, or be known only from the posts of a training.
        traces = f"""(
            SELECT mark FROM {self._tombstones}
            UNION ALL SELECT unnest(author_marks) FROM {self._cached}
        ) WHERE mark IN ({marks})"""
        is_known = any(count_rows(self._db, rows, values) for rows in (posts, traces))
        if not is_known and not self._was_asked(given):
            raise _unknown("--author", number, "no post by that author")
        self._db.execute(f"INSERT INTO {self._to_erase} FROM {posts}", values)
        self._db.execute(f"INSERT INTO {self._marks} {marks}", values)
        self._remember(given)
        return names

    def add_post(self, given: str, number: int, kind: str | None) -> None:
        """Add the one post that has this id, which may carry Reddit's prefix for its kind."""
        given = given.strip()
        spellings = [(given, kind)]
        if given[:3] in _REDDIT_KINDS:
            spellings.append((given[3:], _REDDIT_KINDS[given[:3]]))
        posts = f"""
            FROM {self._stored} WHERE id = $id AND source = coalesce($source, source)
                AND kind = coalesce($kind, kind)
        """
        for post_id, post_kind in spellings:
            values = {"id": post_id, "source": self._source, "kind": post_kind}
            matches = self._db.execute(f"SELECT DISTINCT source, kind {posts}", values).fetchall()
            if len(matches) > 1:
                choices = [f"--source {source} --kind {kind}" for source, kind in sorted(matches)]
                raise UsageError(
                    f"Several posts have the id {post_id}. Add {', or '.join(choices)}."
                )
            if matches:
                self._db.execute(f"INSERT INTO {self._to_erase} {posts}", values)
                self._remember(given)
                return
        if not self._was_asked(given):
            raise _unknown("--post", number, "no post with that id")

    def commit(self, before: datetime | None) -> int:
        """Write the tombstones, and count the stored posts that are now to be erased.

        All that was written `before` a time is forgotten too. A post without a time is as old as
        its arrival, and needs a tombstone of its own.
        """
        query = f"""
            SELECT sha256($salt || {tombstones.POST}) AS mark FROM (
                SELECT {KEY_SQL} FROM {self._to_erase}
                UNION SELECT {KEY_SQL} FROM {self._stored} GROUP BY ALL
                HAVING max(created_at) IS NULL AND min(scored_at) < $before::TIMESTAMPTZ
            )
            UNION FROM {self._marks} EXCEPT SELECT mark FROM {self._tombstones}
        """
        values = {"salt": self._salt, "before": before}
        marks = self._db.sql(query, params=values).to_arrow_table()["mark"]
        tombstones.add_tombstones(self._store, marks, before)

        is_forgotten = tombstones.attach_tombstones(self._db, self._store)
        forgotten = f"(SELECT DISTINCT {KEY_SQL} FROM {self._stored} WHERE {is_forgotten})"
        return count_rows(self._db, forgotten)

    def _refuse_several_sources(self, names: set[str], number: int) -> None:
        query = f"""
            SELECT DISTINCT source FROM {self._stored}
            WHERE lower(author) IN (SELECT lower(unnest(?))) ORDER BY source
        """
        sources = [source for (source,) in self._db.execute(query, [list(names)]).fetchall()]
        if len(sources) > 1:
            raise UsageError(
                f"That name (--author number {number}) is in several sources, and may be "
                f"several people's. Add --source: {', '.join(sources)}."
            )

    def _behind_pseudonym(self, name: str) -> tuple[str, str] | None:
        """Find the source and the author that an export's pseudonym stands for."""
        if not _PSEUDONYM.fullmatch(name):
            return None
        query = f"SELECT DISTINCT source, author FROM {self._stored} WHERE author IS NOT NULL"
        for source, author in self._db.sql(query).fetchall():
            if self._store.pseudonym(source, author) == name:
                return source, author
        return None

    def _remember(self, given: str) -> None:
        """Note what was asked, so that the same command, run again, is not taken for a slip."""
        self._db.execute(f"INSERT INTO {self._marks} SELECT sha256(?)", [self._salted(given)])

    def _was_asked(self, given: str) -> bool:
        rows = f"{self._tombstones} WHERE mark = sha256(?)"
        return count_rows(self._db, rows, [self._salted(given)]) > 0

    def _salted(self, given: str) -> str:
        return f"{self._salt}asked\0{given}"


def _unknown(flag: str, number: int, what: str) -> UsageError:
    return UsageError(
        f"The store has {what} ({flag} number {number}), so nothing was erased. "
        "Check the spelling, and --source if you gave one."
    )
