"""The names and order of the 35 affect scores."""

from itertools import accumulate

GROUPS: dict[str, tuple[str, ...]] = {
    "sentiment": ("negative", "neutral", "positive"),
    "emotion": (
        "admiration", "amusement", "anger", "annoyance", "approval", "caring", "confusion",
        "curiosity", "desire", "disappointment", "disapproval", "disgust", "embarrassment",
        "excitement", "fear", "gratitude", "grief", "joy", "love", "nervousness", "optimism",
        "pride", "realization", "relief", "remorse", "sadness", "surprise", "neutral",
    ),
    "tweet": ("anger", "joy", "optimism", "sadness"),
}  # fmt: skip
MULTI_LABEL = "emotion"
"""The one group whose scores are independent. The scores of each other group sum to 1."""

NAMES = tuple(f"{group}_{label}" for group, labels in GROUPS.items() for label in labels)
SLICES = {
    group: slice(end - len(GROUPS[group]), end)
    for group, end in zip(GROUPS, accumulate(map(len, GROUPS.values())), strict=True)
}
