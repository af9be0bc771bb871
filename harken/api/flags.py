"""Rewrite the command line's flags in a message as the arguments of the Python API."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Argument:
    """The argument that stands for a flag."""

    name: str
    value: str = "(?!)"
    """A pattern for the values that messages give the flag. Any other word after it is prose."""
    form: str = "one"
    """How Python spells the value: `one`, `list`, `dict`, or `switch` for a flag without one."""


_PLACEHOLDER = "NAME|FILE|DIR|INPUT"
_WORD = r"[^\s,]*[^\s,.]"
_NUMBER = r"\d+(?:\.\d+)?"
# As in "--encoding utf-9 is unknown", where the message repeats what the user gave.
_REFUSED = r".+?(?= is (?:unknown|not a time))"

ARGUMENTS = {
    "--actors": Argument("actors", _NUMBER),
    "--affect": Argument("affect"),
    "--backbone": Argument("backbone"),
    "--checkpoints": Argument("checkpoints"),
    "--column": Argument("columns", r'"\w+=[^"]*"|\w+=(?:\w+)?|\w+(?=\.)', "dict"),
    "--commit-seconds": Argument("commit_seconds"),
    "--community": Argument("community"),
    "--date-order": Argument("date_order", "dmy|mdy"),
    "--days": Argument("days", _NUMBER),
    "--encoding": Argument("encoding", _REFUSED),
    "--folds": Argument("folds", rf"{_NUMBER}|holdout|loo"),
    "--gpus-per-actor": Argument("gpus_per_actor", _NUMBER),
    "--group-by": Argument("group_by", "author"),
    "--labels": Argument("labels"),
    "--level": Argument("unit", "post|author"),
    "--levels": Argument("levels", rf"\w+(?:,{_WORD})+", "list"),
    "--max-rejected": Argument("max_rejected", _NUMBER),
    "--min-recall": Argument("min_recall", _NUMBER),
    "--model": Argument("model", r"none|starter|.+/models/\w+$"),
    "--moments": Argument("moments"),
    "--out": Argument("path"),
    "--private": Argument("private", form="switch"),
    "--recipe": Argument("recipe"),
    "--reread": Argument("reread", form="switch"),
    "--sample": Argument("sample", _NUMBER),
    "--seed": Argument("seed", _NUMBER),
    "--set": Argument("settings", rf"[\w.]+={_WORD}", "dict"),
    "--since": Argument("since", _REFUSED),
    "--site": Argument("site"),
    "--source": Argument("source"),
    "--store": Argument("store"),
    "--unlabeled": Argument("unlabelled"),
    "--until": Argument("until", _REFUSED),
    "--with-text": Argument("with_text", form="switch"),
    "--workers": Argument("workers", _NUMBER),
}
PHRASES = {
    "INPUT": "`inputs`",
    "--json": "the result",
    "`harken score`": "harken.score()",
    "`harken train`": "harken.train()",
}
COMMAND_ONLY = frozenset(
    {
        *("--author", "--kind", "--older-than", "--post"),  # forget
        *("--exclude", "--paper", "--shares", "--teacher"),  # self-train
        *("--all", "--layers", "--max-age", "--rejects", "--repair"),
    }
)
"""The flags of commands that have no function in the API. They are left as they are."""

# A command stands in backticks, or runs from a colon or an indent to the end of its line.
_COMMAND = r"`harken \S+ [^`]*`|(?:(?<=: )|(?<=^  ))harken [a-z].*"
_PHRASE = "|".join(map(re.escape, PHRASES))
_FLAG = "|".join(
    rf"{flag}(?: (?:{_PLACEHOLDER}|{argument.value}))?(?![\w-])"
    for flag, argument in ARGUMENTS.items()
)


def as_arguments(message: str, verbatim: Iterable[str] = ()) -> str:
    """Rewrite a message's flags, but for those in a shell command or in a `verbatim` string.

    The user's paths are such strings, and each also covers the name of a file inside it.
    """
    names = sorted(filter(None, {name.rstrip("/") for name in verbatim}), key=len, reverse=True)
    paths = [rf"{re.escape(name)}(?:/.*?\.\w+)?(?![\w-])" for name in names]
    untouched = "|".join([_COMMAND, *paths])
    pattern = rf"(?<![^\s(])(?:{untouched}|(?P<flag>{_FLAG})|(?P<phrase>{_PHRASE})(?![\w/]|\.\w))"
    return re.sub(pattern, _rewritten, message, flags=re.MULTILINE)


def _rewritten(match: re.Match[str]) -> str:
    if match["phrase"]:
        return PHRASES[match["phrase"]]
    if not match["flag"]:
        return match[0]
    flag, _, value = match["flag"].partition(" ")
    argument = ARGUMENTS[flag]
    if argument.form == "switch":
        return f"{argument.name}=True"
    if not value:
        return f"`{argument.name}`"
    if argument.form == "list":
        return f"{argument.name}=[{', '.join(map(_literal, value.split(',')))}]"
    if argument.form == "dict":
        key, equals, item = value.strip('"').partition("=")
        if not equals:
            return f'{argument.name}["{key}"]'
        return f'{argument.name}={{"{key}": {_literal(item)}}}'
    return f"{argument.name}={_literal(value)}"


def _literal(value: str) -> str:
    """Quote a value as Python would, unless it is a number or stands for the user's own."""
    if value == "INPUT":
        return "..."
    is_bare = re.fullmatch(rf"{_PLACEHOLDER}|LOW|MIDDLE|HIGH|{_NUMBER}", value)
    return value if is_bare else f'"{value}"'
