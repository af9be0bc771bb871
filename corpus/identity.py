"""Say when two posts have the same text, and when they have the same author.

Folds, the overlap check and the filter of unlabelled posts all ask here. The first two work in
memory and the third in DuckDB, so each rule has a Python form and an SQL form. Saved models hold
hashes of the Python forms, which therefore must not change.

Two stored formats have a rule for authors of their own, which must not change either. An author's
unit (`units.UNIT`) is the exact name within one source, and a tombstone hashes SQL's `lower(name)`.
"""

import re
from functools import cache

SHORTEST_IN_FOLDS = 50
"""The fewest letters and digits in a text whose copies share a fold.

Shorter texts, such as "thank you", recur without being copies, and would chain authors together.
"""
SHORTEST_IN_OVERLAP = 20
"""The fewest letters and digits in a text that a model is said to have seen.

The filter of unlabelled posts has no such bound, since leaving a post out costs little.
"""

_NOT_LETTERS_OR_DIGITS = re.compile(r"[\W_]+")
# No character above this has a case.
_LAST_CASED = 0x1FFFF


def text_key(title: str | None, text: str | None) -> str:
    """Reduce a post to what its copies share, whatever their case, spaces and punctuation."""
    whole = (title or "") + (text or "")
    return _NOT_LETTERS_OR_DIGITS.sub("", whole.casefold())


def text_key_sql() -> str:
    """Spell out `text_key` in SQL, for the columns `title` and `text`."""
    return rf"regexp_replace({_casefold_sql('concat(title, text)')}, '[^\pL\pN]+', '', 'g')"


def author_key(author: str) -> str:
    """Reduce a name to what its spellings share. Reddit, Twitter and Discourse ignore case."""
    return author.casefold()


def author_key_sql() -> str:
    """Spell out `author_key` in SQL, for the column `author`."""
    return _casefold_sql("author")


@cache
def _casefold_sql(value: str) -> str:
    """Spell out `str.casefold` in SQL, whose `lower` differs for a few letters such as ß."""
    folds = {
        letter: letter.casefold()
        for letter in map(chr, range(_LAST_CASED + 1))
        if letter.casefold() != letter.lower() or len(letter.lower()) > 1
    }
    odd = "".join(folds)
    pairs = ", ".join(f"'{letter}': '{folded}'" for letter, folded in folds.items())
    # Going piece by piece is slow, so the two odd letters that are common are replaced first.
    value = f"replace(replace({value}, 'ς', 'σ'), 'ß', 'ss')"
    return f"""
        CASE WHEN regexp_matches({value}, '[{odd}]') THEN array_to_string(
            list_transform(
                regexp_extract_all({value}, '[{odd}]|[^{odd}]+'),
                lambda piece: coalesce((MAP {{{pairs}}})[piece], lower(piece))
            ),
            ''
        ) ELSE lower({value}) END
    """
