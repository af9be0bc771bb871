"""Plain scikit-learn on words: no calibration, and the likeliest class is called."""

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline


def baseline(rows: pd.DataFrame, test: pd.DataFrame | None = None) -> float:
    """Its macro-F1 on the test rows or, with none, over the rows' own folds."""
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        LogisticRegression(class_weight="balanced", max_iter=1000),
    )
    if test is None:
        called = cross_val_predict(model, rows.text, rows.label, cv=PredefinedSplit(rows.fold))
        return f1_score(rows.label, called, average="macro")
    return f1_score(
        test.label, model.fit(rows.text, rows.label).predict(test.text), average="macro"
    )
