"""The script by which CI fails when a score moves and no revision rose, on a small repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mlbench

ROOT = Path(__file__).parents[1]
# An improvement, and far smaller than any tolerance.
SMALL_CHANGE = """
_unchanged = score
def score(*arguments, **keywords):
    result = _unchanged(*arguments, **keywords)
    result.metrics["auc"] += 1e-6
    return result
"""


def call(*command, status=0):
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def commit():
    call("git", "add", "mlbench", "results", "datasets.yaml")
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    call("git", *identity, "-c", "commit.gpgsign=false", "commit", "--quiet", "--message=step")


def accept_and_commit():
    script = (
        "import mlbench; runs = mlbench.run('prior', 'digits-few', in_process=True); "
        "mlbench.check(runs, 'results/baseline', update=True)"
    )
    call(sys.executable, "-c", script)
    commit()


def append(path, text):
    Path(path).write_text(Path(path).read_text(encoding="utf-8") + text, encoding="utf-8")


def check(*flags, status):
    script = ROOT / ".ci/revisions.py"
    return call(sys.executable, script, "--first=first", "--jobs=0", *flags, status=status)


@pytest.fixture
def repository(program):
    program("git")
    shutil.copytree(Path(mlbench.__file__).parent, "mlbench")
    shutil.copy(ROOT / "datasets.yaml", ".")
    Path(".gitignore").write_text("__pycache__\n")
    Path("results").mkdir()
    Path("results/gate.yaml").write_text(
        "format_version: 1\nmethods: [prior]\ndatasets: [digits-few]\n"
    )
    call("git", "init", "--quiet")
    accept_and_commit()
    call("git", "tag", "first")


@pytest.mark.slow
def test_scores_may_move_only_with_a_revision(repository):
    protocol = "mlbench/training/protocol.py"
    append(protocol, "# A comment moves no score.\n")
    assert "scores with those of commit" in check(status=0)

    append("mlbench/training/testing.py", SMALL_CHANGE)
    accept_and_commit()
    assert "prior on digits-few: auc was" in check(status=1)

    append(protocol, "REVISION += 1\n")
    assert "lacks the present revisions" in check(status=1)
    accept_and_commit()
    assert "scores with those of commit" in check(status=0)
    assert "needs the repository's history" in check("--first=gone", status=1)
