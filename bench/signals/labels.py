"""Read the labels of passages. A model gave them, by `rubric.md`."""

from pathlib import Path

import numpy as np
import pandas as pd

CODES = {
    "P": "plan",
    "I": "ideation",
    "S": "self_harm",
    "H": "past",
    "O": "someone_else",
    "D": "distress",
    "J": "figure_of_speech",
    "T": "topic",
    "U": "urging",
}
SIGNALS = list(CODES.values())
OWN_RISK = ["plan", "ideation", "self_harm", "past"]
"""The signals that are about the writer's own life."""

_FILE = Path(__file__).with_name("labels.csv")


def read_labels() -> pd.DataFrame:
    """Read each labelled passage's `key`, `split`, `round`, `stratum`, `codes` and `again`.

    `again` holds the codes of a second reading, and is empty for most passages.
    """
    return pd.read_csv(_FILE, dtype={"key": str}, keep_default_na=False)


def signals_of(codes: pd.Series) -> pd.DataFrame:
    """Turn codes such as "PI?" into a column of true or false for each signal."""
    return pd.DataFrame({signal: codes.str.contains(code) for code, signal in CODES.items()})


def with_texts(passages: pd.DataFrame) -> pd.DataFrame:
    """Give every labelled passage its `text`, from `all_passages`, and a column for each signal."""
    labels = read_labels()
    labels["text"] = labels.key.map(passages.set_index("key").text)
    if labels.text.isna().any():
        raise SystemExit(f"DATA lacks {labels.text.isna().sum():,} of the labelled passages.")
    return labels.join(signals_of(labels.codes))


def single_coded(data: Path) -> pd.DataFrame:
    """Read the passages that have only the first code that fits, in the order of `CODES`.

    The signals after that code are unknown, and are left missing. So is `urging`, which had none.
    """
    passages = pd.read_parquet(data / "risk/passages.parquet")
    place = passages.code.map({code: index for index, code in enumerate([*CODES, "N"])})
    for index, signal in enumerate(SIGNALS):
        passages[signal] = np.where(place < index, np.nan, place == index)
    passages.loc[passages.code == "P", "ideation"] = 1
    passages["urging"] = np.nan
    return passages[["text", *SIGNALS]]
