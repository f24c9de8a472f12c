import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

from mlbench import InputError, evaluate
from mlbench.data.labels import Labels
from mlbench.metrics.names import our_spelling
from mlbench.metrics.probabilities import calibration_error, reliability

RANDOM = np.random.default_rng(0)
P = RANDOM.random((700, 400)) ** 3
Y = RANDOM.random(P.shape) < P**0.8


def test_the_metrics_are_scikit_learns():
    P_with_certainties = np.where(P < 1e-4, 0, np.where(P > 0.999, 1, P))
    found = evaluate(Y, P_with_certainties, P > 0.4)
    cells = Y.ravel(), P_with_certainties.ravel()
    assert found["brier"] == pytest.approx(peer.brier_score_loss(*cells))
    assert found["log-loss"] == pytest.approx(peer.log_loss(*cells))
    for name, score in (("precision", peer.precision_score), ("recall", peer.recall_score)):
        assert found[f"micro-{name}"] == pytest.approx(score(Y, P > 0.4, average="micro"))


def test_other_scores_are_not_taken_for_probabilities():
    assert "brier" not in evaluate([[1, 0]], [[1.5, 0]])
    with pytest.raises(InputError, match="brier needs probabilities"):
        evaluate([[1, 0]], [[1.5, 0]], metrics="brier")


def test_the_bins_are_scikit_learns():
    bins = reliability(Labels.of(Y), P)
    shares, means = calibration_curve(Y.ravel(), P.ravel(), n_bins=10)
    assert np.divide(bins["true"], bins["cells"]) == pytest.approx(shares)
    assert np.divide(bins["expected"], bins["cells"]) == pytest.approx(means)
    gap = np.average(abs(shares - means), weights=bins["cells"])
    assert calibration_error(bins) == pytest.approx(gap)
    assert reliability(Labels.of([[True]]), np.array([[1.0]]))["cells"][-1] == 1


def test_other_tools_spellings_give_our_names():
    given = "LogLoss", "Micro F1", "P@3", "PSP@3", "R@2", "R2"
    ours = ["log-loss", "micro-f1", "top-3", "psp-3", "recall-2", "R2"]
    assert [our_spelling(name) for name in given] == ours
