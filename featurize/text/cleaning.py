"""Turn a post's text into what an encoder reads. The stored text is never changed."""

import html
import re
from dataclasses import dataclass

from harken.corpus.unicode import normalize

_LINK = re.compile(r"(?:https?://|\bwww\.)[!-~]+", re.IGNORECASE)
# The look-behind spares e-mail addresses and paths.
_HANDLE = re.compile(r"(?<![\w@/])(?:@|/?u/)\w[\w-]*")
# Bounded, so that the emoji library's cost stays linear on any input.
_NON_ASCII = re.compile(r"[^\x00-\x7f]{1,256}")
# No character has such a number, and Python refuses to convert one of thousands of digits.
_OVERLONG_ENTITY = re.compile(r"&#\d{1000,};?")


@dataclass(frozen=True)
class Cleaning:
    """A way to spell handles, links and emoji, as a model's training data did.

    None keeps handles or links as they were typed.
    """

    handle: str | None = "@user"
    link: str | None = "http"
    emoji_as_words: bool = True

    def __call__(self, text: str) -> str:
        """Clean one text."""
        text = _OVERLONG_ENTITY.sub("\ufffd", text)
        # Several exports write a line break as a backslash and an n.
        text = html.unescape(text).replace("\\n", " ")
        text = _mask(_LINK, self.link, text)
        text = _mask(_HANDLE, self.handle, text)
        if not text.isascii():
            if self.emoji_as_words:
                text = _NON_ASCII.sub(_name_emoji, text)
            # Ornamental alphabets become plain letters, which the vocabulary knows.
            text = normalize("NFKC", text)
        return " ".join(text.split())


def _mask(pattern: re.Pattern[str], mask: str | None, text: str) -> str:
    # The mask goes through a function, so that a backslash in it is not read as an escape.
    return text if mask is None else pattern.sub(lambda _: mask, text)


def _name_emoji(run: re.Match[str]) -> str:
    import emoji  # Here, so that the encoder imports on a host with only torch and transformers.

    def words(_: str, data: dict[str, str]) -> str:
        return f" {data.get('en', '').strip(':').replace('_', ' ')} "

    return emoji.replace_emoji(run.group(), words)
