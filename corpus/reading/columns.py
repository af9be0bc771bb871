"""Which of a table's columns holds which field."""

import re
from collections.abc import Iterable, Mapping, Sequence

from harken.corpus.errors import NoPostsError, UsageError
from harken.corpus.reading.records import Reading

# In order of preference, without case, spaces or punctuation.
USUAL = {
    name: aliases.split()
    for name, aliases in {
        "id": "idstr id commentid replyid messageid tweetid statusid postid pid submissionid",
        "author": "author authorname authorusername username screenname userscreenname "
        "userusername user postedby authorid userid",
        "community": "community subreddit forum board channel",
        "created_at": "createdat createdutc created createdon createddate datecreated "
        "creationdate createtime postedat posted postedon postdate posttime dateposted "
        "publishedat timestamp datetime date time",
        "edited_at": "editedat edited editedon lastedited updatedat updated modifiedat modified",
        "timeline": "timeline timelineid",
        "position": "position",
        "thread": "thread threadid topicid conversationid",
        "parent": "parent parentid replyto replytoid inreplytoid inreplytostatusid",
        "title": "title posttitle subject",
        "text": "text body content message selftext fulltext textdata posttext postbody "
        "postcontent commenttext commentbody messagetext messagebody tweettext rawcontent "
        "tweet post comment",
        "link": "permalink link url posturl",
        "label": "label labels classlabel classlabels class",
        "votes": "votes kudos likes likecount upvotes score favoritecount",
        "replies": "replies replycount numcomments numreplies",
        "shares": "shares retweets retweetcount",
        "followers": "followers followerscount userfollowerscount",
    }.items()
}
_KNOWN = {alias for aliases in USUAL.values() for alias in aliases}


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold() or name


def recognised(names: Iterable[str], reading: Reading) -> int:
    """How many of these are a usual column name, or one that the user gave."""
    known = _KNOWN | {plain(name) for name in reading.options.columns.values() if name}
    return len({plain(name) for name in names if len(name) < 200} & known)


def anchor_columns(names: Sequence[str], reading: Reading) -> list[str]:
    """The columns that could hold the text or, in a file of labels, the label."""
    given, usual = reading.options.columns.get(reading.anchor), USUAL[reading.anchor]
    return named(given, names) if given else [name for name in names if plain(name) in usual]


def extra_columns(names: Sequence[str], reading: Reading) -> dict[str, str]:
    """Those of the extra columns that the file has, by `extra_field`."""
    found = {extra_field(i): named(name, names) for i, name in enumerate(reading.options.extra)}
    return {field: columns[0] for field, columns in found.items() if columns}


def extra_field(place: int) -> str:
    return f"extra {place}"


def match_columns(
    names: Sequence[str], reading: Reading, usual: Mapping[str, Sequence[str]] = USUAL
) -> dict[str, str]:
    """Each field's column: the one that the user named, or else its best usual name."""
    given, mapping = reading.options.columns, {}
    for field, name in given.items():
        if name and not named(name, names):
            raise NoPostsError(
                f"{reading.file.name} has no column {name} for --column {field}. "
                f"{describe_columns(names, reading)}"
            )
        if name:
            mapping[field] = only(named(name, names), field, reading)
    free = [(plain(name), name) for name in names if name not in mapping.values()]
    for field, aliases in usual.items():
        found = [name for alias in aliases for key, name in free if key == alias]
        if found and field not in given:
            # A wrong guess at the text would score the wrong thing without a sign.
            tied = [name for name in found if field == "text" or plain(name) == plain(found[0])]
            mapping[field] = only(tied, field, reading)
    return mapping


def no_anchor_column(names: Sequence[str], reading: Reading) -> NoPostsError:
    field = reading.anchor
    given = reading.options.columns.get(field)
    return NoPostsError(
        f"{reading.file.name} has no column {given or f'that is named like a {field} column'}. "
        f"{describe_columns(names, reading)} Name the right one with --column {field}=NAME."
    )


def describe_columns(names: Sequence[str], reading: Reading) -> str:
    """Lists only what is surely a name: a file may begin with a post instead."""
    words = "{0,1}" if recognised(names, reading) else "{0}"
    sure = [n for n in names if re.fullmatch(rf"[^\W\d][\w.-]{{0,30}}( \w{{1,15}}){words}", n)]
    if len(names) < 2 or 2 * len(sure) <= len(names) or any(n[:1].isdigit() for n in names):
        return "Its first row should name the columns."
    return f"Its columns{'' if len(sure) == len(names) else ' include'}: {', '.join(sure[:40])}."


def named(given: str, names: Sequence[str]) -> list[str]:
    return [n for n in names if n == given] or [n for n in names if plain(n) == plain(given)]


def only(found: list[str], field: str, reading: Reading) -> str:
    if len(found) == 1:
        return found[0]
    fix = "Rename one" if len(set(found)) == 1 else f'Choose with --column "{field}={found[0]}"'
    raise UsageError(
        f"{reading.file.name} has several columns that could hold the {field}: "
        f"{', '.join(found)}. {fix}."
    )
