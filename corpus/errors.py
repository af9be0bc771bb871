"""Errors whose messages are safe to show."""

import traceback


class UsageError(Exception):
    """The call is wrong or the input unusable.

    The message gives the cause and the fix, and never holds post text.
    """


class NoPostsError(UsageError):
    """A file is of no kind that holds posts, as opposed to being a damaged one."""


class JobError(Exception):
    """A job failed part of the way through. The message never holds post text."""


def describe(error: BaseException) -> str:
    """Give an error's class and where it arose, without its message, which may quote a post."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{type(error).__module__}.{type(error).__qualname__}, raised at:\n{frames}"
