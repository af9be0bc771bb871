"""`harken forget`: erase authors, posts, or all that is older than some age, for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from harken.corpus.errors import UsageError
from harken.corpus.io.database import database
from harken.corpus.io.sql import count_rows
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.erasure import as_words, erase
from harken.corpus.store.erasure_request import ErasureRequest
from harken.corpus.store.store import Store

_OUT_OF_REACH = [
    "reports and exports written earlier, and the marks that a browser keeps for a report",
    "what others quote of these posts, and the id by which a reply names its parent",
    "files of labels, and the inputs that were read",
    "what models learned from these posts, even the models that the store keeps",
    "backups, and old versions that a bucket keeps",
]


@dataclass(frozen=True)
class ForgetResult:
    """What was erased, and what lies beyond the store's reach."""

    store: str
    erased: int
    """The number of posts, each with all of its revisions."""
    mentions: int
    """The number of other people's posts that still hold an erased author's name."""
    out_of_reach: list[str]

    def __str__(self) -> str:
        lines = [
            f"Erased {self.erased:,} posts from {self.store}. No import will bring them back.",
            "Out of reach, and for you to deal with:",
        ]
        if self.mentions:
            lines.append(f"  - {self.mentions:,} posts by others that hold the name")
        lines += [f"  - {item}" for item in self.out_of_reach]
        return "\n".join(lines)


def forget(
    location: str,
    *,
    authors: Sequence[str] = (),
    posts: Sequence[str] = (),
    before: datetime | None = None,
    source: str | None = None,
    kind: str | None = None,
) -> ForgetResult:
    """Erase these authors and posts, or all posts from `before` a time, and bar their return.

    A name or an id that the store has never had is refused, since it is more likely a slip.
    """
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
    with naming_damage(location):
        names: list[str] = []
        with database() as db:
            request = ErasureRequest(db, store, source)
            for number, author in enumerate(authors, start=1):
                names += request.add_author(author, number)
            for number, post in enumerate(posts, start=1):
                request.add_post(post, number, kind)
            erased = request.commit(before)
        erase(store, names)
        return ForgetResult(location, erased, _count_mentions(store, names), _OUT_OF_REACH)


def _count_mentions(store: Store, names: list[str]) -> int:
    if not names:
        return 0
    with database() as db:
        current = store.attach(db).current
        words = "concat_ws(' ', title, text, link, community)"
        return count_rows(db, f"{current} WHERE regexp_matches({words}, ?)", [as_words(names)])
