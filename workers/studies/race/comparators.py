"""The test windows' quantiles under RAF, the learned regressor, the blend and a long context."""

import numpy as np
import xgboost

from app.arrays import Floats, Ints
from app.correction.gate_features import gate_features
from app.correction.quantiles import MEDIAN
from app.correction.race import REACH
from workers.studies.cells import no_progress
from workers.studies.race.bolt import embeddings, standardised
from workers.studies.race.pool import NONE
from workers.studies.race.trial import Trial
from workers.studies.race.variants import RACE, evidence_source
from workers.studies.windows import HORIZON, chunks
from workers.training.batches import correct_in_batches
from workers.training.blend import train_blend
from workers.training.race import MOST_TREES, PATIENCE, SETTINGS

LONG_CONTEXT = 2048


def frozen(trial: Trial) -> Floats:
    return trial.frozen[trial.test]


def long_context(trial: Trial) -> Floats:
    return trial.windows.forecast(trial.study.backbone(trial.backbone), trial.test, LONG_CONTEXT)


def retrieved(trial: Trial, keys: Floats, rows: Ints, k: int) -> Floats:
    """The nearest windows [query, k, context + horizon], each z-scored as one piece.

    Where there are too few, the rest are gaps.
    """
    places = trial.pool.nearest(keys, rows, k)[1]
    found = trial.pool.rows[places.ravel()]
    pieces = standardised(np.hstack([trial.windows.contexts(found), trial.windows.truth[found]]))[0]
    return np.where(places[:, :, None] == NONE, np.nan, pieces.reshape(*places.shape, -1))


def in_front(pieces: Floats, scores: Floats) -> Floats:
    """Shift each piece so that its last reading meets its query's first, and join the two."""

    def first_seen(values: Floats) -> Floats:
        return np.take_along_axis(values, np.isnan(values).argmin(axis=1)[:, None], axis=1)

    return np.hstack([pieces - first_seen(pieces[:, ::-1]) + first_seen(scores), scores])


def raf(trial: Trial) -> Floats:
    """Retrieval-augmented forecasting (Tire et al. 2024)."""
    keys, backbone, parts = embeddings(trial), trial.study.backbone(trial.backbone), []
    for rows in chunks(trial.test):
        scores, mean, deviation = standardised(trial.windows.contexts(rows))
        joined = in_front(retrieved(trial, keys, rows, 1)[:, 0], scores)
        parts.append(mean[:, None] + deviation[:, None] * backbone.forecast(joined, HORIZON))
    return np.concatenate(parts)


def regressor(trial: Trial) -> Floats:
    """Our CERR: trees predict each step's residual from the gate's features and the proposal."""
    source = evidence_source(trial, RACE)

    def table(part: str) -> tuple[Floats, Floats, Floats]:
        """Features and residual of each (window, step), and the unit of that residual."""
        pieces = []
        for examples, evidence in source(trial.windows.parts[part]):
            queries = examples.queries
            unit = queries.descriptors.deviation.repeat(HORIZON)
            features = [
                gate_features(queries, evidence).repeat(HORIZON, axis=0),
                evidence.shift.ravel() / unit,
                np.tile(np.arange(HORIZON), len(queries)),
            ]
            residual = (examples.truth - queries.frozen[:, MEDIAN]).ravel() / unit
            pieces.append((np.column_stack(features), residual.clip(-REACH, REACH), unit))
        features_, residual, unit = map(np.concatenate, zip(*pieces, strict=True))
        return features_, residual, unit

    def matrix(part: str) -> xgboost.DMatrix:
        features, residual, _ = table(part)
        # Adjacent steps say much the same. Five shares no factor with the horizon.
        rows = np.flatnonzero(~np.isnan(residual))[::5]
        return xgboost.DMatrix(features[rows], residual[rows], nthread=1)

    booster = xgboost.train(
        SETTINGS | {"objective": "reg:squarederror", "eval_metric": "rmse"},
        matrix("fit"),
        MOST_TREES,
        evals=[(matrix("select"), "select")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    features, _, unit = table("test")
    shift = unit * booster[: booster.best_iteration + 1].inplace_predict(features)
    return frozen(trial) + shift.reshape(-1, 1, HORIZON)


def blend(trial: Trial) -> Floats:
    """One blend for each step, as a collection has one step. With too few windows, none."""
    quantiles, steps = frozen(trial), trial.windows.steps[trial.test]
    for step in np.unique(steps):
        rows, split = trial.windows.development(step)
        if len(rows) and (
            fitted := train_blend(trial.examples(rows), split, trial.pool, no_progress)
        ):
            queries = trial.examples(trial.test[steps == step]).queries
            answer = correct_in_batches(fitted.method, queries, np.arange(len(queries)), trial.pool)
            quantiles[steps == step] = answer.quantiles
    return quantiles
