"""Write the page of `evaluate` and `compare`. It holds figures, and no post."""

from collections.abc import Sequence

from harken.jobs.output.pages import render
from harken.models.metrics.classification import Metrics
from harken.models.metrics.text import overview, per_class


def write_page(
    out: str,
    title: str,
    results: dict[str, Metrics],
    notes: list[str],
    tables: Sequence[list[list[str]]] = (),
) -> None:
    """Write the notes, any tables, and then each model's metrics with its charts."""
    render(
        out,
        "figures.html",
        title=title,
        results=results,
        notes=notes,
        tables=tables,
        overview=overview,
        per_class=per_class,
    )
