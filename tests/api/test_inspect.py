import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

import mlbench as package
from mlbench import InputError, load_dataset
from mlbench._utils.wording import speaking
from mlbench.notes.reports import rows_need_predictions
from mlbench.runs.records.store import load_records, save_record
from tests.helpers import make_record, random_problem
from tests.stored_samples import STORED

QUIET = {"in_process": True, "progress": False}
ODD = "=<b>$x$, y"


@pytest.fixture
def tickets():
    """Two tags follow their words, and one nothing. A few invoices are tagged as logins."""
    random = np.random.default_rng(0)
    words = np.resize(["invoice", "password"], 120)
    frame = pd.DataFrame(
        {
            "price": random.random(120),
            "ticket_id": [f"{at:04}" for at in range(120)],
            "body": [f"{word} {random.choice(['now', 'please', 'help'])}" for word in words],
            "tags": np.where(words == "invoice", "billing", "login").astype(object),
        }
    )
    frame.loc[[10, 20, 30], "tags"] = "login"
    frame.loc[[20, 41, 62, 83], "tags"] += f";{ODD}"
    frame.to_csv("tickets.csv", index=False)
    reading = (
        "--text=body",
        "--labels=tags:tags",
        "--tag-separator=;",
        "--drop=price",
        "--drop=ticket_id",
    )
    return "run", "-d", "tickets.csv", *reading, "--folds=3", "--in-process"


@pytest.mark.slow
def test_labels_are_scikit_learns_pooled_over_folds_and_seeds(mlbench):
    X, Y = random_problem(150, 5, 4)
    data = package.Dataset.from_arrays(X, Y, label_names=list("abcd"))
    runs = package.run(
        ["ml-fro", "prior"], data, folds=3, seeds=[0, 1], out="r", save_predictions=True, **QUIET
    )
    printed = json.loads(mlbench("inspect", "r", "--format=json").stdout)
    assert printed == package.inspect(runs).to_frame().to_dict("records")
    assert list(printed[0]) == [
        *("dataset", "method", "label", "support", "precision", "recall", "f1", "auc")
    ]
    table = pd.DataFrame(printed)
    assert table.groupby("label", sort=False)["f1"].mean().is_monotonic_increasing

    stored = [
        np.load(run.path.with_suffix(".npz")) for run in runs.records if run.method == "ml-fro"
    ]
    truth, tags = (
        np.vstack([arrays[name] for arrays in stored]) for name in ("truth", "predictions")
    )
    own = table[table["method"] == "ml-fro"].sort_values("label")
    expected = np.transpose(precision_recall_fscore_support(truth, tags)) / [1, 1, 1, 2]
    assert own[["precision", "recall", "f1", "support"]].to_numpy() == pytest.approx(expected)
    aucs = [roc_auc_score(arrays["truth"], arrays["scores"], average=None) for arrays in stored]
    pairs = [arrays["truth"].sum(axis=0) * (1 - arrays["truth"]).sum(axis=0) for arrays in stored]
    assert own["auc"].tolist() == pytest.approx(np.average(aucs, axis=0, weights=pairs))
    assert stored[0]["label_names"].tolist() == list("abcd")
    assert sorted(int(n) for arrays in stored[:3] for n in arrays["row_ids"]) == list(range(1, 151))


@pytest.mark.slow
def test_a_tag_that_is_never_found_comes_first_with_no_flag_at_run_time(mlbench, tickets):
    mlbench(*tickets, "-m", "ml-fro")
    result = mlbench("inspect")
    printed = result.stdout
    assert printed.split("worst first")[1].splitlines()[3].startswith(ODD)
    assert "F1 is 0 on 1 of the 3 labels" in printed
    with speaking("flags"):
        assert rows_need_predictions() in result.stderr
    as_csv = pd.read_csv(io.StringIO(mlbench("inspect", "--format=csv", "--top=1").stdout))
    assert as_csv["label"].tolist() == [f"'{ODD}"]
    assert "Did you mean 'billing'" in mlbench("inspect", "--label=biling", status=2).stderr


def store_label_scores(datasets, methods, labels):
    """Each label has 100 true rows. Later labels and earlier methods find more of them."""
    for dataset, method in np.ndindex(datasets, methods):
        counts = {
            "rows": 1000,
            "names": [f"tag{at:02}" for at in range(labels)],
            "support": [100] * labels,
            "predicted": [100] * labels,
            "hits": [max(2 * at - method, 0) for at in range(labels)],
        }
        record = make_record(f"d{dataset}", f"m{method}", labels=counts)
        save_record(Path("results/runs"), record)


