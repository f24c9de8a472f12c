"""Scoring test rows, and some of them again."""

import numpy as np
import pytest

from mlbench.methods.spec import parse_methods
from mlbench.training.options import ProtocolOptions
from mlbench.training.protocol import train
from mlbench.training.testing import score
from tests.helpers import part_of, random_problem


@pytest.mark.parametrize(
    "options",
    [ProtocolOptions(), ProtocolOptions(min_precision=0.7), ProtocolOptions(threshold=0.5)],
)
def test_some_rows_score_as_if_they_had_been_tested_alone(options):
    X, Y = random_problem(300, 6, 4)
    Y[-1] = 0
    trained = train(parse_methods(["ml-fro:C=0.1"])[0], part_of(X[:200], Y[:200]), options)
    test = part_of(X[200:], Y[200:])
    tested = score(trained, test, options)
    for rows in (np.arange(0, 100, 3), np.array([99])):
        found = tested.metrics_of_rows(rows)
        assert found == pytest.approx(score(trained, test.take(rows), options).metrics, nan_ok=True)
    # The last row has no label.
    assert np.isnan(found["auc"])
