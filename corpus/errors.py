"""The error that users can act on."""


class UsageError(Exception):
    """A wrong call or unusable input. The message gives the cause and the fix, never post text."""
