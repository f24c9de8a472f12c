import json
from pathlib import Path

import numpy as np
import pytest


def test_propensities_come_from_the_training_rows_or_are_refused(mlbench):
    Path("train.csv").write_text("x,a,b\n" + "".join(f"{n}.5,1,{int(n < 2)}\n" for n in range(20)))
    Path("test.csv").write_text("x,a,b\n0.1,1,0\n0.2,0,1\n")
    Path("scores.csv").write_text("a,b\n0.9,0.1\n0.8,0.2\n")
    command = "evaluate", "--scores=scores.csv", "--labels=a,b", "--metric=psp-1", "--format=json"
    assert "as --test" in mlbench(*command, "--truth=test.csv", status=2).stderr
    printed = mlbench(*command, "--truth=train.csv", "--test=test.csv").stdout
    common, rare = 1 + (np.log(20) - 1) * (2.5 / (np.array([20, 2]) + 1.5)) ** 0.55
    assert json.loads(printed)["metrics"]["psp-1"] == pytest.approx(common / (common + rare))
