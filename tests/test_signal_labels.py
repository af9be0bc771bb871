"""The labelled passages of `bench.signals`, which must stay findable and hold no text."""

from hypothesis import given
from hypothesis import strategies as st

from bench.signals.labels import read_labels
from bench.signals.passages import key_of, split_post


def test_the_labels_hold_only_keys_and_codes():
    labels = read_labels()
    assert list(labels) == ["key", "split", "round", "stratum", "codes", "again"]
    assert labels.key.str.fullmatch("[0-9a-f]{16}").all() and labels.key.is_unique
    codes = r"(N|(PI|I)?S?H?O?D?J?T?U?)\??"
    assert labels.codes.str.fullmatch(codes).all() and (labels.codes != "").all()
    assert labels.again.str.fullmatch(codes).all()
    assert labels.stratum.nunique() < 30


def test_no_model_chose_a_dev_or_test_passage():
    held_out = read_labels().query("split != 'train'")
    assert len(held_out) == 2000 and set(held_out["round"]) == {1}


def test_a_post_is_cut_and_keyed_as_it_was_when_the_labels_were_made():
    post = "A title\n" + "One calm  sentence of six words. " * 8
    first, second = split_post(post)
    assert first == "A title " + " ".join(["One calm sentence of six words."] * 7)
    assert second == "One calm sentence of six words."
    assert key_of(second) == "3d69f70c7f65a617"


@given(st.lists(st.sampled_from(["word", "end.", "what?", "\n", "…"]), max_size=300))
def test_passages_are_short_and_keep_every_word(words):
    text = " ".join(words)
    passages = split_post(text)
    assert " ".join(passages).split() == text.split()
    assert all(1 <= len(passage.split()) <= 45 for passage in passages)
