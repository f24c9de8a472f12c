from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score, hamming_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from mlbench import LRML, Dataset, InputError, evaluate
from mlbench.data.splits import stratified_folds
from mlbench.methods.spec import parse_methods
from mlbench.runs import runner
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.records import identity
from mlbench.runs.runner import perform
from mlbench.runs.tasks import plan
from mlbench.training.job import Job
from mlbench.training.options import ProtocolOptions
from mlbench.training.outputs import output_of
from mlbench.training.protocol import train
from mlbench.training.thresholds import choose_rules
from tests.helpers import MATRIX_METHODS, part_of, quicker, random_problem

X, Y = random_problem(150, 10, 5)


def toy(X=X[:100], Y=Y[:100], X_test=X[100:], Y_test=Y[100:]):
    return Dataset.from_arrays(X, Y, X_test, Y_test, "toy", label_names=list("abcde")[: Y.shape[1]])


DATA = toy()
UNSPLIT = toy(X, Y, None, None)


@pytest.fixture
def run():
    def first_record(method="lrml", data=DATA, **options):
        return perform(
            plan(PlannedDataset.of(data), parse_methods([method]), ProtocolOptions(**options))[0],
            data,
        ).record

    return first_record


def choices(record):
    assert record.status == "ok", record.error
    return record.scale, record.parameters, record.thresholds, record.search


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "protocol"),
    [
        *((quicker(name).name, "tuned") for name in MATRIX_METHODS),
        ("ecc", "tuned"),
        ("rakel:base=tree", "tuned"),
        ("ml-fro:kernel=rbf,loss=tune", "tuned"),
        ("ml-trace:ridge=tune", "tuned"),
        *((name, "paper") for name in ("lrml", "ml-fro", "ml-max", "cplst")),
    ],
)
def test_the_test_rows_change_no_choice(run, method, protocol):
    other_X, other_Y = random_problem(900, 10, 5, seed=1, density=0.1)
    other = toy(X_test=1e3 * other_X, Y_test=1 - other_Y)
    first, second = run(method, protocol=protocol), run(method, other, protocol=protocol)
    assert choices(first) == choices(second)
    assert first.metrics["train-hamming-loss"] == second.metrics["train-hamming-loss"]
    assert first.metrics["auc"] != second.metrics["auc"]


@pytest.mark.slow
def test_an_option_is_tuned_only_on_request_and_shows_in_the_name(run):
    plain, opened = run("ml-trace"), run("ml-trace:ridge=tune,kernel=rbf")
    assert (plain.search["settings"], plain.parameters["ridge"]) == (["C"], 0)
    assert opened.search["settings"] == ["ridge", "gamma", "C"]
    assert opened.method == "ml-trace:kernel=rbf,ridge=tune"
    assert run("ml-trace:ridge=tune").id != plain.id


def test_the_seed_reaches_the_method_unless_it_is_fixed(run):
    assert run("random-forest:n_estimators=2", seed=7).parameters["random_state"] == 7
    assert (
        run("random-forest:n_estimators=2,random_state=1", seed=7).parameters["random_state"] == 1
    )


def test_a_held_out_fold_changes_no_choice(run):
    changed = X.copy()
    changed[stratified_folds(Y, 5, 0) == 0] += 50
    first, second = run(data=UNSPLIT), run(data=toy(changed, Y, None, None))
    assert choices(first) == choices(second)
    assert first.metrics["auc"] != second.metrics["auc"]


def test_the_same_seed_gives_the_same_record(run):
    first, second = run(data=UNSPLIT, seed=3), run(data=UNSPLIT, seed=3)
    times = {
        name: getattr(first, name)
        for name in vars(first)
        if name.endswith(("created", "seconds", "bytes"))
    }
    assert replace(second, **times) == first
    assert run(data=UNSPLIT, seed=4).metrics != first.metrics


