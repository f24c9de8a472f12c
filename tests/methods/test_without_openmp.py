"""Where LightGBM cannot be loaded, its methods are refused at once, and the others work."""

import sys
from pathlib import Path

import pytest

import mlbench as package
from tests.helpers import random_problem, stored_scores, write_problem

RUN = "run", "-d", "toy", "--folds=2", "--in-process"
BOOSTING = "stack:members=prior+ml-knn,second_model=trees"
STACK = "stack:members=prior+ml-fro"


@pytest.fixture(autouse=True)
def toy():
    write_problem(Path("toy"), *random_problem(40, 4, 2))


@pytest.fixture
def lose_openmp(monkeypatch):
    """Give a function after which importing LightGBM fails, as the system's loader makes it."""

    def lose():
        Path("site").mkdir()
        cause = "libgomp.so.1: cannot open shared object file: No such file or directory"
        Path("site/lightgbm.py").write_text(f"raise OSError({cause!r})")
        monkeypatch.syspath_prepend(Path("site").absolute())
        monkeypatch.delitem(sys.modules, "lightgbm", raising=False)

    return lose


def test_one_message_comes_before_any_run_and_the_others_work(mlbench, lose_openmp):
    lose_openmp()
    methods = ["prior", BOOSTING, STACK]
    message = mlbench(*RUN, "-m", ",".join(methods), status=2).stderr
    assert message.count("OpenMP") == 1
    assert not Path("results").exists()

    left_out = message.partition("leave out ")[2].strip(".\n").split(" and ")
    assert left_out == [BOOSTING, STACK]
    mlbench(*RUN, "-m", ",".join(method for method in methods if method not in left_out))
    assert len(stored_scores()) == 2


@pytest.mark.parametrize(
    "method",
    [
        "stack:members=prior+stack,second_model=mean",
        f"{STACK},second_model=mean|trees",
        "binary-relevance:base=mlbench:Stack",
        "mlbench:Stack",
        "lightgbm:LGBMClassifier",
    ],
)
def test_whatever_needs_it_is_refused(mlbench, lose_openmp, method):
    lose_openmp()
    assert "OpenMP" in mlbench(*RUN, "-m", method, status=2).stderr


@pytest.mark.parametrize(
    ("system", "remedy"),
    [("linux", "libgomp1"), ("darwin", "brew install libomp"), ("win32", "Redistributable")],
)
def test_a_fit_names_the_systems_remedy(lose_openmp, monkeypatch, system, remedy):
    lose_openmp()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        with pytest.raises(package.InputError, match=remedy):
            package.Stack("prior").fit(*random_problem(40, 4, 2))


def test_train_is_refused_before_it_tunes(mlbench, lose_openmp):
    lose_openmp()
    message = mlbench("train", "-m", STACK, "-d", "toy", "--out=m.model", status=2).stderr
    assert "OpenMP" in message
    assert "Tuning" not in message


def test_gradient_boosting_does_not_need_it(mlbench, lose_openmp):
    lose_openmp()
    mlbench(*RUN, "-m", "gradient-boosting:n_estimators=2,num_leaves=4")
    assert len(stored_scores()) == 2


@pytest.mark.slow
def test_a_stack_without_trees_does_not_need_it(mlbench, lose_openmp):
    lose_openmp()
    mlbench(*RUN, "-m", f"{STACK},second_model=mean")
    assert len(stored_scores()) == 2


@pytest.mark.slow
def test_finished_runs_and_saved_models_do_not_need_it(mlbench, lose_openmp):
    mlbench(*RUN, "-m", BOOSTING, "--save-models")
    lose_openmp()
    mlbench(*RUN, "-m", BOOSTING, "--save-models")
    model = package.load_model(min(Path("results").rglob("*.model")))
    assert model.predict(random_problem(5, 4, 2)[0]).shape == (5, 2)
    assert "OpenMP" in mlbench(*RUN, "-m", BOOSTING, "--force", status=2).stderr
