"""Read Discourse's API's JSON, and the CSV of the Data Explorer query in the docs."""

from collections.abc import Iterator

from harken.corpus.reading.layouts.html_body import read_body
from harken.corpus.reading.layouts.nested import by_record, guarded
from harken.corpus.reading.records import Layout, Reading, Record
from harken.corpus.reading.values import to_bool, to_int

_NOT_POSTS = {2: "system notice", 3: "system notice", 4: "staff whisper"}
_LIKE_ACTION = 2


def _posts(record: Record) -> list[Record]:
    """Return the posts of a topic or a page, or else the one post that the record is or holds."""
    page = record.get("post_stream") or record
    one_post = [record.get("post", record)]
    posts: list[Record] = page.get("latest_posts", page.get("posts", one_post))
    return posts


def _matches(record: Record) -> bool:
    if record.keys() & {"post_stream", "latest_posts", "cooked"}:
        return True
    posts = _posts(record)
    if not isinstance(posts, list) or not posts:
        return False
    return isinstance(posts[0], dict) and "cooked" in posts[0]


def _rows(record: Record, reading: Reading) -> Iterator[Record]:
    posts = _posts(record)
    topic = record if "post_stream" in record else {}
    all_ids = (topic.get("post_stream") or {}).get("stream") or []
    if len(all_ids) > len(posts):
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
    post_type = to_int(post.get("post_type"))
    if post_type in _NOT_POSTS:
        return {"skip": _NOT_POSTS[post_type]}
    if _is_private(post) and not reading.options.private:
        return {"skip": "private message"}
    # In place of its text, such a post has a notice that it was withdrawn or flagged.
    if to_bool(post.get("user_deleted")) or to_bool(post.get("cooked_hidden")):
        return {"skip": "no text"}
    site = (reading.options.site or "").rstrip("/")
    actions = post.get("actions_summary") or []
    likes = [action.get("count") for action in actions if to_int(action["id"]) == _LIKE_ACTION]
    is_edited = (to_int(post.get("version")) or 1) > 1
    title = post.get("topic_title") or post.get("title")
    opens_topic = to_int(post.get("post_number")) == 1
    return read_body(post["cooked"]) | {
        "id": post["id"],
        "author": post.get("username"),
        "community": post.get("category_slug") or post.get("category") or post.get("category_id"),
        "created_at": post.get("created_at"),
        "edited_at": post.get("updated_at") if is_edited else None,
        "thread": post.get("topic_id"),
        "parent": post["parent_id"],
        "title": title if opens_topic else None,
        "link": f"{site}/p/{post['id']}" if site else None,
        "votes": likes[0] if likes else post.get("likes"),
        "replies": post.get("reply_count"),
    }


def _is_private(post: Record) -> bool:
    archetype = post.get("archetype") or post.get("topic_archetype")
    if archetype:
        return bool(archetype == "private_message")
    # Of all topics, only a private message has no category.
    return "category_id" in post and post["category_id"] in (None, "")


LAYOUT = Layout(name="Discourse", source="discourse", matches=_matches, columns=by_record(_rows))
