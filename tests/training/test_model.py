import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import Dataset, InputError, Prior, load_dataset, load_model
from mlbench._utils.arrays import to_dense
from mlbench.data.files.trees import json_array
from mlbench.data.schema import Schema
from mlbench.methods.spec import parse_methods
from mlbench.migrations.models import tree_of_version_1
from mlbench.notes.catching import catching_notes
from mlbench.preprocessing.pipeline import STEPS
from mlbench.preprocessing.steps import Step
from mlbench.training.model import model_of
from mlbench.training.options import ProtocolOptions
from mlbench.training.protocol import train
from mlbench.training.splits import outer_split
from mlbench.training.testing import score
from tests.helpers import random_problem

FIRST = Path(__file__).parents[1] / "stored/1"
X, Y = random_problem(90, 2, 2)
FRAME = pd.DataFrame(
    {
        "size": np.where(np.arange(90) % 7, X[:, 0], np.nan),
        "k=v": np.where(Y[:, 0], "a=red", np.resize(["green", "blue", None], 90)),
        "zip": pd.Categorical(np.resize([10, 20, 30, 30], 90)),
        "tame": X[:, 1] > X[:, 1].mean(),
        "cat": Y[:, 0],
        "dog": Y[:, 1],
    }
)
NEW = FRAME[60:]


def fitted(method="ml-fro"):
    """Return the dataset, the model, and the scores that its run gave the test rows."""
    with warnings.catch_warnings(action="ignore"):
        data = load_dataset(FRAME[:60], test=NEW, labels="last:2")
        training, test = outer_split(data)
        trained = train(parse_methods([method])[0], training, ProtocolOptions())
    model = model_of(trained, data, {"method": method, "dataset": "pets"})
    model.save("m.model")
    return data, load_model("m.model"), score(trained, test, ProtocolOptions()).output.scores


def test_every_form_of_the_rows_gets_the_runs_scores(mlbench):
    data, model, expected = fitted()
    encoded = pd.DataFrame(to_dense(data.X_test), columns=data.feature_names)
    for rows in (
        NEW,
        NEW.iloc[:, ::-1].rename(columns=str.upper).assign(notes=[["any", "thing"]] * 30),
        NEW.astype({"zip": float, "tame": int, "size": "Float64", "k=v": "category"}),
        data.X_test,
        to_dense(data.X_test).tolist(),
        encoded.iloc[:, ::-1],
        encoded.set_axis(range(encoded.shape[1]), axis=1),
        encoded.iloc[:, :4].assign(zip=NEW["zip"].to_numpy(), tame=NEW["tame"].to_numpy()),
    ):
        assert model.decision_function(rows) == pytest.approx(expected, abs=1e-12)
    assert model.decision_function(NEW[3:4]) == pytest.approx(expected[3:4], abs=1e-12)
    NEW.to_csv("new.csv")
    rows = json.loads(mlbench("predict", "m.model", "new.csv", "--scores", "--format=json").stdout)
    assert [list(row["scores"].values()) for row in rows] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "values", [["01.1", "1.1", "1.10"], [2**60, 2**60 + 1, 2**60 + 2], ["-", "NA", "na"]], ids=str
)
def test_declared_categories_stay_apart_in_new_rows(mlbench, values):
    rows = pd.DataFrame({"c": pd.Categorical(values * 10), "x": 1})
    labels = np.tile(np.eye(3), (10, 1))
    data = Dataset.from_arrays(rows, labels, rows, labels)
    trained = train(parse_methods(["ml-none"])[0], outer_split(data)[0], ProtocolOptions())
    model_of(trained, data, {"method": "ml-none", "dataset": "ids"}).save("m.model")
    model = load_model("m.model")
    for form in (rows, rows.astype(object), rows.astype(str)):
        assert (model.predict(form) == labels).all()
    rows.to_csv("new.csv", index=False)
    tagged = json.loads(
        mlbench("predict", "m.model", "new.csv", "--scores", "--format=json").stdout
    )
    assert [np.argmax(list(row["scores"].values())) for row in tagged] == [0, 1, 2] * 10
    with catching_notes() as notes:
        model.predict(pd.DataFrame({"c": pd.Categorical(["1.100", "Na"]), "x": 1}))
    assert "unseen-categories" in [note.code for note in notes]


def test_an_unseen_category_warns_and_counts_as_none():
    data, model, _ = fitted()
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores = model.decision_function(NEW.assign(zip=99))
    (note,) = caught[0].message.args
    assert (note.code, note.fields["columns"]) == ("unseen-categories", ["zip"])
    assert caught[0].filename == __file__
    without = to_dense(data.X_test) * [not name.startswith("zip") for name in data.feature_names]
    assert scores == pytest.approx(model.decision_function(without))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.drop(columns=["size", "zip"]), "lacks 2 columns that the model needs: 'size', 'zip'"),
        (NEW.assign(size="big"), r"row 60: 'big', in the column 'size'.* plain number\.$"),
        (NEW.assign(size=np.inf), "'size' is infinite"),
        (NEW[:0], "it is empty"),
        (np.ones((2, 4)), "X must have 8 columns"),
        (np.ones(8), "X must be a matrix"),
        ("new.csv", "X must be a matrix"),
    ],
)
def test_rows_that_do_not_fit_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        fitted("prior")[1].predict(rows)


