import json

import pytest


def post(number, **fields):
    return {
        "id": 100 + number,
        "username": "ann",
        "created_at": "2024-03-01T09:30:00.000Z",
        "updated_at": "2024-03-02T09:30:00.000Z",
        "cooked": "<p>Hello</p>",
        "post_number": number,
        "post_type": 1,
        "topic_id": 7,
        "version": 1,
    } | fields


def topic(*posts, **fields):
    topic = {"id": 7, "title": "Slugs", "archetype": "regular", "category_id": 3}
    return json.dumps(topic | {"post_stream": {"posts": list(posts)}} | fields, indent=1)


def test_a_topic_gives_its_posts_with_replies_edits_and_links(read):
    posts = post(1, version=2), post(2), post(3, reply_to_post_number=2)
    result = read(topic(*posts), site="https://example.org/forum/")
    assert (result["title"], result["parent"]) == (["Slugs", None, None], [None, "101", "102"])
    assert [time and time.day for time in result["edited_at"]] == [2, None, None]
    assert result["link"][0] == "https://example.org/forum/p/101"


def test_notices_whispers_and_private_messages_are_skipped(read):
    result = read(topic(post(1), *(post(kind, post_type=kind) for kind in (2, 3, 4))))
    assert result.skips == {"system notice": 2, "staff whisper": 1}
    assert read(topic(post(1, cooked_hidden=True))).skips == {"no text": 1}
    for private in (
        topic(post(1), archetype="private_message"),
        json.dumps({"latest_posts": [post(1, category_id=None)]}),
    ):
        assert read(private).skips == {"private message": 1}
        assert read(private, private=True)["text"] == ["Hello"]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>One\nline<br>\ntwo</p>\n<p>I <em>can</em>&rsquo;t</p>", "One line\ntwo\n\nI can’t"),
        ('<aside class="quote"><div>bo:</div><blockquote>His</blockquote></aside>Mine', "Mine"),
        ("<blockquote><blockquote>a</blockquote>b</blockquote><p>Mine</p>", "Mine"),
        ('<p><img class="emoji" alt=":broken_heart:"></p>', "broken heart"),
        ("<p>&lt;script&gt;x</p><script>y</script>", "<script>x"),
        ("<ul><li>a</li><li>b</li></ul><table><tr><td>c</td><td>d</td></table>", "a\n\nb\n\nc d"),
    ],
)
def test_html_becomes_the_authors_own_words(read, html, text):
    assert read(topic(post(1, cooked=html)))["text"] == [text]


def test_html_past_the_limit_is_rejected(read):
    result = read(topic(post(1, cooked="<div>" * 100_000), post(2)))
    assert (result["id"], "HTML tags" in result.rejects[0].reason) == (["102"], True)


def test_a_topic_that_holds_only_some_posts_says_so(read):
    partial = topic(post_stream={"posts": [post(1)], "stream": [101, 102]})
    assert "only some" in read(partial).notes[0]
