"""`harken forget`: erase authors, posts, or all that is older than some age, for good."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database, count_of, database
from harken.corpus.store import tombstones
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.erasure import as_words, erase
from harken.corpus.store.format import CACHED, FEATURE_CACHE
from harken.corpus.store.store import Store

_OUT_OF_REACH = [
    "reports and exports written earlier, and the marks that a browser keeps for a report",
    "what others quote of these posts, and the id by which a reply names its parent",
    "files of labels, and the inputs that were read",
    "what models learned from these posts, even the models that the store keeps",
    "backups, and old versions that a bucket keeps",
]
_PSEUDONYM = re.compile("u[0-9a-f]{20}")
_PREFIX = re.compile("^(@|/?u/)")
_REDDIT_KINDS = {"t1_": "comment", "t3_": "submission"}


@dataclass(frozen=True)
class ForgetResult:
    store: str
    erased: int
    """Posts, each with all of its revisions."""
    mentions: int
    """Other people's posts that still hold an erased author's name."""
    out_of_reach: list[str]

    def __str__(self) -> str:
        mentions = [f"{self.mentions:,} posts by others that hold the name"] * bool(self.mentions)
        return "\n".join(
            [
                f"Erased {self.erased:,} posts from {self.store}. No import will bring them back.",
                "Out of reach, and for you to deal with:",
                *(f"  - {each}" for each in [*mentions, *self.out_of_reach]),
            ]
        )


def forget(
    location: str,
    *,
    authors: Sequence[str] = (),
    posts: Sequence[str] = (),
    before: datetime | None = None,
    source: str | None = None,
    kind: str | None = None,
) -> ForgetResult:
    """A name or an id that the store has never had is refused: it is more likely a slip."""
    if not (authors or posts or before):
        raise UsageError("Say what to forget: --author NAME, --post ID or --older-than AGE.")
    if before and (authors or posts or source or kind):
        raise UsageError("--older-than erases everyone's old posts, so it takes no other option.")
    if kind and authors:
        raise UsageError("--author erases posts of every kind, so it takes no --kind.")
    if before and before > datetime.now(UTC):
        raise UsageError("--older-than lies in the future, and would bar posts not yet written.")
    store = Store.open(location)
    Store.check_writable(location)
    with naming_damage(location), database() as db:
        db.register("stored", store.dataset("posts"))
        db.execute("""
            CREATE TABLE known AS
            SELECT source, kind, id, author, created_at, scored_at FROM stored;
            CREATE TABLE wanted AS FROM known LIMIT 0;
            CREATE TABLE marks (mark VARCHAR);
        """)
        cached = store.dataset(FEATURE_CACHE) if store.has_feature_cache else CACHED.empty_table()
        db.register("cached", cached)
        tombstones.attach_tombstones(db, store)
        request = _Request(db, store, source)
        names = [name for place, own in enumerate(authors) for name in request.author(place, own)]
        for place, own in enumerate(posts):
            request.post(place, own, kind)
        tombstones.add_tombstones(store, request.marks(before), before)
        forgotten = tombstones.attach_tombstones(db, store)
        erased = len(db.sql(f"SELECT DISTINCT source, kind, id FROM known WHERE {forgotten}"))
    with naming_damage(location):
        erase(store, names)
        return ForgetResult(location, erased, _mentions(store, names), _OUT_OF_REACH)


@dataclass(frozen=True)
class _Request:
    """It gathers the posts in the table `wanted`, and the authors' tombstones in `marks`."""

    db: Database
    store: Store
    source: str | None

    def author(self, place: int, given: str) -> set[str]:
        """The spellings that stand for them. Their posts are marked too, to hold under any name."""
        names, source = {given.strip(), _PREFIX.sub("", given.strip())}, self.source
        if behind := self._behind(given.strip()):
            source, names = behind[0], {*names, behind[1]}
        lowered = "SELECT lower(unnest(?))"
        query = f"SELECT DISTINCT source FROM known WHERE lower(author) IN ({lowered}) ORDER BY 1"
        if len(sources := self.db.execute(query, [[*names]]).fetchall()) > 1 and not source:
            raise UsageError(
                f"That name (--author number {place + 1}) is in several sources, and may be "
                f"several people's. Add --source: {', '.join(name for (name,) in sources)}."
            )
        hashed = tombstones.AUTHOR_IN_SOURCE if source else tombstones.AUTHOR
        asked = f"""
            SELECT sha256($salt || {hashed}) AS mark
            FROM (SELECT unnest($names) AS author, $source AS source)
        """
        values = {"salt": tombstones.salt(self.store), "names": [*names], "source": source}
        found = count_of(
            self.db,
            f"INSERT INTO wanted FROM known WHERE sha256($salt || {hashed}) IN ({asked})",
            values,
        )
        # They may have been forgotten before, or be known only from the posts of a training.
        elsewhere = f"""
            SELECT count(*) FROM (
                SELECT mark FROM tombstones UNION ALL SELECT unnest(author_marks) FROM cached
            ) WHERE mark IN ({asked})
        """
        if not (found or count_of(self.db, elsewhere, values) or self._was_asked(given)):
            raise _unknown("--author", place, "no post by that author")
        self.db.execute(f"INSERT INTO marks {asked}", values)
        self._remember(given)
        return names

    def post(self, place: int, given: str, kind: str | None) -> None:
        spellings = [(given := given.strip(), kind)]
        if given[:3] in _REDDIT_KINDS:
            spellings.append((given[3:], _REDDIT_KINDS[given[:3]]))
        matches = """
            FROM known WHERE id = $id AND source = coalesce($source, source)
                AND kind = coalesce($kind, kind)
        """
        for own, own_kind in spellings:
            values = {"id": own, "source": self.source, "kind": own_kind}
            found = self.db.execute(f"SELECT DISTINCT source, kind {matches}", values).fetchall()
            if len(found) > 1:
                choices = ", or ".join(f"--source {s} --kind {k}" for s, k in sorted(found))
                raise UsageError(f"Several posts have the id {own}. Add {choices}.")
            if found:
                self.db.execute(f"INSERT INTO wanted {matches}", values)
                self._remember(given)
                return
        if not self._was_asked(given):
            raise _unknown("--post", place, "no post with that id")

    def marks(self, before: datetime | None) -> pa.ChunkedArray:
        """A post without a time is as old as its arrival, and needs a tombstone of its own."""
        query = f"""
            SELECT sha256($salt || {tombstones.POST}) AS mark FROM (
                SELECT source, kind, id FROM wanted
                UNION SELECT source, kind, id FROM known GROUP BY ALL
                HAVING max(created_at) IS NULL AND min(scored_at) < $before::TIMESTAMPTZ
            )
            UNION FROM marks EXCEPT SELECT mark FROM tombstones
        """
        values = {"salt": tombstones.salt(self.store), "before": before}
        rows: pa.Table = self.db.sql(query, params=values).to_arrow_table()
        return rows["mark"]

    def _remember(self, given: str) -> None:
        """So that the same command, run again, is not taken for a slip."""
        self.db.execute("INSERT INTO marks SELECT sha256(?)", [self._asked(given)])

    def _was_asked(self, given: str) -> bool:
        query = "SELECT count(*) FROM tombstones WHERE mark = sha256($asked)"
        return bool(count_of(self.db, query, {"asked": self._asked(given)}))

    def _asked(self, given: str) -> str:
        return f"{tombstones.salt(self.store)}asked\0{given}"

    def _behind(self, given: str) -> tuple[str, str] | None:
        """The source and the author that an export's pseudonym stands for."""
        if not _PSEUDONYM.fullmatch(given):
            return None
        known = self.db.sql("SELECT DISTINCT source, author FROM known WHERE author IS NOT NULL")
        return next((own for own in known.fetchall() if self.store.pseudonym(*own) == given), None)


def _unknown(flag: str, place: int, what: str) -> UsageError:
    return UsageError(
        f"The store has {what} ({flag} number {place + 1}), so nothing was erased. "
        "Check the spelling, and --source if you gave one."
    )


def _mentions(store: Store, names: list[str]) -> int:
    if not names:
        return 0
    pattern = as_words(names)
    with database() as db:
        store.attach(db)
        words = "concat_ws(' ', title, text, link, community)"
        query = f"SELECT count(*) FROM current WHERE regexp_matches({words}, ?)"
        return count_of(db, query, [pattern])
