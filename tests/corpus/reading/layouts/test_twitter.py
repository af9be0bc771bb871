import json

import pytest

from harken.corpus.errors import UsageError
from tests import helpers
from tests.helpers import as_csv, write

V1 = {
    "id": 1.2e18,
    "id_str": "1200000000000000001",
    "text": "Rain &amp; more rain",
    "created_at": "Fri Mar 01 09:30:00 +0000 2024",
    "in_reply_to_status_id_str": "7",
    "favorite_count": 4,
    "user": {"screen_name": "ann", "followers_count": 9, "default_profile": True, "url": None},
}
USER = {"id": "5", "username": "ann", "public_metrics": {"followers_count": 9}}
V2 = {
    "id": "12",
    "author_id": "5",
    "text": "Still raining",
    "conversation_id": "7",
    "referenced_tweets": [{"type": "replied_to", "id": "8"}, {"type": "quoted", "id": "9"}],
    "public_metrics": {"like_count": 4, "reply_count": 1},
}


def test_v1_gives_replies_counts_and_account_fields(read):
    result = read([V1])
    expected = {"id": V1["id_str"], "text": "Rain & more rain", "parent": "7", "author": "ann"}
    expected |= {"votes": 4, "followers": 9, "default_profile": True, "profile_url": False}
    assert read([{"results": [V1], "next": "x"}]).posts == result.posts
    assert {name: result[name][0] for name in expected} == expected


def test_v1_skips_retweets_and_notices_and_reads_long_tweets_whole(read):
    long = V1 | {"extended_tweet": {"full_text": "All of it"}, "quoted_status": V1}
    result = read([{"limit": {"track": 1}}, V1 | {"retweeted_status": V1}, long, {"what": 1}])
    assert result["text"] == ["All of it"]
    assert (result.skips, result.rejected_lines) == ({"system notice": 1, "retweet": 1}, [4])


def test_v2_reads_alike_as_pages_flattened_and_streamed(read):
    includes = {"users": [USER], "tweets": [V2 | {"id": "9", "text": "Someone else's"}]}
    page, empty = {"data": [V2], "includes": includes}, {"meta": {"result_count": 0}}
    paged = read([page, empty])
    assert (paged["author"], paged["parent"], paged["followers"]) == (["ann"], ["8"], [9])
    assert read([V2 | {"author": USER}]).posts == paged.posts
    assert read([{"data": V2, "includes": includes}]).posts == paged.posts
    assert read(json.dumps(page, indent=2)).posts == paged.posts


def test_v2_skips_retweets_and_reads_long_tweets_whole(read):
    retweet = V2 | {"referenced_tweets": [{"type": "retweeted", "id": "1"}]}
    result = read([{"data": [retweet, V2 | {"note_tweet": {"text": "All of it"}}]}])
    assert (result["text"], result.skips) == (["All of it"], {"retweet": 1})


def test_one_misshapen_tweet_does_not_cost_its_page(read):
    result = read([{"data": [V2, {"id": "1"}, V2 | {"id": "13"}]}])
    assert (result["id"], result.rejected_lines) == (["12", "13"], [1])


def test_an_archive_gives_its_owners_tweets_and_no_private_messages(tmp_path):
    tweets = [{"id_str": "1", "full_text": "Mine"}, {"id_str": "2", "full_text": "RT @bo: His"}]
    parts = {
        "tweets": [{"tweet": tweet | {"favorite_count": "3"}} for tweet in tweets],
        "account": [{"account": {"username": "ann"}}],
        "direct_messages": [{"text": "Private"}],
    }
    for name, records in parts.items():
        content = f"window.YTD.{name}.part0 = {json.dumps(records, indent=2)}"
        write(tmp_path / "data" / f"{name}.js", content)
    result = helpers.read(tmp_path)
    assert (result["text"], result["author"], result["votes"]) == (["Mine"], ["ann"], [3])
    assert result.skips == {"retweet": 1}


def test_a_label_added_to_a_tweet_is_read(read):
    assert read([V1 | {"label": "Red"}])["label"] == ["red"]
    with pytest.raises(UsageError, match="no risk"):
        read([V1], columns={"label": "risk"})
    assert read([V1 | {"risk": 1}], columns={"label": "risk"})["label"] == ["1"]


def test_a_csv_of_tweets_is_a_table(read):
    result = read(as_csv([{"id_str": "1", "full_text": "Hi", "screen_name": "ann", "user": "{}"}]))
    assert (result["source"], result["author"]) == (["table"], ["ann"])