def test_a_screen_gets_the_worst_labels_of_the_best_methods_and_a_file_gets_all(mlbench):
    store_label_scores(datasets=1, methods=7, labels=30)
    for shown in (mlbench("inspect").stdout, repr(package.inspect())):
        assert [name in shown for name in ("tag19", "tag20", "m3", "m4")] == [True, False] * 2
    assert "tag24" in mlbench("inspect", "--top=25").stdout
    for flag in ("--table=labels", "--format=markdown", "--format=csv", "--format=json"):
        whole = mlbench("inspect", flag).stdout
        assert ("tag29" in whole, "m6" in whole) == (True, True)


def test_many_datasets_get_a_line_each(mlbench):
    store_label_scores(datasets=5, methods=2, labels=30)
    lines = mlbench("inspect").stdout.splitlines()
    assert lines[3].split() == ["d0", "m0", "0.290", "30", "1", "tag00,", "tag01,", "tag02"]
    assert (len(lines), "--dataset" in lines[-1]) == (10, True)
    assert "labels, worst first" in mlbench("inspect", "--dataset=d3").stdout


@pytest.mark.parametrize("flag", ["--top=0", "--table=row", "--pool=x", "--protocol=x"])
def test_a_bad_flag_is_named(mlbench, flag):
    assert flag.partition("=")[0] in mlbench("inspect", flag, status=2).stderr


@pytest.mark.slow
def test_rows_confusions_and_features(mlbench, tickets):
    mlbench(*tickets, "-m", "ml-fro", "-m", "ml-knn", "--save-predictions", "--save-models")
    found = package.inspect(methods="ml-fro")
    worst = found.rows.iloc[0]
    assert (worst["row"], worst["wrong"], worst["extra"]) == ("0020", 3, ["billing"])
    assert (worst["missed"], worst["text"]) == ([ODD, "login"], pd.read_csv("tickets.csv").body[20])
    assert set(found.rows["row"]) == {"0010", "0020", "0030", "0041", "0062", "0083"}
    assert found.confusions.iloc[0].tolist()[2:] == ["login", "billing", 3, 1.0]
    assert set(package.inspect(labels="LOGIN").rows["row"]) == {"0010", "0020", "0030"}

    features = package.inspect().features
    assert set(features["method"]) == {"ml-fro"}
    billing = features[features["label"] == "billing"].set_index("feature")["weight"]
    assert (billing.idxmax(), billing.idxmin()) == ("invoice", "password")
    fold = next(Path("results").rglob("ml-fro*.model"))
    for one in (fold, fold.with_suffix(".json"), package.load_model(fold)):
        alone = package.inspect(one)
        assert (alone.labels["support"].sum() < 50, alone.features.empty) == (True, False)
        note = alone.notes[-1]
        assert (note.code, note.fields["given"], note.fields["folds"]) == ("some-folds-only", 1, 3)
    assert "&lt;b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    for kind in ("scores", "labels", "rows", "confusions", "features"):
        for spelling in ("table", "json", "csv", "markdown", "latex"):
            assert "ml-fro" in mlbench("inspect", f"--table={kind}", f"--format={spelling}").stdout
    two = "--table=rows", "--table=labels", "--format=json"
    assert "one table" in mlbench("inspect", *two, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "is_linear"),
    [
        ("binary-relevance", True),
        ("lrml", True),
        ("classifier-chain", False),
        ("kernel-ridge", False),
    ],
)
def test_only_a_linear_model_has_strongest_features(method, is_linear):
    X = np.random.default_rng(0).normal(size=(200, 3))
    data = package.Dataset.from_arrays(X, np.c_[X[:, 0] > 0, X[:, 0] + X[:, 2] / 2 < 0])
    model = package.train(method, data, folds=2, progress=False)
    features = package.inspect(model, top=1, labels="1").features
    assert features["feature"][features["weight"] < 0].tolist() == (["x0"] if is_linear else [])


def test_what_names_a_row():
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [0, 1, 1]}, index=["a", "b", "c"])
    others = {"price": [0.5, 1.5, 2.5], "note": ["a b", "c d", "e f"], "code": ["k", "l", "m"]}

    def ids(**columns):
        data = load_dataset(frame.assign(**columns), labels="y", drop=list(columns))
        assert data.content_hash == load_dataset(frame, labels="y").content_hash
        return data.tables[0].ids.tolist()

    assert ids(**others, userId=[7, 8, 9]) == ["7", "8", "9"]
    assert ids(**others, id=[7, 7, 9]) == ["k", "l", "m"]
    assert ids(price=others["price"], note=others["note"]) == ["a", "b", "c"]
    header = "@relation r\n@attribute id string\n@attribute x real\n@attribute y {0,1}\n@data\n"
    Path("d.arff").write_text(f"{header}007,1,0\n008,2,1\n")
    for _ in ("read", "cached"):
        assert load_dataset("d.arff", labels="y", drop="id").tables[0].ids.tolist() == [
            "007",
            "008",
        ]


