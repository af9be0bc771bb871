"""Find the posts and authors that need a person's attention.

    import harken

    harken.predict(df["text"])                # label, risk, p_* and the affect scores
    harken.embed(df["text"])                  # an array, with a row for each text
    posts = harken.read("exports/")           # a DataFrame of posts
    model = harken.train(labelled)            # from a DataFrame with text and label
    model.save("m"); harken.load("m").predict(posts)
    harken.score("exports/", store="store")   # the Ray job
    harken.export("store")                    # a DataFrame of the store's scores

Each function imports its libraries when it is first called, so this import is quick.
"""

from harken.api.calls import HarkenWarning
from harken.api.model import Model, embed, load, predict
from harken.api.reading import read
from harken.api.stores import ScoreSummary, export, score
from harken.api.training import train
from harken.corpus import VERSION
from harken.corpus.errors import JobError, UsageError

__version__ = VERSION
__all__ = [
    "HarkenWarning",
    "JobError",
    "Model",
    "ScoreSummary",
    "UsageError",
    "__version__",
    "embed",
    "export",
    "load",
    "predict",
    "read",
    "score",
    "train",
]
