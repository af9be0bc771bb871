"""Long and repeated texts pass through reading and planning in pieces of bounded size."""

import io
import unicodedata
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.reader import Reader
from harken.featurize.text.cleaning import Cleaning
from tests.corpus.store.nights import Nights
from tests.helpers import write

MEGABYTE = 1 << 20


def batch_sizes(path):
    batches = Reader().read(expand([str(path)]))
    return [len(batch.posts) + len(batch.rejected) for batch in batches]


def workbook_of_one_text(path, text, rows):
    """As Excel saves it: the text is stored once, and each cell refers to it."""
    saved = io.BytesIO()
    openpyxl.Workbook().save(saved)
    cells = "".join(
        f'<row r="{row}"><c r="A{row}" t="s"><v>{int(row > 1)}</v></c></row>'
        for row in range(1, rows + 2)
    )
    own = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>text</t></si><si><t>{text}</t></si></sst>",
    }
    with zipfile.ZipFile(saved) as empty, zipfile.ZipFile(path, "w") as workbook:
        parts = {name: empty.read(name) for name in empty.namelist()} | own
        for name, content in parts.items():
            workbook.writestr(name, content)
    return path


@pytest.mark.parametrize("store_schema", [True, False])
def test_parquet_of_one_long_text_is_decoded_in_small_batches(tmp_path, store_schema):
    texts = pa.DictionaryArray.from_arrays([0] + [1] * 150, ["Short", "x" * MEGABYTE])
    pq.write_table(pa.table({"text": texts}), tmp_path / "input", store_schema=store_schema)
    before = pa.total_allocated_bytes()
    rows = 0
    for batch in Reader().read(expand([str(tmp_path / "input")])):
        assert pa.total_allocated_bytes() - before < 100 * MEGABYTE
        assert len(batch.rejected) < 10
        rows += len(batch.posts) + len(batch.rejected)
    assert rows == 151


def test_a_workbook_of_long_texts_comes_in_small_batches(tmp_path):
    sizes = batch_sizes(workbook_of_one_text(tmp_path / "input", "x" * 200_000, 60))
    assert sum(sizes) == 60
    assert max(sizes) < 25


def test_a_workbook_that_would_fill_memory_is_refused_unloaded(tmp_path):
    with pytest.raises(UsageError, match="Save it as CSV"):
        batch_sizes(workbook_of_one_text(tmp_path / "input", "x" * MEGABYTE, 1000))


def test_long_posts_are_settled_alike_when_sorted_in_turns(tmp_path, monkeypatch):
    monkeypatch.setattr("harken.corpus.store.contested._TURN_BYTES", 50_000)
    nights = Nights(tmp_path)

    def posts(letter, day):
        edit = {"text": letter * 20_000, "edited_at": f"2024-03-0{day}"}
        return [{"id": number} | edit for number in range(3)]

    assert nights.run(posts("a", 1) * 2).scored == 3
    assert nights.run(posts("b", 2), posts("c", 4), posts("d", 3)).scored == 3
    assert nights["text"] == ["c" * 20_000] * 3


@pytest.mark.parametrize("marks", ["\u0316\u0301", "\u0f73\u0301", "\uff9e\u0301"])
def test_no_long_run_of_marks_is_sorted_whole(tmp_path, monkeypatch, marks):
    lengths = []
    whole = unicodedata.normalize

    def measured(form, text):
        lengths.append(len(text))
        return whole(form, text)

    monkeypatch.setattr(unicodedata, "normalize", measured)
    path = write(tmp_path / "input", f"text,label\nHelp {marks * 5000} me,x{marks * 5000}\n")
    [batch] = Reader().read(expand([str(path)]))
    cleaned = Cleaning()(batch.posts["text"][0].as_py())
    assert (cleaned[:5], cleaned[-3:]) == ("Help ", " me")
    assert max(lengths) < 300


def test_an_entity_of_thousands_of_digits_costs_no_post():
    assert Cleaning()(f"Help &#{'1' * 5000}; me") == "Help \ufffd me"


def test_a_time_of_hundreds_of_digits_is_rejected(read):
    result = read(f"text,created_at\na,{'1' * 400}\nb,2024-03-01\n")
    assert (result["text"], result.rejected_lines) == (["b"], [2])
