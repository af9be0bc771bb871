"""Normalise Unicode in time that is linear in the length of the text."""

import re
import unicodedata
from typing import Literal

_LONGEST_RUN = 256
# Combining marks are neither ASCII nor word characters. Two half-width letters decompose to marks.
_MARKS = re.compile(rf"(?:[^\x00-\x7f\w]|[\uff9e\uff9f]){{8,{_LONGEST_RUN}}}")


def normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalise as `unicodedata` does, but take a very long run of combining marks in pieces.

    Python sorts a run of marks in quadratic time. No language stacks more than a few, so ordinary
    text is never cut.
    """
    if text.isascii():
        return text
    cuts = [run.end() for run in _MARKS.finditer(text) if len(run[0]) == _LONGEST_RUN]
    spans = zip([0, *cuts], [*cuts, len(text)], strict=True)
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in spans)
