import json

from tests import helpers
from tests.helpers import write

MESSAGE = """<?xml version="1.0" encoding="UTF-8"?>
<response status="success"><message>
  <id type="int">{id}</id><subject type="string">{subject}</subject>
  <body type="string">&lt;BLOCKQUOTE&gt;Hers&lt;/BLOCKQUOTE&gt;&lt;P&gt;Mine&lt;/P&gt;</body>
  <post_time>2015-05-01T03:00:00+00:00</post_time><kudos><count type="int">2</count></kudos>
  <author href="/users/id/7"/><board href="/boards/id/Tough_times"/><thread href="/threads/id/1"/>
  {parent}
</message></response>"""


def test_clpsych_2016(tmp_path):
    parent = '<parent href="/messages/id/1"/>'
    write(tmp_path / "posts/post-1.xml", MESSAGE.format(id=1, subject="Hi", parent="<parent/>"))
    write(tmp_path / "posts/post-2.xml", MESSAGE.format(id=2, subject="Re: Hi", parent=parent))
    write(tmp_path / "posts/post-3.xml", '<response status="error"><error/></response>')
    write(tmp_path / "posts/post-4.xml", "<response><message>")
    write(tmp_path / "labels.tsv", "2\tamber\tunderserved\n")
    result = helpers.read(tmp_path)
    assert (result["text"], result["title"]) == (["Mine"] * 2, ["Hi", None])
    assert (result["label"], result["parent"]) == ([None, "amber"], [None, "1"])
    assert (result["author"][0], result["community"][0], result["votes"][0]) == (
        "7",
        "Tough_times",
        2,
    )
    assert (result.skips, len(result.rejects)) == ({"system notice": 1}, 1)


def test_clpsych_2021(read):
    tweets = [{"id": i, "text": "Rain", "created_at": "2021-01-25 10:34:58 UTC"} for i in "ab"]
    result = read([{"id": "u1", "label": True, "date_of_attempts": None, "tweets": tweets}])
    assert (result["id"], result["author"]) == (["a", "b"], ["u1"] * 2)
    assert (result["label"], result["author_label"]) == ([None] * 2, ["true"] * 2)


def test_clpsych_2022(tmp_path):
    rows = "postid\tdate\tlabel\ttitle\tcontent\na\t2020-01-02\t0\tHi\t\nb\t2020-01-03\tIS\t\tOh\n"
    write(tmp_path / "t9.tsv", rows)
    users = {"41": {"risk_level": "Moderate", "timelines": ["t9"]}}
    write(tmp_path / "train_users.json", json.dumps(users))
    result = helpers.read(tmp_path)
    assert (result["timeline"], result["author"]) == (["t9"] * 2, ["41"] * 2)
    assert (result["label"], result["author_label"]) == (["o", "is"], ["moderate"] * 2)


def test_lt_edi(read):
    for header in ("PID\tText data\tLabel", "Pid\ttext data\tClass labels"):
        result = read(f'{header}\np_1\t"Two\nlines"\tnot depression\n')
        assert (result["id"], result["label"]) == (["p_1"], ["not depression"])
