"""Read Twitter's API v1.1 and v2, and an account's archive."""

import re
from collections.abc import Iterator
from functools import lru_cache

from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.layouts.nested import by_record, guarded
from harken.corpus.reading.records import Layout, Reading, Record
from harken.corpus.reading.streams import opened
from harken.corpus.reading.values import unescape

_RETWEET = {"skip": "retweet"}
_RETWEET_TEXT = re.compile(r"RT @\w+: ")
_STREAM_NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "warning", "disconnect"}
_V2_ONLY = {
    "edit_history_tweet_ids",
    "public_metrics",
    "referenced_tweets",
    "includes",
    "matching_rules",
    "__twarc",
}


def _matches(record: Record) -> bool:
    if isinstance(record.get("meta"), dict) and "result_count" in record["meta"]:
        return record.keys() <= {"data", "meta", "errors", *_V2_ONLY}
    inner = record.get("data") or _v1_page(record) or record.get("tweet") or record
    tweet = inner[0] if isinstance(inner, list) else inner
    if not isinstance(tweet, dict) or tweet.keys().isdisjoint({"text", "full_text"}):
        return False
    # A CSV file of tweets has the same names, but only strings under them.
    typed = {name for name, value in tweet.items() if not isinstance(value, str)}
    is_wrapped = inner is not record
    if "id_str" in tweet:
        return is_wrapped or isinstance(tweet.get("user"), dict) or "entities" in typed
    if is_wrapped:
        has_v2_key = bool((tweet.keys() | record.keys()) & _V2_ONLY)
        return has_v2_key or ("data" in record and "author_id" in tweet)
    has_v2_author = "author_id" in tweet and isinstance(tweet.get("author"), dict)
    return has_v2_author or bool(typed & _V2_ONLY)


def _v1_page(record: Record) -> list[Record] | None:
    return record.get("statuses", record.get("results"))


def _rows(record: Record, reading: Reading) -> Iterator[Record]:
    """Yield the fields of each tweet in a record, which may be a page of them or a notice."""
    data = record.get("data")
    v1_tweets = _v1_page(record)
    if data:
        # The tweets under `includes` are context: quoted, replied to, or earlier versions.
        users = {user["id"]: user for user in (record.get("includes") or {}).get("users") or []}
        for tweet in data if isinstance(data, list) else [data]:
            yield guarded(_v2_in_page, tweet, users)
    elif v1_tweets is not None:
        yield from (guarded(_v1, tweet) for tweet in v1_tweets)
    elif "tweet" in record:
        yield _archived(record["tweet"], reading)
    elif "id_str" in record:
        yield _archived(record, reading) if "user" not in record else _v1(record)
    elif "id" in record:
        yield _v2(record, record.get("author") or {})
    elif record.keys() & {*_STREAM_NOTICES, "errors"}:
        yield {"skip": "system notice"}
    elif "meta" not in record:
        raise ValueError("neither a tweet nor an empty page")


def _v1(tweet: Record) -> Record:
    if tweet.get("retweeted_status"):
        return _RETWEET
    user = tweet.get("user") or {}
    extended_text = (tweet.get("extended_tweet") or {}).get("full_text")
    text = extended_text or tweet.get("full_text") or tweet["text"]
    return _tweet(tweet["id_str"], text) | {
        "author": user.get("screen_name") or user.get("id_str"),
        "created_at": tweet.get("created_at"),
        "parent": tweet.get("in_reply_to_status_id_str") or tweet.get("in_reply_to_status_id"),
        "votes": tweet.get("favorite_count"),
        "replies": tweet.get("reply_count"),
        "shares": tweet.get("retweet_count"),
        "followers": user.get("followers_count"),
        "following": user.get("friends_count"),
        "default_profile": user.get("default_profile"),
        "default_image": user.get("default_profile_image"),
        "profile_url": bool(user["url"]) if "url" in user else None,
        "retweeted": tweet.get("retweeted"),
        "favorited": tweet.get("favorited"),
        "truncated": tweet.get("truncated"),
    }


def _v2_in_page(tweet: Record, users: dict[str | None, Record]) -> Record:
    return _v2(tweet, users.get(tweet.get("author_id"), {}))


def _v2(tweet: Record, user: Record) -> Record:
    references = tweet.get("referenced_tweets") or []
    referenced_ids = {reference["type"]: reference["id"] for reference in references}
    # A page that was asked for without references marks a retweet in its text alone.
    if "retweeted" in referenced_ids or (not referenced_ids and _RETWEET_TEXT.match(tweet["text"])):
        return _RETWEET
    counts = tweet.get("public_metrics") or {}
    account = user.get("public_metrics") or {}
    image = user.get("profile_image_url")
    return _tweet(tweet["id"], (tweet.get("note_tweet") or tweet)["text"]) | {
        "author": user.get("username") or tweet.get("author_id"),
        "created_at": tweet.get("created_at"),
        "thread": tweet.get("conversation_id"),
        "parent": referenced_ids.get("replied_to"),
        "votes": counts.get("like_count"),
        "replies": counts.get("reply_count"),
        "shares": counts.get("retweet_count"),
        "followers": account.get("followers_count"),
        "following": account.get("following_count"),
        "default_image": "default_profile" in image if image else None,
        "profile_url": bool(user["url"]) if "url" in user else None,
    }


def _archived(tweet: Record, reading: Reading) -> Record:
    """Read an archive's tweet.

    An archive names its owner in another file, and marks a retweet in its text alone.
    """
    row = _v1(tweet)
    if row is _RETWEET or _RETWEET_TEXT.match(row["text"]):
        return _RETWEET
    return row | {"author": row["author"] or _owner(reading.file)}


@lru_cache(maxsize=1)
def _owner(file: InputFile) -> str | None:
    account = file.beside("account.js")
    if account is None:
        return None
    with opened(account) as stream:
        name = re.search(rb'"username"\s*:\s*"(\w+)"', stream.head)
    return name[1].decode() if name else None


def _tweet(tweet_id: str, text: str) -> Record:
    link = f"https://twitter.com/i/web/status/{tweet_id}"
    return {"kind": "tweet", "id": tweet_id, "text": unescape(text), "link": link}


LAYOUT = Layout(name="Twitter", source="twitter", matches=_matches, columns=by_record(_rows))
