"""Can a data set's statistics tell whether SPM will help, on a set that the rule never saw?"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from app.arrays import Bools, Floats

PAPERS_RULE, MAJORITY = "ADF + OOV", "majority"


def _logistic() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression())


def _trees() -> Any:
    return XGBClassifier(n_estimators=100, max_depth=3, n_jobs=1)


RULES: dict[str, tuple[list[str], Callable[[], Any]]] = {
    PAPERS_RULE: (["adf_p", "oov"], _logistic),
    "ADF + OOV + kurtosis": (["adf_p", "oov", "kurtosis"], _logistic),
    "catch22 + XGBoost": (["catch22"], _trees),
    "catch22 + ADF + OOV": (["catch22", "adf_p", "oov"], _trees),
    MAJORITY: (["oov"], DummyClassifier),
}


def chance_of_help(rule: str, known: pd.DataFrame, asked: pd.DataFrame) -> Floats:
    """Rows are cells, with their set's statistics. Those `known` also have their `change`."""
    columns, make = RULES[rule]
    helped = (known["change"] < 0).to_numpy(int)
    if helped.min() == helped.max():
        return np.full(len(asked), float(helped[0]))

    def features(rows: pd.DataFrame) -> Floats:
        return np.column_stack([np.array(rows[column].tolist(), float) for column in columns])

    return make().fit(features(known), helped).predict_proba(features(asked))[:, 1]


def is_right(rule: str, known: pd.DataFrame, asked: pd.DataFrame) -> Bools:
    return (chance_of_help(rule, known, asked) > 0.5) == (asked["change"] < 0).to_numpy()


def mcnemar(one: Bools, other: Bools) -> float:
    differ = int((one != other).sum())
    return binomtest(int((one & ~other).sum()), differ).pvalue if differ else 1.0


def leave_one_out(cells: pd.DataFrame) -> pd.DataFrame:
    names = cells["dataset"].unique()
    folds = [(cells[cells["dataset"] != name], cells[cells["dataset"] == name]) for name in names]
    right = {
        rule: np.concatenate([is_right(rule, *fold) for fold in folds])
        for rule, (columns, _) in RULES.items()
        if len(folds) > 1 and cells.reindex(columns=columns).notna().all(axis=None)
    }
    return pd.DataFrame(
        {
            "rule": rule,
            "accuracy": round(hits.mean(), 2),
            "McNemar p against majority": mcnemar(hits, right[MAJORITY]),
            "cells": len(hits),
        }
        for rule, hits in right.items()
    )


def auc(helped: Any, score: Any) -> float:
    return round(roc_auc_score(helped, score), 2) if 0 < np.mean(helped) < 1 else np.nan
