"""The versions of installed libraries. A cluster's head asks before it imports any of them."""

import sys
from importlib import metadata

XGBOOST = "xgboost" if sys.platform == "darwin" else "xgboost-cpu"
"""The name under which pyproject.toml installs it on this machine."""


def installed(name: str) -> str | None:
    """Find a library's version, without a suffix such as +cpu that only names its build."""
    if name == "Python":
        return "{}.{}".format(*sys.version_info)
    if name in ("xgboost", "xgboost-cpu"):  # A Mac may be asking a Linux head.
        name = XGBOOST
    try:
        return metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return None
