import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from harken.corpus.unicode import normalize


@given(st.text(st.sampled_from("ae ﬁ😀ｶ\uff9e\u0301\u0316\u0f73\u1100\u1161")))
def test_ordinary_text_is_normalised_as_unicode_says(text):
    for form in ("NFC", "NFKC"):
        assert normalize(form, text) == unicodedata.normalize(form, text)