@pytest.mark.slow
def test_figures_show_each_label_and_bin(mlbench, tickets):
    mlbench(*tickets, "-m", "ml-fro:name=_mine", "-m", "prior")
    found = package.inspect()
    own = found.labels[found.labels["method"] == found.labels["method"][0]]
    (axes,) = found.f1_plot().axes
    assert axes.collections[0].get_offsets().tolist() == own[["support", "f1"]].to_numpy().tolist()
    assert sum(found.reliability_diagram().axes[1].lines[0].get_ydata()) == 120 * 3
    mlbench("inspect", "--figures=out")
    assert "=&lt;b&gt;$x$, y" in Path("out/f1-tickets.svg").read_text(encoding="utf-8")
    assert "_mine (ECE 0.0" in Path("out/reliability-tickets.svg").read_text(encoding="utf-8")


def test_predictions_from_elsewhere_keep_their_names(mlbench):
    Path("truth.csv").write_text("id,cat,dog\nx,1,0\ny,0,1\nz,1,1\n")
    Path("p.csv").write_text("id,dog,cat\nz,0.9,0.8\nx,0.7,0.1\ny,0.6,0.2\n")
    mlbench("evaluate", "--truth=truth.csv", "--scores=p.csv", "--drop=id", "-m", "theirs")
    found = package.inspect()
    assert found.labels[["label", "recall"]].to_numpy().tolist() == [["cat", 0.5], ["dog", 1]]
    assert found.rows[["row", "missed", "extra"]].to_numpy().tolist() == [["x", ["cat"], ["dog"]]]
    assert found.scores["brier"][0] == pytest.approx((0.01 + 0.04 + 0.49 + 0.81 + 0.16 + 0.04) / 6)


def test_runs_of_the_first_release_are_inspected_by_their_predictions():
    found = package.inspect(STORED / "1/runs", methods="ml-fro")
    (record,) = (run for run in load_records([STORED / "1/runs"])[0] if run.method == "ml-fro")
    assert found.labels["auc"].mean() == pytest.approx(record.metrics["macro-auc"])
    assert set(found.features["label"]) == set(found.labels["label"]) == {"x", "y"}
    save_record(Path("old"), make_record())
    with pytest.raises(InputError, match="again with force=True"):
        package.inspect("old")


@pytest.mark.parametrize(
    "damage", [{"hits": [1]}, {"names": 3}, {"rows": None}, {"auc": ["a"] * 10}]
)
def test_a_record_with_damaged_labels_is_called_damaged(damage):
    (record,) = package.run("prior", "digits-few", **QUIET).records
    save_record(Path("runs"), replace(record, labels=record.labels | damage))
    assert "'labels' does not have" in load_records([Path("runs")])[1][0]


def test_a_failed_run_beside_old_predictions_trips_a_labels_gate():
    (record,) = package.run(
        "prior", "digits-few", out="runs", save_predictions=True, **QUIET
    ).records
    package.check("runs", "base", update=True)
    save_record(Path("runs"), replace(record, status="failed", metrics={}, labels={}))
    assert package.check("runs", "base", labels="all").to_frame()["status"].tolist() == ["failed"]


def test_single_labels_and_a_models_own_scores_are_gated(mlbench):
    mlbench("train", "-m", "ml-fro", "-d", "digits-few", "--folds=2", "--out=m.model")
    mlbench("check", "m.model", "--baseline=base", "--update")
    assert "Passed" in mlbench("check", "m.model", "--baseline=base", "--label=all").stdout
    for record in load_records([Path("m.model")])[0]:
        hits = [record.labels["hits"][0] // 2, *record.labels["hits"][1:]]
        save_record(Path("label"), replace(record, labels=record.labels | {"hits": hits}))
        metrics = record.metrics | {"macro-f1:model": record.metrics["macro-f1:model"] - 0.03}
        save_record(Path("rule"), replace(record, metrics=metrics))
    spoilt, other = record.labels["names"][:2]

    model = package.load_model("m.model")
    assert package.check("label", model, labels=other)
    assert package.compare(model, "auc").intervals["score"][0] == pytest.approx(model.scores["auc"])
    assert package.check("label", "base", labels=spoilt, tolerance={spoilt: 0.9})
    assert package.check("label", "base", metrics="label-auc").compared == 10
    for options in ({"labels": spoilt}, {"labels": "all"}, {"metrics": "label-recall"}):
        findings = package.check("label", "base", **options).to_frame()
        assert findings["label"][findings["status"] != "same"].tolist() == [spoilt]
    failed = mlbench("check", "label", "--baseline=base", f"--label={spoilt}", status=1)
    assert f"label-f1 of {spoilt}" in failed.stdout
    assert "macro-f1:model" in mlbench("check", "rule", "--baseline=base", status=1).stdout
    assert (
        "Unknown label"
        in mlbench("check", "label", "--baseline=base", "--label=x", status=2).stderr
    )
