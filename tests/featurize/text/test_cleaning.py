import pytest

from harken.featurize.text.cleaning import Cleaning


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("@sam_1 @Sam a@b.org /u/some-one", "@user @user a@b.org @user"),
        ("see https://example.org/a?b=1 or www.example.org", "see http or http"),
        ("☹☹", "frowning face frowning face"),
        ("so tired😭", "so tired loudly crying face"),
        ("𝓼𝓪𝓭 &amp;\n\n alone", "sad & alone"),
    ],
)
def test_what_the_model_reads(text, cleaned):
    assert Cleaning()(text) == cleaned


def test_a_model_can_ask_for_its_own_spelling_or_none():
    text = "@sam http://a.org 😭"
    assert Cleaning("@USER", "HTTPURL")(text) == "@USER HTTPURL loudly crying face"
    assert Cleaning(None, None, emoji_as_words=False)(text) == text
