import json

import pytest

from harken.corpus.errors import UsageError
from tests.helpers import json_lines

POSTS = [{"id": i, "text": f"post {i}", "user": {"screen_name": "ann"}} for i in range(3)]
SAVED = {
    "list": json.dumps(POSTS),
    "indented list": json.dumps(POSTS, indent=2),
    "list with a post to a line": "[\n" + ",\n".join(map(json.dumps, POSTS)) + "\n]",
    "envelope": json.dumps({"count": 3, "posts": POSTS}, indent=2),
    "answer": json.dumps({"status": 200, "message": "OK", "data": POSTS}),
    "counted": json.dumps({"meta": {"result_count": 3}, "posts": POSTS}),
    "wrapped lines": '{"posts": [' + ",\n".join(map(json.dumps, POSTS)) + "]}",
    "pages": json_lines([{"results": POSTS[:2]}, {"results": POSTS[2:]}]),
    "indented objects": "\n".join(json.dumps(post, indent=2) for post in POSTS),
    "blank lines and crlf": json_lines(POSTS).replace("\n", "\r\n\r\n"),
    "utf-16": json_lines(POSTS).encode("utf-16"),
    "utf-8 with a mark": json_lines(POSTS).encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_json_gives_the_same_posts(read, name):
    result = read(SAVED[name])
    assert (result["id"], result["author"]) == (["0", "1", "2"], ["ann"] * 3)
    assert not result.rejects


def test_odd_characters_are_replaced_and_the_post_kept(read):
    content = '{"text": "ok\\ud800bad"}\n{"text": "a\\u0000b"}\n{"text": "one\u2028line", "n": NaN}'
    assert read(content)["text"] == ["ok\ufffdbad", "a\ufffdb", "one\u2028line"]


@pytest.mark.parametrize("line", [1, 2, 60_000])
def test_one_broken_line_costs_only_itself(read, line):
    lines = [f'{{"id": {i}, "text": "a post that fills some of its line"}}' for i in range(60_000)]
    lines[line - 1] = '{"id": 1, "text": "cut of'
    result = read("\n".join(lines))
    assert result.rejected_lines == [line]
    assert result["line"] == [number for number in range(1, 60_001) if number != line]


def test_what_is_no_post_is_rejected_without_being_quoted(read):
    deep = '{"text": "secret", "n": ' + "[" * 5000 + "]" * 5000 + "}"
    result = read(f'{{"text": "a"}}\n"secret"\n{{"text": ["secret"]}}\n{deep}\n')
    assert result.rejected_lines == [2, 3, 4]
    assert "nested too deeply" in str(result.rejects)
    assert "secret" not in str(result.rejects)


@pytest.mark.parametrize("platform", [{}, {"subreddit": "garden"}])
def test_replies_inside_a_post_are_not_lost_unseen(read, platform):
    result = read([{"id": 1, "title": "Hi", "body": None, "comments": [{"body": "a"}]} | platform])
    assert (result["title"], "inside comments" in result.rejects[0].reason) == (["Hi"], True)


def test_an_overlong_line_is_rejected(read, monkeypatch):
    monkeypatch.setattr("harken.corpus.reading.containers.json_lines.CHUNK_CHARACTERS", 30)
    monkeypatch.setattr("harken.corpus.reading.containers.json_lines.RECORD_CHARACTERS", 100)
    result = read([{"text": "a"}, {"text": "x" * 500}, {"text": "b"}])
    assert (result["line"], result.rejected_lines) == ([1, 3], [2])


def test_a_field_that_comes_late_is_read(read):
    early = [{"text": "x" * 100} for _ in range(30_000)]
    assert read([*early, {"text": "last", "author": "ann"}])["author"][-1] == "ann"


def test_a_long_list_streams_across_its_buffers(read, monkeypatch):
    monkeypatch.setattr("harken.corpus.reading.containers.json_document.CHUNK_CHARACTERS", 37)
    posts = [{"id": i, "text": "é" * i + "!", "edited": False} for i in range(200)]
    result = read(json.dumps(posts, indent=1))
    assert result["text"] == [post["text"] for post in posts]
    assert result["line"] == [2 + 5 * i for i in range(200)]


@pytest.mark.parametrize("cut", [1, 2, 20])
def test_a_list_that_is_cut_off_is_never_a_silent_prefix(read, cut):
    with pytest.raises(UsageError, match="input is cut off"):
        read(json.dumps(POSTS, indent=2)[:-cut])
