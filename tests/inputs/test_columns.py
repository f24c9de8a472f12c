"""`columns=` gives a method the run that it would have on a table of only those columns."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mlbench as package
from mlbench import Dataset, InputError, with_inputs
from mlbench.runs.records.predictions import load_output
from tests.encoders import tickets
from tests.helpers import random_problem
from tests.inputs.running import READING, final_features, finished, halves


def mixed_table(n_rows=90):
    random = np.random.default_rng(0)
    frame = tickets(n_rows)
    frame["first name"] = random.choice(["ann", "bo", "cy"], n_rows)
    frame["c++"] = np.where(random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows))
    frame["opened"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        random.integers(0, 99, n_rows), "D"
    )
    frame["vector"] = list(random.normal(size=(n_rows, 3)))
    frame["user.visits"], frame["user.score"] = random.normal(size=(2, n_rows))
    frame["title"] = tickets(n_rows, seed=1).body
    return frame


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("title", ["title"]),
        ("Body+AGE", ["body", "age"]),
        ("first name+'c++'+opened", ["first name", "c++", "opened"]),
        ("vector+age", ["age", "vector"]),
        ("user+title", ["user.visits", "user.score", "title"]),
    ],
)
def test_its_scores_are_those_on_a_table_of_only_those_columns(typed, kept):
    frame = mixed_table()
    whole = halves(frame, text=["body", "title"], independent=True)
    texts = [name for name in ("body", "title") if name in kept]
    narrow = halves(frame[[*kept, "tags"]], text=texts, independent=True)
    (chosen,), (cut,) = finished(f"ml-fro:columns={typed}", whole), finished("ml-fro", narrow)
    assert (chosen.scale, chosen.search) == (cut.scale, cut.search)
    assert chosen.metrics == pytest.approx(cut.metrics, abs=1e-12)
    assert chosen.counts["imputed_values"] == cut.counts["imputed_values"]


def test_one_place_of_a_vector_can_be_chosen():
    data = halves(mixed_table(), text=["body", "title"])
    assert final_features(data, columns="vector[1]").shape == (60, 1)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_the_columns_of_a_matrix_can_be_chosen_and_its_fixed_scale_holds(storage):
    X, Y = random_problem(60, 40, 3, density=0.3 if storage is sparse.csr_matrix else 1)
    names = [f"x{at}" for at in range(40)]
    data = Dataset.from_arrays(
        storage(X[:40]), Y[:40], storage(X[40:]), Y[40:], feature_names=names
    )
    seen = final_features(replace(data, scale="rows"), columns=["x7", "x30", "x2"])
    chosen = X[:40, [2, 7, 30]]
    lengths = np.maximum(np.linalg.norm(chosen, axis=1, keepdims=True), 1e-300)
    assert seen == pytest.approx(chosen / lengths)


def test_it_has_the_splits_of_other_methods_so_that_the_two_are_tested_as_a_pair(mlbench):
    frame = tickets(100)
    frame["size"] = np.arange(100) % 4  # alone, it makes every row a copy of many others
    frame.to_csv("t.csv", index=False)
    methods = "-m", "ml-fro:columns=size", "-m", "ml-fro"
    mlbench("run", *methods, "-d", "t.csv", *READING, "--in-process", "--save-predictions")
    truths = {}
    for run in package.load_results("results/runs").records:
        truth = load_output(run, "auc").truth
        assert np.array_equal(truths.setdefault(run.fold, truth), truth)
    assert len(truths) == 5

    printed = json.loads(mlbench("compare", "--metric=auc", "--format=json").stdout)
    verdicts = {row["method"]: row["verdict"] for row in printed["metrics"]["auc"]["intervals"]}
    assert verdicts["ml-fro:columns=size"] == "worse"


@pytest.mark.parametrize("name", ["tags", "card", "customer", "ticket", "note", "ag", "body.x"])
def test_a_column_that_is_no_feature_stops_every_run(mlbench, name):
    frame = tickets(40).assign(customer=np.arange(40) // 2, ticket=range(40), note=1)
    frame.to_csv("t.csv", index=False)
    roles = "--group=customer", "--id=ticket", "--drop=note"
    method = f"prior:columns=body+{name}"
    result = mlbench("run", "-m", "prior", "-m", method, "-d", "t.csv", *READING, *roles, status=2)
    assert f"{method} on t: Unknown feature column '{name}'." in result.stderr
    assert "Choices: body, age." in result.stderr
    assert not Path("results").exists()


def test_the_choices_name_a_vector_once():
    data = halves(mixed_table()[["vector", "tags"]], text=())
    with pytest.raises(InputError, match=r"Did you mean 'vector'\? Choices: vector\.$"):
        finished(with_inputs("prior", columns="vectr"), data)


def test_an_experiment_file_sweeps_over_columns(mlbench):
    tickets(40).to_csv("t.csv", index=False)
    Path("e.yaml").write_text(
        "datasets: [{dataset: t.csv, text: body, labels: 'tags:tags', folds: 2}]\n"
        "methods: [{method: 'ml-fro:C=0.01', name: ridge, sweep: {columns: [age, age+body]}}]"
    )
    scores = {run.method: run.metrics["auc"] for run in finished("e.yaml", None)}
    assert scores["ridge columns=age+body"] > 0.75 > scores["ridge columns=age"]


def test_its_model_needs_only_those_columns_and_names_only_them():
    frame = mixed_table()
    data = halves(frame, text=["body", "title"])
    model = package.train("ml-fro:columns=age+first name", data, progress=False)
    assert np.array_equal(model.predict(frame[["first name", "age"]]), model.predict(frame))
    model.save("m.model")
    features = set(package.inspect("m.model").features["feature"])
    assert features == {"age", "first name=ann", "first name=bo", "first name=cy"}
