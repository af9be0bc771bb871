import io
import unicodedata
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import POST_CHARACTERS
from tests.helpers import as_csv

ROWS = [
    {"Post ID": "1", "Author": "zoë", "Created At": "2024-03-01 09:30", "Body": "A naïve café"},
    {"Post ID": "2", "Author": "sam", "Created At": "2024-03-21", "Body": 'It’s "fine";\nor, not'},
]
CSV = as_csv(ROWS, lineterminator="\n")


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def without_lines(result):
    assert not result.rejects
    return [post | {"line": None} for post in result.posts]


RESAVED = {
    "utf-8 with a mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "big-endian utf-16": b"\xfe\xff" + CSV.encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "accents apart": unicodedata.normalize("NFD", CSV),
    "no-break spaces": CSV.replace("A naïve", "A\u00a0naïve"),
    "ids with a point": CSV.replace("\n1,", "\n1.0,"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "semicolons": as_csv(ROWS, delimiter=";"),
    "tabs": as_csv(ROWS, delimiter="\t"),
    "pipes": as_csv(ROWS, delimiter="|"),
    "sep line": "sep=;\n" + as_csv(ROWS, delimiter=";"),
    "title rows": "Post\nExported by:,someone,,\n\n" + CSV,
    "blank rows": CSV.replace("\n2,", "\n\n,,,\n  \n2,") + "\n\n",
    "header twice": CSV.replace("\n2,", "\nPost ID,Author,Created At,Body\n2,"),
    "spaces": CSV.replace("Post ID,Author", " POST_ID , author").replace("sam,", " sam , "),
    "empty column": as_csv([row | {"": ""} for row in ROWS]),
    "us dates": CSV.replace("2024-03-01 09:30", "3/1/24 9:30 AM").replace("2024-03-21", "3/21/24"),
    "excel": workbook([["Report"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
    "parquet": parquet(**{name: [row[name] for row in ROWS] for name in ROWS[0]}),
    "json lines": ROWS,
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_table_gives_the_same_posts(read, name):
    clean = read(CSV)
    assert clean["text"] == [row["Body"] for row in ROWS]
    assert without_lines(read(RESAVED[name])) == without_lines(clean)


def test_values_stay_as_typed(read):
    result = read("id,text\n007,NA\n1e5,null\n1294030472427835393,None\n")
    assert result["id"] == ["007", "1e5", "1294030472427835393"]
    assert result["text"] == ["NA", "null", "None"]


def test_rounded_ids_are_rejected_with_the_cause(read):
    for content in (
        "id,text\n1.2316E+18,one\n1.2316E+18,two\n5,three\n",
        workbook([["id", "text"], [1.2316e18, "one"], [1.2316e18, "two"], [5, "three"]]),
    ):
        result = read(content)
        assert result["id"] == ["5"]
        assert ["spreadsheet has rounded" in reject.reason for reject in result.rejects] == [1, 1]


def test_ids_derive_from_the_content_and_never_change(read):
    first, second, again = read("author,text\nann,hello\nbob,hello\nann,hello\n")["id"]
    assert first == again != second
    assert read([{"text": "hello", "author": "ann", "id": None}])["id"] == [first]
    assert first == "e2c542f96cab92e5d2257e55"


def test_a_title_is_scored_over_a_missing_body(read):
    bodies = ["[removed]", "[deleted]", "", " ", None]
    result = read([{"title": t, "text": body} for t in ("A title", None) for body in bodies])
    assert list(zip(result["title"], result["text"], strict=True)) == [("A title", None)] * 5
    assert result.skips == {"no text": 5}


def test_deleted_and_blank_authors_are_nobody(read):
    assert read("author,text\n[deleted],a\n,b\n ,c\nNA,d\n1.23E+18,e\n")["author"] == [None] * 5


def test_labels_are_one_class_in_any_case(read):
    result = read("text,label\na,Red\nb,red. \nc,\nd,1.0\ne,none\n")
    assert result["label"] == ["red", "red", None, "1", "none"]


def test_two_candidates_for_the_text_need_a_choice(read):
    content = "id,body,content\n1,a,b\n"
    with pytest.raises(UsageError, match=r"body, content.*--column"):
        read(content)
    assert read(content, columns={"text": "Content"})["text"] == ["b"]
    with pytest.raises(UsageError, match="Rename one"):
        read("id,text,text\n1,a,b\n")


def test_an_unknown_text_column_is_never_replaced_by_the_title(read):
    content = "id,title,story\n1,a,b\n"
    with pytest.raises(UsageError, match=r"id, title, story.*--column text="):
        read(content)
    assert read(content, columns={"text": "story"})["text"] == ["b"]
    titles = read(content, columns={"text": "title"})
    assert (titles["title"], titles["text"]) == ([None], ["a"])


def test_a_column_that_is_not_there_is_named(read):
    with pytest.raises(UsageError, match="no column Who"):
        read("id,text\n1,a\n", columns={"author": "Who"})


def test_a_file_without_a_header_is_not_quoted(read):
    with pytest.raises(UsageError, match="first row") as error:
        read("1,I feel alone\n2,message\n")
    assert "alone" not in str(error.value)


@pytest.mark.parametrize(
    "content",
    [
        ",type,story\n0,post,so alone\n1,comment,hang on\n",
        "id,role,type,story\n1,user,message,so alone\n",
        "101,user,so alone\n",
        'id;story\n1;"School, class, time, so alone"\n',
    ],
)
def test_a_post_is_never_taken_for_the_header_or_shown_as_one(read, content):
    with pytest.raises(UsageError, match="--column text=") as error:
        read(content)
    assert "alone" not in str(error.value)


def test_joined_exports_read_only_if_their_headers_agree(read):
    assert read("id,text\n1,a\n\ufeffid,text\n2,b\n")["text"] == ["a", "b"]
    with pytest.raises(UsageError, match="second header"):
        read("id,text\n1,a\nid,author,text\n2,ann,b\n")


def test_line_breaks_in_quotes_do_not_move_the_header(read):
    assert read('id,text\n1,"a\ndate, time, subject, message\nb"\n')["id"] == ["1"]
    assert read('id,"Post\ntext"\n1,a\n')["line"] == [3]


@pytest.mark.parametrize("before", ["alice,Nice day", 'alice,"Nice day', "alice"])
def test_valid_rows_after_a_short_or_broken_one_are_read(read, before):
    result = read(f"author,text,label\n{before}\nbob99,I want to die,red\nc d,Fine,green\n")
    assert result["author"][-2:] == ["bob99", "c d"]
    assert result["label"][-2:] == ["red", "green"]
    assert set(result.rejected_lines) <= {2}


@pytest.mark.parametrize("text", ["I feel so low today €5", "a → b™", "мне грустно"])
def test_utf_8_is_never_taken_for_windows_1252(read, text):
    assert read(f"id,text\n1,{text}\n")["text"] == [text]


def test_an_edited_flag_costs_no_post(read):
    assert read("text,edited\na,yes\nb,0\n")["edited_at"] == [None, None]


def test_one_column_needs_no_quotes(read):
    assert read('text\nwell, yes; no\n"two\nlines"\n')["text"] == ["well, yes; no", "two\nlines"]


def test_megabytes_of_quoted_line_breaks_stay_whole(read):
    rows = [{"id": str(i), "text": f'{i} says "hi",\n' * 20 + "end"} for i in range(12_000)]
    result = read(as_csv(rows))
    assert result["text"] == [row["text"] for row in rows]
    assert result["line"][-1] == 2 + 21 * 11_999


def test_a_stray_quote_costs_only_its_own_row(read):
    result = read('id,text\n1,one\n2,"never closed\n3,three\n4,"four, quoted"\n5,"open\n6,six\n')
    assert result["id"] == ["1", "3", "4", "6"]
    assert result.rejected_lines == [3, 6]


def test_quotes_mean_nothing_in_an_unquoted_tsv(read):
    texts = ['"I am done', "plain", 'he said no"', '"Fine" she said']
    content = "id\ttext\n" + "".join(f"{i}\t{text}\n" for i, text in enumerate(texts))
    assert read(content)["text"] == texts


def test_rows_of_the_wrong_width_are_rejected_not_shifted(read):
    result = read("id,text,label\n1,well, yes,red\n2,short\nstray line\n3,fine,red,,\n")
    assert result["text"] == ["short", "fine"]
    assert result.rejected_lines == [2, 4]


def test_an_overlong_post_is_rejected_and_the_rest_go_on(read):
    result = read(f"id,text\n1,{'x' * 1_000_000}\n2,{'é' * POST_CHARACTERS}\n")
    assert result["id"] == ["2"]
    assert [(r.line, "longer than" in r.reason) for r in result.rejects] == [(2, True)]


def test_an_overlong_row_is_rejected(read, monkeypatch):
    monkeypatch.setattr("harken.corpus.reading.containers.delimited.RECORD_CHARACTERS", 100)
    result = read(f"id,text\n1,{'x' * 250}\n2,fine\n")
    assert (result["line"], result.rejected_lines) == ([3], [2])


def test_one_damaged_byte_does_not_change_the_encoding(read):
    result = read("id,text\n1,It’s a café\n2,cut ".encode() + b"\xe9 off\n")
    assert result["text"] == ["It’s a café", "cut \ufffd off"]
    assert "--encoding" in result.notes[0]


def test_another_encoding_can_be_named(read):
    with pytest.raises(UsageError, match="--encoding"):
        read("text\nabc\n", encoding="utf-16")
    assert read("text\nпривет\n".encode("cp1251"), encoding="cp1251")["text"] == ["привет"]


def test_an_unreadable_count_never_costs_a_post(read):
    result = read('text,votes\na,"1,234"\nb,3.0\nc,many\nd,NA\ne,-2\n')
    assert result["votes"] == [1234, 3, None, None, -2]
    assert "votes was left empty" in result.notes[0]


def test_a_date_and_a_time_in_two_columns_are_joined(read):
    result = read("date,time,text\n2024-03-01,21:15,a\n")
    assert result["created_at"] == [datetime(2024, 3, 1, 21, 15, tzinfo=UTC)]


def test_every_sheet_with_posts_is_read(read):
    when = datetime(2024, 3, 1, 9, 30)
    sheets = [["id", "date", "text"], [7, when, 42]], [["Notes"]], [["text"], ["second sheet"]]
    result = read(workbook(*sheets))
    assert result["text"] == ["42", "second sheet"]
    assert (result["id"][0], result["created_at"][0]) == ("7", when.replace(tzinfo=UTC))
    assert "no text column" in result.notes[0]


def test_parquet_types_are_converted(read):
    result = read(
        parquet(
            id=[2**62, 2],
            parent_id=[None, 7.0],
            text=pa.array(["a", "b"]).dictionary_encode(),
            created_at=pa.array([1709251200 * 10**9 + 5, None], pa.timestamp("ns", "Asia/Tokyo")),
            vector=[[0.5], [0.25]],
        )
    )
    assert (result["id"], result["parent"]) == ([str(2**62), "2"], [None, "7"])
    assert result["created_at"] == [datetime(2024, 3, 1, tzinfo=UTC), None]


def test_a_quiet_night_is_no_error(read):
    for content in ("\n", "id,text\n", "[]", '{"posts": []}', parquet(text=pa.array([], "str"))):
        assert read(content).posts == []


def test_a_site_supplies_links(read):
    content = "id,link,text\na b,,x\n2,/t/2,y\n3,javascript:go(),z\n"
    assert read(content, site="https://example.org/p/{id}")["link"] == [
        "https://example.org/p/a%20b",
        "https://example.org/t/2",
        "javascript:go()",
    ]
