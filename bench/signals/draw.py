"""Choose the passages to label next."""

import pandas as pd

from bench.signals.keywords import ANY_WORD, PATTERNS, SUPPORT
from bench.signals.labels import SIGNALS

# The share of a draw by keywords that each stratum gets. The rest is drawn from every passage.
BROAD = {
    "urging": 0.04,
    "self-harm": 0.09,
    "someone else": 0.06,
    "plan": 0.08,
    "past": 0.08,
    "indirect": 0.08,
    "suicide": 0.17,
    "look-alike": 0.14,
    "support": 0.16,
}
RARE = {
    "urging": 0.06,
    "slang": 0.12,
    "farewell": 0.12,
    "self-harm": 0.19,
    "indirect": 0.16,
    "someone else": 0.10,
    "look-alike": 0.20,
}
# The share of a draw by a model that each signal gets. Rare signals get more than their due.
_SIGNAL_SHARES = {
    "plan": 0.14,
    "ideation": 0.24,
    "self_harm": 0.11,
    "past": 0.12,
    "someone_else": 0.10,
    "distress": 0.05,
    "figure_of_speech": 0.10,
    "topic": 0.07,
    "urging": 0.07,
}
_SUPPORT_SAMPLE = 8_000


def by_keywords(passages: pd.DataFrame, count: int, shares: dict[str, float]) -> pd.DataFrame:
    """Draw passages without a model, so that dev and test passages favour none.

    The result has a column `stratum`, which says why each was drawn.
    """
    left = passages.sample(frac=1, random_state=0)
    drawn = []
    for stratum, share in shares.items():
        chosen = left[_in_stratum(left, stratum)].head(round(share * count))
        drawn.append(chosen.assign(stratum=stratum))
        left = left.drop(chosen.index)
    rest = count - sum(map(len, drawn))
    return pd.concat([*drawn, left.head(rest).assign(stratum="any")])


def candidates(passages: pd.DataFrame) -> pd.DataFrame:
    """Keep the passages that are worth running a model on.

    Those are all with a word of death or injury, and a sample of the support communities' others.
    """
    has_word = passages.text.str.contains(ANY_WORD, case=False)
    others = passages[~has_word & _in_stratum(passages, "support")]
    return pd.concat([passages[has_word], others.sample(_SUPPORT_SAMPLE, random_state=0)])


def where_unsure(passages: pd.DataFrame, chances: pd.DataFrame, count: int) -> pd.DataFrame:
    """Draw, for each signal, the passages whose chance of it is nearest to a half.

    `chances` has the index of `passages` and a column for each signal.
    """
    drawn = []
    for signal in SIGNALS:
        doubt = (chances[signal] - 0.5).abs()
        chosen = doubt.nsmallest(round(_SIGNAL_SHARES[signal] * count)).index
        drawn.append(passages.loc[chosen].assign(stratum=f"unsure of {signal}"))
        chances = chances.drop(chosen)
    return pd.concat(drawn)


def _in_stratum(passages: pd.DataFrame, stratum: str) -> pd.Series:
    if stratum == "support":
        return passages.community.str.contains(SUPPORT, case=False, na=False)
    # Some patterns look ahead, which only Python's own engine can do.
    return passages.text.astype(object).str.contains(PATTERNS[stratum], case=False)