def test_a_record_is_enough_to_repeat_its_scores(run):
    record = run(scale="columns+rows")
    pipeline = make_pipeline(StandardScaler(), Normalizer(), LRML(**record.parameters))
    scores = pipeline.fit(DATA.X_train, DATA.Y_train).decision_function(DATA.X_test)

    def predicted(metric, values):
        threshold = record.thresholds[metric]["threshold"]
        return values > (0.5 if threshold is None else threshold)

    expected = evaluate(DATA.Y_test, scores)
    for average in ("micro", "macro"):
        predictions = predicted(f"{average}-f1", scores)
        expected[f"{average}-f1"] = f1_score(DATA.Y_test, predictions, average=average)
    fitted = predicted("hamming-loss", pipeline.decision_function(DATA.X_train))
    expected["train-hamming-loss"] = hamming_loss(DATA.Y_train, fitted)
    assert {name: record.metrics[name] for name in expected} == pytest.approx(expected)


def test_the_paper_protocol_keeps_to_the_paper(run):
    record = run(protocol="paper")
    assert record.parameters["C"] in 10.0 ** np.arange(-3, 4)
    assert 0.1 <= record.parameters["theta"] <= 0.9
    assert (record.search["candidates"], record.parameters["max_iter"]) == (63, 2000)
    assert {rule["rule"] for rule in record.thresholds.values()} == {"native"}


def test_a_given_setting_is_fixed_and_the_rest_are_tuned(run):
    record = run("lrml:theta=3", select="macro-f1")
    assert (record.parameters["theta"], record.search["settings"]) == (3, ["C"])


def test_identity_follows_data_settings_options_and_revision(run, monkeypatch):
    base = run("ml-fro").id
    assert run("ml-fro:name=other").id == base
    others = [
        run("ml-fro:C=1").id,
        run("ml-fro", toy(Y_test=1 - DATA.Y_test)).id,
        run("ml-fro", seed=1).id,
        run("ml-fro", scale="none").id,
        run("ml-fro", folds=3).id,
    ]
    monkeypatch.setattr(identity, "_SOURCE_HASH", "edited")
    assert run("ml-fro").id == base
    monkeypatch.setattr("mlbench.MLFro.revision", 99)
    assert len({base, run("ml-fro").id, *others}) == 7


def test_non_convergence_is_recorded(run):
    record = run("lrml:C=0.01,theta=1,max_iter=1")
    assert (record.converged, record.iterations) == (False, 1)
    assert record.warnings[0].code == "did-not-converge"


@pytest.mark.parametrize(
    "path", ["/home/someone/data/x.bin", r"C:\Users\someone\x.bin", r"C:\\Users\\someone\\x.bin"]
)
def test_a_failure_is_recorded_without_the_users_folders(run, monkeypatch, path):
    def fail(*_):
        raise OSError(f"cannot open '{path}' at 1/2")

    monkeypatch.setattr(runner, "train", fail)
    record = run()
    assert (record.status, record.error) == ("failed", "OSError: cannot open 'x.bin' at 1/2")


def test_folds_are_planned_where_there_is_no_split_or_on_request():
    def folds(data, **options):
        return [
            task.fold
            for task in plan(
                PlannedDataset.of(data), parse_methods(["lrml"]), ProtocolOptions(**options)
            )
        ]

    assert (folds(DATA), folds(UNSPLIT), folds(DATA, folds=2)) == ([None], [0, 1, 2, 3, 4], [0, 1])
    with pytest.raises(InputError, match="too few rows"):
        folds(DATA, folds=151)


def test_the_search_chooses_with_a_single_label(run):
    one_label = toy(Y=Y[:100, :1], Y_test=Y[100:, :1])
    record = run("ml-fro", one_label)
    assert record.warnings == []
    assert record.parameters["C"] != record.search["trials"][0]["settings"]["C"]


@pytest.mark.filterwarnings("ignore:LRML did not converge")
@pytest.mark.parametrize("rule", ["exact", "printed"])
def test_the_papers_optimiser_sets_its_own_thresholds(rule):
    """Three steps leave its scores far from the other solver's."""
    X, Y = random_problem(300, 20, 4)
    (spec,) = parse_methods([f"lrml:solver=sgd,thresholding={rule},C=3,theta=2,max_iter=3"])
    trained = train(spec, part_of(X, Y), ProtocolOptions(threshold="global"))
    folds = Job.of(spec, trained.training, ProtocolOptions()).inner_folds()
    outputs = [output_of(fold.trainer.fit({}), fold.X, fold.labels) for fold in folds]
    assert (
        trained.rules["micro-f1"].to_json() == choose_rules("global", outputs)["micro-f1"].to_json()
    )
