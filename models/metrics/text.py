"""Put metrics into words, the same in a terminal, a card and a page."""

from collections.abc import Sequence

from harken.models.metrics.classification import Metrics


def overview(metrics: Metrics) -> dict[str, str]:
    """Describe the main metrics, in a line under each heading."""
    flagged = metrics.flagged
    floors = metrics.floors
    lowest, *_, top = metrics.per_class
    finds = [f"{share:.0%} in the first {n}" for n, share in metrics.top_found.items() if share]
    auc = "" if flagged.auc is None else f", AUC {flagged.auc:.3f}"
    lines = {
        "Macro-F1": f"{with_interval(metrics)} on {metrics.examples:,} examples",
        "Floors": f"{floors['random']:.3f} at random, {floors['commonest']:.3f} for the commonest",
        "Accuracy": f"{metrics.accuracy:.3f}; weighted F1 {metrics.weighted_f1:.3f}",
        f"Above {lowest}": f"macro-F1 {metrics.macro_f1_above_lowest:.3f}; as one class, F1 "
        f"{flagged.f1:.3f}, F2 {flagged.f2:.3f}, accuracy {flagged.accuracy:.3f}{auc}",
        "Flagged": f"{flagged.true_positive_rate:.1%} of those above {lowest}, and "
        f"{flagged.false_positive_rate:.1%} of {lowest}",
        "Calibration": f"error {metrics.calibration_error:.3f}, log loss {metrics.log_loss:.3f}",
        "Queue": f"of {top}, {', '.join(finds) or 'none in the first 10%'}",
    }
    for name, scores in (metrics.timelines or {}).items():
        heading = name.replace("_", " of ").capitalize()
        lines[heading] = (
            f"precision {scores.precision:.3f}, recall {scores.recall:.3f}, F1 {scores.f1:.3f}"
        )
    return lines


def with_interval(metrics: Metrics) -> str:
    """Format the macro-F1 with its 95% interval."""
    low, high = metrics.macro_f1_interval
    return f"{metrics.macro_f1:.3f} ({low:.3f} to {high:.3f})"


def over_folds(count: int) -> str:
    """Say how the metrics were validated, given the number of folds."""
    return f"over {count} folds" if count > 1 else "in one holdout"


def per_class(metrics: Metrics) -> list[list[str]]:
    """Tabulate each level's metrics, under a row of headings."""
    rows = [["Level", "Precision", "Recall", "F1", "Examples"]]
    for level, scores in metrics.per_class.items():
        shares = [f"{share:.3f}" for share in (scores.precision, scores.recall, scores.f1)]
        rows.append([level, *shares, f"{scores.support:,}"])
    return rows


def metric_lines(metrics: Metrics) -> list[str]:
    """Lay out the overview and the table of levels as lines of text."""
    return [*columns(list(overview(metrics).items())), "", *columns(per_class(metrics))]


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Pad the cells of a table so that its columns line up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
