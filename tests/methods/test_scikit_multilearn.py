import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from skmultilearn import problem_transform

from mlbench._utils.arrays import to_dense
from tests.helpers import random_problem, stored_scores

SOURCE = """\
from sklearn.linear_model import LogisticRegression
from skmultilearn import problem_transform

model = problem_transform.{name}(LogisticRegression())
"""


@pytest.mark.parametrize("name", ["BinaryRelevance", "ClassifierChain", "LabelPowerset"])
def test_an_estimator_scores_as_it_does_by_itself(mlbench, tmp_path, name):
    X, Y = random_problem(150, 6, 3)
    np.savez("d.npz", X_train=X[:100], Y_train=Y[:100], X_test=X[100:], Y_test=Y[100:])
    (tmp_path / f"my_{name}.py").write_text(SOURCE.format(name=name))
    flags = ("--scale", "none", "--threshold", "native", "--in-process")
    mlbench("run", "-m", f"my_{name}:model", "-d", "d.npz", *flags)
    alone = getattr(problem_transform, name)(LogisticRegression())
    predicted = to_dense(alone.fit(X[:100], sparse.csr_matrix(Y[:100])).predict(X[100:]))
    (scores,) = stored_scores().values()
    assert scores["micro-f1"] == pytest.approx(f1_score(Y[100:], predicted, average="micro"))
    assert scores["macro-auc"] > 0.8
