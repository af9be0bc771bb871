"""Fit boosted trees with XGBoost or LightGBM, and save them in the library's own format."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field
from scipy.special import log_softmax

from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.estimators.base import Count, Estimator, Positive, Sample

_Fraction = Annotated[float, Field(gt=0, le=1)]


@dataclass(kw_only=True)
class _Booster(Estimator):
    rate: Positive = 0.1
    trees: Count = 100
    depth: Count = 6
    subsample: _Fraction = 1.0
    column_sample: _Fraction = 1.0

    @property
    def threaded(self) -> bool:
        return True

    def _settings(self, sample: Sample, seed: int, context: Context) -> dict[str, Any]:
        """Return the settings that both libraries know by the same names."""
        return {
            "num_class": sample.classes,
            "learning_rate": self.rate,
            "max_depth": self.depth,
            "subsample": self.subsample,
            "colsample_bytree": self.column_sample,
            "seed": seed,
            "nthread": context.threads,
        }


@dataclass(kw_only=True)
class XGBoost(_Booster):
    """XGBoost fits boosted trees. Several workers can share the rows."""

    kind: Literal["xgboost"] = "xgboost"
    gamma: Annotated[float, Field(ge=0)] = 0.0

    @property
    def parallel(self) -> bool:
        return True

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        import xgboost

        shard = sample[context.rank :: context.workers]
        settings = self._settings(sample, seed, context) | {
            "objective": "multi:softprob",
            "gamma": self.gamma,
            "verbosity": 0,
        }
        rows = xgboost.DMatrix(shard.x, shard.y, weight=shard.weights, nthread=context.threads)
        booster = xgboost.train(settings, rows, num_boost_round=self.trees)
        self.ubj_ = bytes(booster.save_raw("ubj"))

    def predict_log_proba(self, x: Matrix) -> Matrix:
        margins = _load_xgboost(self.ubj_).inplace_predict(x, predict_type="margin")
        return log_softmax(margins.astype(float), axis=1)


@dataclass(kw_only=True)
class LightGBM(_Booster):
    """LightGBM fits boosted trees. One worker takes all the rows, and uses threads."""

    kind: Literal["lightgbm"] = "lightgbm"
    leaves: Annotated[int, Field(ge=2)] = 31

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        import lightgbm

        settings = self._settings(sample, seed, context) | {
            "objective": "multiclass",
            "num_leaves": self.leaves,
            "subsample_freq": int(self.subsample < 1),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(sample.x, sample.y, weight=sample.weights)
        booster = lightgbm.train(
            settings, rows, num_boost_round=self.trees, keep_training_booster=True
        )
        # The parameters that follow the trees name the number of threads, and serve no prediction.
        self.txt_ = booster.model_to_string().partition("\nparameters:")[0].encode()

    def predict_log_proba(self, x: Matrix) -> Matrix:
        return log_softmax(
            _load_lightgbm(self.txt_).predict(x, raw_score=True, num_threads=1), axis=1
        )


@lru_cache(maxsize=8)
def _load_xgboost(saved: bytes) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(saved))


@lru_cache(maxsize=8)
def _load_lightgbm(saved: bytes) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=saved.decode())
