"""Figures in words, the same in a terminal, a card and a page."""

from collections.abc import Sequence

from harken.models.metrics.classification import Metrics


def overview(figures: Metrics) -> dict[str, str]:
    flagged, floors = figures.flagged, figures.floors
    lowest, *_, top = figures.per_class
    found = [f"{share:.0%} in the first {n}" for n, share in figures.top_found.items() if share]
    auc = "" if flagged.auc is None else f", AUC {flagged.auc:.3f}"
    return {
        "Macro-F1": f"{with_interval(figures)} on {figures.examples:,} examples",
        "Floors": f"{floors['random']:.3f} at random, {floors['commonest']:.3f} for the commonest",
        "Accuracy": f"{figures.accuracy:.3f}; weighted F1 {figures.weighted_f1:.3f}",
        f"Above {lowest}": f"macro-F1 {figures.macro_f1_above_lowest:.3f}; as one class, F1 "
        f"{flagged.f1:.3f}, F2 {flagged.f2:.3f}, accuracy {flagged.accuracy:.3f}{auc}",
        "Flagged": f"{flagged.true_positive_rate:.1%} of those above {lowest}, and "
        f"{flagged.false_positive_rate:.1%} of {lowest}",
        "Calibration": f"error {figures.calibration_error:.3f}, log loss {figures.log_loss:.3f}",
        "Queue": f"of {top}, {', '.join(found) or 'none in the first 10%'}",
    } | {
        name.replace("_", " of ").capitalize(): f"precision {own.precision:.3f}, recall "
        f"{own.recall:.3f}, F1 {own.f1:.3f}"
        for name, own in (figures.timelines or {}).items()
    }


def with_interval(figures: Metrics) -> str:
    low, high = figures.macro_f1_interval
    return f"{figures.macro_f1:.3f} ({low:.3f} to {high:.3f})"


def over_folds(count: int) -> str:
    return f"over {count} folds" if count > 1 else "in one holdout"


def per_class(figures: Metrics) -> list[list[str]]:
    rows = [
        [level, *(f"{v:.3f}" for v in (own.precision, own.recall, own.f1)), f"{own.support:,}"]
        for level, own in figures.per_class.items()
    ]
    return [["Level", "Precision", "Recall", "F1", "Examples"], *rows]


def metric_lines(figures: Metrics) -> list[str]:
    return [*columns(list(overview(figures).items())), "", *columns(per_class(figures))]


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
