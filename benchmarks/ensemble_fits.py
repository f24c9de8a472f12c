"""python -m benchmarks.ensemble_fits LIBRARY FOLDER SECONDS: one peer's fit, on one thread.

It reads rows.npz in the folder, and writes the test rows' log-odds with the wall seconds of the fit
and the scoring. It runs in the peers' environment, so it imports nothing of mlbench.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit


def autogluon(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """One predictor a label, each with an equal share of the time that is left."""
    from autogluon.tabular import TabularPredictor

    end = time.perf_counter() + SECONDS
    table, test = (pd.DataFrame(rows).add_prefix("x") for rows in (X, X_test))
    columns = []
    for label, y in enumerate(Y.T):
        path = str(FOLDER / f"label-{label}")
        predictor = TabularPredictor("y", "binary", "log_loss", path=path, verbosity=0)
        share = max((end - time.perf_counter()) / (Y.shape[1] - label), SECONDS / Y.shape[1] / 2)
        predictor.fit(table.assign(y=y), time_limit=share, num_cpus=1)
        columns.append(predictor.predict_proba(test, as_multiclass=False, as_pandas=False))
    return logit(np.column_stack(columns).astype(float).clip(1e-9, 1 - 1e-9))


def boomer(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    from mlrl.boosting import BoomerClassifier

    # It stops learning at the first rule whose sampled features are all constant.
    varies = np.ptp(X, axis=0) > 0
    X, X_test = X[:, varies], X_test[:, varies]
    serial = "parallel_rule_refinement", "parallel_statistic_update", "parallel_prediction"
    model = BoomerClassifier(**dict.fromkeys(serial, "false")).fit(X, Y)
    return model.predict(X_test, predict_scores=True)


def catboost(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    from catboost import CatBoostClassifier

    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    # A fit that would clearly not finish is given up after a fiftieth of its 1,000 trees.
    trial_started = time.perf_counter()
    CatBoostClassifier(20, loss_function="MultiLogloss", **options).fit(X, Y)
    trial_seconds = time.perf_counter() - trial_started
    if 50 * trial_seconds > 1.5 * SECONDS:
        sys.exit(0)
    UNCOUNTED.append(trial_seconds)
    model = CatBoostClassifier(loss_function="MultiLogloss", **options).fit(X, Y)
    return model.predict(X_test, prediction_type="RawFormulaVal", thread_count=1)


if __name__ == "__main__":
    library, FOLDER, SECONDS = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    UNCOUNTED: list[float] = []
    fit = {"AutoGluon": autogluon, "BOOMER": boomer, "CatBoost": catboost}[library]
    rows = np.load(FOLDER / "rows.npz")
    # Some of them refuse a label that no training row has.
    is_learnable = rows["Y"].any(axis=0)
    scores = np.full((len(rows["X_test"]), len(is_learnable)), -100.0)
    started = time.perf_counter()
    scores[:, is_learnable] = fit(rows["X"], rows["Y"][:, is_learnable].astype(int), rows["X_test"])
    seconds = time.perf_counter() - started - sum(UNCOUNTED)
    np.savez(FOLDER / f"{library}.npz", scores=scores, seconds=seconds)