def test_an_added_step_is_fitted_on_each_folds_training_rows_and_saved(monkeypatch):
    seen = []

    class Clip(Step):
        def fit(self, X, y=None):
            seen.append(X.shape[0])
            self.limit_ = np.median(to_dense(X), axis=0)
            return self

        def transform(self, X):
            return np.minimum(to_dense(X), self.limit_)

    before = fitted()[2]
    monkeypatch.setitem(STEPS, "clip", Clip)
    _, model, expected = fitted()
    assert seen == [60, 40, 40, 40]
    assert model.decision_function(NEW) == pytest.approx(expected)
    assert expected != pytest.approx(before)


class Own(Prior):
    pass


def test_a_users_class_is_imported_only_if_it_is_trusted(mlbench):
    model, reference = fitted("prior")[1], f"{__name__}:Own"
    model.estimator.__class__ = Own
    model.save("m.model")
    with pytest.raises(InputError, match=f'm.model: .*trusted="{reference}"'):
        load_model("m.model")
    assert type(load_model("m.model", trusted=[Own]).estimator) is Own
    NEW.to_csv("new.csv")
    assert f"--trust {reference}" in mlbench("predict", "m.model", "new.csv", status=2).stderr
    assert len(mlbench("predict", "m.model", "new.csv", "--trust", reference).stdout.split()) == 31


@pytest.mark.parametrize("flags", [[], ["--trust=__main__:Geo"]])
def test_a_scripts_class_is_loaded_only_by_that_script(mlbench, flags):
    model = fitted("prior")[1]
    model.estimator.__class__ = cls = type("Geo", (Prior,), {"__module__": "__main__"})
    model.save("m.model")
    assert type(load_model("m.model", trusted=[cls]).estimator) is cls
    printed = mlbench("predict", "m.model", "new.csv", *flags, status=2).stderr
    assert ("trusted=[Geo]" in printed, "--trust" in printed) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "lacking"),
    [
        ('"imputation"', '"clip"', "preprocessing step 'clip'"),
        ('"ml-fro"', '"novel"', "method 'novel'"),
        ('"C"', '"gamma2"', "MLFro with the parameter 'gamma2'"),
        ('"dense"', '"median"', "MeanImputer with the parameter 'median'"),
    ],
)
def test_a_model_of_a_later_mlbench_is_not_called_damaged(old, new, lacking):
    fitted()
    with np.load("m.model") as stored:
        arrays = dict(stored)
    header = json.loads(arrays["header"].tobytes().decode().replace(old, new))
    np.savez("later.npz", **arrays | {"header": json_array(header)})
    with pytest.raises(
        InputError, match=f"^later.npz: The model needs .*{lacking}.*pgrade mlbench"
    ):
        load_model("later.npz")


@pytest.mark.parametrize("wrong", [3, None, [b"m.model"]])
def test_an_argument_of_the_wrong_type_is_refused(wrong):
    for call in (load_model, fitted("prior")[1].save):
        with pytest.raises(InputError, match="path is some text"):
            call(wrong)
    with pytest.raises(InputError, match="trusted takes classes"):
        load_model("m.model", trusted=wrong)


def test_any_damage_gets_one_message():
    fitted()
    whole = Path("m.model").read_bytes()
    with np.load("m.model") as stored:
        arrays = dict(stored)
    header = json.loads(arrays["header"].tobytes())
    variants = [{key: each for key, each in arrays.items() if key != lost} for lost in arrays]
    variants += [
        arrays | {"header": json_array(header | {key: [[1]]})}
        for key in header
        if key not in ("rule", "threshold")
    ]
    variants += [
        arrays | {"header": json_array(header | {"threshold": [1, 2, 3], "rule": "global"})}
    ]
    contents = [b"", b"\x80\x04N.", whole[:-40], whole[:300] + bytes(50) + whole[350:]]
    for variant in variants:
        np.savez("v.npz", **variant)
        contents.append(Path("v.npz").read_bytes())
    for content in contents:
        Path("m.model").write_bytes(content)
        with pytest.raises(InputError, match=r"^m\.model: it is not a model, or it is damaged\. "):
            load_model("m.model")


def test_a_path_that_cannot_be_written_is_refused():
    model = fitted("prior")[1]
    with pytest.raises(InputError, match="cannot write it"):
        model.save("m.model/inner.model")


@pytest.mark.parametrize("path", sorted(FIRST.rglob("*.model")), ids=lambda path: path.stem)
def test_a_version_1_model_takes_a_frame_and_can_be_saved_again(path):
    load_model(shutil.copy(path, ".")).save("again.model")
    frame = pd.read_csv(FIRST / "test.csv").iloc[:, ::-1]
    with np.load(path.with_suffix(".npz")) as run:
        assert load_model("again.model").decision_function(frame) == pytest.approx(run["scores"])


def schema_of_names(names):
    with np.load(next(FIRST.rglob("prior*.model"))) as stored:
        arrays = dict(stored)
    header = json.loads(arrays["header"].tobytes()) | {"feature_names": names}
    return Schema.from_json(tree_of_version_1(arrays | {"header": json_array(header)})["columns"])


@pytest.mark.parametrize(
    "schema",
    [
        Schema(("size", "colour", "age"), {1: ("blue", "red"), 2: ("<=30", "<=40")}),
        Schema(("a=b", "a=c"), {0: ("x", "y"), 1: ("x", "y")}),
        Schema(("a", "a=b", "url"), {2: ("none", "q=1")}),
    ],
)
def test_a_version_1_schema_is_rebuilt_from_its_names(schema):
    assert schema_of_names(schema.feature_names) == schema


@given(st.lists(st.text("ab=<", max_size=5), min_size=1, max_size=6))
def test_a_rebuilt_schema_always_has_the_same_features(names):
    assert schema_of_names(names).feature_names == tuple(names)
