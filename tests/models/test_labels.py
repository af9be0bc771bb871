"""From posts and files of labels to examples, levels and folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harken.corpus.errors import UsageError
from harken.models.validation.folds import Folds
from harken.models.validation.groups import connect
from tests.helpers import as_csv, json_lines, write
from tests.labelled import forum, setup

LONG = "A long account of one difficult week, which somebody has posted in two places at once."


def labels_of(found):
    return dict(zip(found.study.examples.last("id"), found.dataset.labels, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "id,label\n0-0,Red \n0-1,\nabsent,red\n",
        "Corrections\n\nPost ID;Label;Notes\r\n0-0;RED;x\r\n0-1\r\nabsent;red;\r\n".encode(
            "utf-16"
        ),
        "source\tid\tauthor\tlabel\ntable\t0-0\tanyone\tred\nreddit\t0-1\t\tgreen\n",
        json_lines([{"id": "0-0", "label": "red"}, {"id": "0-1"}, {"id": 7, "label": "red"}]),
    ],
)
def test_a_later_label_wins_and_an_empty_one_says_nothing(tmp_path, content):
    files = [write(tmp_path / "a.csv", "id,label\n0-0,amber\n0-2,green\n")]
    found = setup(tmp_path, forum(), labels=[*files, write(tmp_path / "b.txt", content)])
    assert [labels_of(found)[f"0-{i}"] for i in range(4)] == ["red", "amber", "green", "green"]
    assert found.notes == ["1 labels match no post as it was read"]
    assert found.study.levels == ["green", "amber", "red"]


TIMED = "id,label,label_decided_at\n"


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        (f"{TIMED}0-1,green,2026-01-01T09:00Z", f"{TIMED}0-1,red,2026-01-01T09:00:00.001Z", "red"),
        (f"{TIMED}0-1,green,2026-01-01T10:00+02:00", f"{TIMED}0-1,red,2026-01-01 09:00", "red"),
        # After an undo, the post's own label stands.
        (f"{TIMED}0-1,red,2026-01-01T09:00Z", f"{TIMED}0-1,,2026-01-02T09:00Z", "amber"),
        ("id,label\n0-1,green", f"{TIMED}0-1,red,2026-01-01T09:00Z", "red"),
    ],
)
def test_the_newest_decision_wins_in_any_order_of_files(tmp_path, older, newer, expected):
    files = [write(tmp_path / "labels.csv", older), write(tmp_path / "labels (1).csv", newer)]
    for order in (files, files[::-1]):
        found = setup(tmp_path, forum(), labels=order)
        assert labels_of(found)["0-1"] == expected
        notes = " ".join(found.notes)
        assert ("1 labels with no time gave way" in notes) == (TIMED not in older)


def test_a_mark_that_an_untimed_download_only_repeats_is_no_new_decision(tmp_path):
    header = "source,kind,id,text_mark,label,handled\n"
    files = [
        write(tmp_path / f"labels-2026-01-0{day}T090000.csv", f"{header}table,post,0-1,,{label},")
        for day, label in enumerate(["green", "red", "green"], 1)
    ]
    assert labels_of(setup(tmp_path, forum(), labels=files))["0-1"] == "red"


def test_an_edit_is_one_example_and_two_files_that_count_from_one_are_two(tmp_path):
    dated = {"id": "e", "created_at": "2024-03-01 10:00", "label": "red"}
    posts = [
        *forum(),
        dated | {"text": "the edit", "edited_at": "2024-03-02 10:00"},
        dated | {"text": "the first wording"},
        {"id": "1", "text": "one file's first row", "label": "red"},
        {"id": "1", "text": "another's first row", "label": "green"},
        forum()[0],
    ]
    texts = setup(tmp_path, posts).study.examples.texts()
    assert len(texts) == 93 and "the edit" in texts and "the first wording" not in texts
    with pytest.raises(UsageError, match="several posts share"):
        setup(tmp_path, posts, labels=[write(tmp_path / "l.csv", "id,label\n1,red\n")])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda i, p: p | {"label": None}, {}, "No post has a label"),
        (lambda i, p: p | {"label": "red"}, {}, 'Every label is "red"'),
        (lambda i, p: p | {"label": "ab"[i % 2]}, {}, "--levels LOW,MIDDLE,HIGH"),
        (lambda i, p: p | {"label": p["text"]}, {}, "look like texts"),
        (lambda i, p: p | {"label": "crisis"} if i < 2 else p, {}, '"crisis" has 2 labelled'),
        (lambda i, p: p | {"author": "a"} if i % 3 == 2 else p, {}, '"red" has 30 labelled, all'),
        (lambda i, p: p, {"levels": "green,amber,red,crisis"}, '"crisis" has 0'),
        (lambda i, p: p, {"levels": "Green, Red"}, r'"amber" \(30\)'),
        (lambda i, p: p, {"levels": "red,red"}, "different labels"),
        (lambda i, p: p, {"folds": "split"}, "names the column split"),
        (lambda i, p: p | {"f": i % 3}, {"folds": "f"}, "cannot be learned"),
        (lambda i, p: p, {"folds": "1"}, "from 2"),
    ],
)
def test_refusals_name_the_cause_and_quote_no_post(tmp_path, change, options, message):
    with pytest.raises(UsageError, match=message) as error:
        setup(tmp_path, [change(i, post) for i, post in enumerate(forum())], **options)
    assert "week" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,verdict\n0-0,red\n", "--column label=NAME"),
        ("label,notes\nred,x\n", "does not say what its labels are for"),
        ("id,label\n1.2316E+18,red\n", "l.csv:2: a spreadsheet has rounded"),
        (f"{TIMED}0-0,red,03/04/2026\n", "l.csv:2: label_decided_at is not a time"),
        ("id,label\n0-0,red\n,red\n", "l.csv:3: the label has no id"),
    ],
)
def test_a_file_of_labels_that_cannot_be_used(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        setup(tmp_path, forum(), labels=[write(tmp_path / "l.csv", content)])


def test_no_fold_splits_an_author_or_a_long_duplicate(tmp_path):
    copies = [
        {"id": f"c{i}", "text": text, "label": "amber"}
        for i, text in enumerate([LONG, LONG.upper(), LONG.replace(" ", "  ") + "!"])
    ]
    thanks = [{"id": f"t{i}", "text": "Thank you", "label": "green"} for i in range(20)]
    study = setup(tmp_path, [*forum(), *copies, *thanks]).study
    folds = dict(zip(study.examples.last("id"), study.folds.fold, strict=True))
    assert all(len({folds[f"0-{3 * a + i}"] for i in range(3)}) == 1 for a in range(30))
    assert folds["c0"] == folds["c1"] == folds["c2"]
    assert len({folds[post["id"]] for post in thanks}) > 1


def test_folds_and_groups_from_columns(tmp_path):
    posts = [post | {"Team": i // 9, "label": None} for i, post in enumerate(forum())]
    rows = [{"id": p["id"], "level": p["label"], "k": i // 18} for i, p in enumerate(forum())]
    rows[0]["k"] = 1
    labels = [write(tmp_path / "l.csv", as_csv(rows))]
    found = setup(tmp_path, posts, "tfidf", labels, ["team"], {"label": "level"}, folds="k")
    folds = found.study.folds
    assert (len(folds), len(set(folds.groups))) == (5, 10)
    assert "1 groups lie in several of the given folds" in found.dataset.account.card_notes[0]
    assert [len(rows) for rows in folds.split(1)] == [90 - 18 - 9, 19]
    assert len(setup(tmp_path, forum(), folds="loo").study.folds) == 30


def test_a_grouping_that_chains_or_splits_authors_is_reported(tmp_path):
    posts = [post | {"thread": (i + 1) // 3 if i < 45 else -i} for i, post in enumerate(forum())]
    assert "chains 45 of 90" in setup(tmp_path, posts, group_by=["author", "thread"]).notes[0]
    assert "add --group-by author" in setup(tmp_path, posts, group_by=["thread"]).notes[0]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 15)), min_size=20, max_size=60))
def test_every_example_is_tested_once_and_never_beside_its_group(rows):
    y, groups = np.array([r[0] for r in rows]), connect([[r[1]] for r in rows])
    folds = Folds.stratified(y, groups, 4, 0) if groups.max() else Folds.given([0] * len(y), groups)
    splits = [folds.split(number) for number in range(len(folds))]
    assert sorted(np.concatenate([tested for _, tested in splits])) == list(range(len(y)))
    for learned, tested in splits:
        assert len(learned) + len(tested) == len(y)
        assert set(groups[learned]).isdisjoint(groups[tested])


def test_authors_and_timelines_are_levels_of_the_same_mechanism(tmp_path):
    posts = [
        post | {"created_at": f"2024-03-{21 - 10 * (i % 3):02}", "label": None}
        for i, post in enumerate(forum())
    ]
    rows = [{"author": f"writer0-{a}", "label": a % 2} for a in range(20)]
    recipe = write(tmp_path / "r.toml", 'base = "tfidf"\nlevel = "author"\ndays = 15')
    examples = setup(
        tmp_path, posts, recipe, [write(tmp_path / "l.csv", as_csv(rows))]
    ).study.examples
    assert len(examples) == 20 and examples.each("id")[0] == ["0-2", "0-1", "0-0"]
    assert examples.narrowed(15, False).each("id")[0] == ["0-1", "0-0"]

    recipe = write(tmp_path / "r.toml", 'base = "tfidf"\nlevel = "timeline"')
    posts = [p | {"label": i // 3 % 2 if i % 3 == 0 else None} for i, p in enumerate(posts)]
    found = setup(tmp_path, [*posts, {"text": "By nobody", "label": 1}], recipe)
    assert list(found.study.examples.start - found.study.examples.first) == [2] * 30
    assert "1 labelled posts have no author, and were left out" in found.notes


def test_rows_that_share_an_id_lose_nothing_unseen(tmp_path):
    day = {"id": "x", "created_at": "2024-01-01"}
    posts = [
        *forum(),
        day | {"author": "ann", "text": "one forum", "label": "red"},
        day | {"author": "bob", "text": "another forum", "label": "green"},
        {"id": "r", "parent": "x", "text": "To whom?"},
        *({"text": "the same", "label": label} for label in ("red", "red", "green")),
    ]
    found = setup(tmp_path, posts)
    assert len(found.study.y) == 93 and not any(found.study.examples.replies)
    assert [note[:22] for note in found.notes] == [
        "2 labelled rows repeat",
        "1 posts were given dif",
        "some replies were left",
    ]


def test_a_correction_keeps_its_group_and_an_id_in_doubt_is_refused(tmp_path):
    rows = [{"id": p["id"], "label": p["label"], "team": i // 9} for i, p in enumerate(forum())]
    files = [
        write(tmp_path / "a.csv", as_csv(rows)),
        write(tmp_path / "b.csv", "id,label\n0-0,red"),
    ]
    assert len(set(setup(tmp_path, forum(), "tfidf", files, ["team"]).study.folds.groups)) == 10
    with pytest.raises(UsageError, match="could hold the id: id, post_id"):
        setup(tmp_path, forum(), labels=[write(tmp_path / "c.csv", "id,post_id,label\n1,0-0,red")])


def test_no_message_lists_authors_or_a_stray_text(tmp_path):
    with pytest.raises(UsageError, match="authors' names"):
        setup(tmp_path, [post | {"label": post["author"]} for post in forum(30)])
    with pytest.raises(UsageError, match="1 of several words"):
        setup(tmp_path, [*forum(), {"text": "x", "label": "I feel low"}])
