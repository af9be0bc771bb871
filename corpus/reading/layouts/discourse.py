"""Discourse: its API's JSON, and the CSV of the Data Explorer query in the docs."""

from collections.abc import Iterator

from harken.corpus.reading.layouts.html_body import body
from harken.corpus.reading.layouts.nested import by_record, guarded
from harken.corpus.reading.records import Layout, Reading, Record
from harken.corpus.reading.values import to_bool, to_int

_NOT_POSTS = {2: "system notice", 3: "system notice", 4: "staff whisper"}


def _posts(record: Record) -> list[Record]:
    stream = record.get("post_stream") or record
    posts: list[Record] = stream.get(
        "latest_posts", stream.get("posts", [record.get("post", record)])
    )
    return posts


def _matches(record: Record) -> bool:
    if record.keys() & {"post_stream", "latest_posts", "cooked"}:
        return True
    posts = _posts(record)
    return isinstance(posts, list) and any(isinstance(p, dict) and "cooked" in p for p in posts[:1])


def _rows(record: Record, reading: Reading) -> Iterator[Record]:
    posts, topic = _posts(record), record if "post_stream" in record else {}
    if len((topic.get("post_stream") or {}).get("stream") or []) > len(posts):
        reading.note("it holds only some of its topic's posts; add ?print=true to the address")
    if to_bool(record.get("more_pages")):
        reading.note("the query found more posts than one download holds; score its next page too")
    shared = {name: topic[name] for name in ("title", "archetype", "category_id") if name in topic}
    ids = {
        (post.get("topic_id"), to_int(post.get("post_number"))): post.get("id") for post in posts
    }
    for post in posts:
        # A post that answers no other in particular answers the one that opened its topic.
        number = to_int(post.get("reply_to_post_number")) or 1
        is_reply = (to_int(post.get("post_number")) or 1) > 1
        replied_to = ids.get((post.get("topic_id"), number)) if is_reply else None
        yield guarded(_row, {"parent_id": replied_to} | shared | post, reading)


def _row(post: Record, reading: Reading) -> Record:
    if reason := _NOT_POSTS.get(to_int(post.get("post_type")) or 1):
        return {"skip": reason}
    archetype = post.get("archetype") or post.get("topic_archetype")
    # Of all topics, only a private message has no category.
    private = (
        archetype == "private_message" if archetype else post.get("category_id", 0) in (None, "")
    )
    if private and not reading.options.private:
        return {"skip": "private message"}
    # In place of its text, such a post has a notice that it was withdrawn or flagged.
    if to_bool(post.get("user_deleted")) or to_bool(post.get("cooked_hidden")):
        return {"skip": "no text"}
    site = (reading.options.site or "").rstrip("/")
    likes = [a.get("count") for a in post.get("actions_summary") or [] if to_int(a["id"]) == 2]
    opens_topic = to_int(post.get("post_number")) == 1
    return body(post["cooked"]) | {
        "id": post["id"],
        "author": post.get("username"),
        "community": post.get("category_slug") or post.get("category") or post.get("category_id"),
        "created_at": post.get("created_at"),
        "edited_at": post.get("updated_at") if (to_int(post.get("version")) or 1) > 1 else None,
        "thread": post.get("topic_id"),
        "parent": post["parent_id"],
        "title": post.get("topic_title") or post.get("title") if opens_topic else None,
        "link": f"{site}/p/{post['id']}" if site else None,
        "votes": likes[0] if likes else post.get("likes"),
        "replies": post.get("reply_count"),
    }


LAYOUT = Layout("Discourse", "discourse", _matches, by_record(_rows))
