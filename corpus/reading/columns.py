"""Work out which of a table's columns holds which field."""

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
    """Strip a column's name of case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold() or name


def recognised(names: Iterable[str], reading: Reading) -> int:
    """Count the names that are a usual column name, or one that the user gave."""
    known = _KNOWN | {plain(name) for name in reading.options.columns.values() if name}
    return len({plain(name) for name in names if len(name) < 200} & known)


def anchor_columns(names: Sequence[str], reading: Reading) -> list[str]:
    """List the columns that could hold the text or, in a file of labels, the label."""
    given = reading.options.columns.get(reading.anchor)
    if given:
        return columns_named(given, names)
    return [name for name in names if plain(name) in USUAL[reading.anchor]]


def extra_columns(names: Sequence[str], reading: Reading) -> dict[str, str]:
    """Map the `extra_field` of each extra column that the file has to its name there."""
    mapping = {}
    for place, given in enumerate(reading.options.extra):
        columns = columns_named(given, names)
        if columns:
            mapping[extra_field(place)] = columns[0]
    return mapping


def extra_field(place: int) -> str:
    """Name the field that carries the column at this place in `ReadOptions.extra`."""
    return f"extra {place}"


def match_columns(
    names: Sequence[str], reading: Reading, usual: Mapping[str, Sequence[str]] = USUAL
) -> dict[str, str]:
    """Map each field to its column: the one that the user named, or else its best usual name."""
    given = reading.options.columns
    mapping = {}
    for field, name in given.items():
        if not name:
            continue
        candidates = columns_named(name, names)
        if not candidates:
            raise NoPostsError(
                f"{reading.file.name} has no column {name} for --column {field}. "
                f"{_describe_columns(names, reading)}"
            )
        mapping[field] = only_column(candidates, field, reading)

    unused = [(plain(name), name) for name in names if name not in mapping.values()]
    for field, aliases in usual.items():
        candidates = [name for alias in aliases for key, name in unused if key == alias]
        if field in given or not candidates:
            continue
        # The text gets no preference: a wrong guess would score the wrong thing without a sign.
        if field != "text":
            candidates = [name for name in candidates if plain(name) == plain(candidates[0])]
        mapping[field] = only_column(candidates, field, reading)
    return mapping


def no_anchor_column(names: Sequence[str], reading: Reading) -> NoPostsError:
    """Make the error for a file that lacks its column of texts, or of labels."""
    field = reading.anchor
    given = reading.options.columns.get(field)
    return NoPostsError(
        f"{reading.file.name} has no column {given or f'that is named like a {field} column'}. "
        f"{_describe_columns(names, reading)} Name the right one with --column {field}=NAME."
    )


def _describe_columns(names: Sequence[str], reading: Reading) -> str:
    """List only what is surely a column's name, since a file may begin with a post instead."""
    pattern = r"[^\W\d][\w.-]{0,30}"
    if recognised(names, reading):
        pattern += r"( \w{1,15})?"
    sure = [name for name in names if re.fullmatch(pattern, name)]
    has_number = any(name[:1].isdigit() for name in names)
    if len(names) < 2 or 2 * len(sure) <= len(names) or has_number:
        return "Its first row should name the columns."
    opening = "Its columns" if len(sure) == len(names) else "Its columns include"
    return f"{opening}: {', '.join(sure[:40])}."


def columns_named(given: str, names: Sequence[str]) -> list[str]:
    """List the columns with exactly this name or, failing that, with the same plain name."""
    exact = [name for name in names if name == given]
    return exact or [name for name in names if plain(name) == plain(given)]


def only_column(candidates: list[str], field: str, reading: Reading) -> str:
    """Return the one candidate for a field, or raise an error that asks the user to choose."""
    if len(candidates) == 1:
        return candidates[0]
    fix = (
        "Rename one"
        if len(set(candidates)) == 1
        else f'Choose with --column "{field}={candidates[0]}"'
    )
    raise UsageError(
        f"{reading.file.name} has several columns that could hold the {field}: "
        f"{', '.join(candidates)}. {fix}."
    )
