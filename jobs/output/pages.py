"""Write one self-contained HTML file, which may load nothing and run only its own script."""

import base64
import hashlib
from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import replacing

_TEMPLATES = Environment(
    loader=PackageLoader("harken.jobs.output"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def check_page(out: str | None) -> None:
    """Refuse, before any work, a name that is not a page's."""
    if out is not None and PurePosixPath(out).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out must end in .html, and {out} does not.")


def render(out: str, template: str, script: str | None = None, **values: Any) -> None:
    """Fill a template and write it to `out`, with a policy that admits only its `script`."""
    code = _TEMPLATES.get_template(script).render() if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = _TEMPLATES.get_template(template).render(script=code, script_digest=digest, **values)
    with replacing(out) as file:
        file.write(page.encode())
