import json
import re
import shlex
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import InputError, compare

RUNS = pd.DataFrame(
    product(["d1", "d2", "d3"], ["A", "B", "C"], range(4)),
    columns=["dataset", "method", "iteration"],
).assign(auc=np.random.default_rng(0).random(36).round(4), size=np.arange(36) + 0.5)


def means(metric="auc"):
    return RUNS.pivot_table(metric, "dataset", "method").T.to_dict()


def found(mlbench, *arguments):
    printed = mlbench("compare", *arguments, "--better=higher", "--format=json").stdout
    return json.loads(printed)["metrics"]


def assert_means(scores, metric="auc"):
    pd.testing.assert_frame_equal(
        pd.DataFrame(scores), pd.DataFrame(means(metric)), check_like=True
    )


def advice(mlbench, *arguments):
    """Return each --role that a refusal suggests, as a shell would pass it."""
    message = " ".join(mlbench("compare", *arguments, "--better=higher", status=2).stderr.split())
    return [shlex.split(each) for each in re.findall(r"--role (?:'[^']+'|\S+)", message)]


def test_the_suggested_role_averages_repeats(mlbench):
    RUNS.astype({"iteration": float}).assign(archive="ucr").to_csv("t.csv", index=False)
    assert advice(mlbench, "t.csv") == [["--role", "repeat=iteration"]]
    result = found(mlbench, "t.csv", "--role=repeat=iteration")
    assert list(result) == ["auc", "size"]
    assert_means(result["auc"]["scores"])
    assert result["auc"]["deviations"]["d1"]["A"] == pytest.approx(RUNS.auc[:4].std())


@pytest.mark.parametrize("path", ["{}_auc.csv", "{}/auc.csv"])
def test_the_suggested_role_reads_a_file_for_each_method(mlbench, path):
    files = [Path(path.format(method)) for method in "ABC"]
    for file, (_, own) in zip(files, RUNS.groupby("method"), strict=True):
        file.parent.mkdir(exist_ok=True)
        wide = own.pivot(index="dataset", columns="iteration", values="auc")
        wide.to_csv(file, index_label="Resamples:")
    by_method = advice(mlbench, *files)[0]
    assert by_method == ["--role", path.format("{method}")]
    (result,) = found(mlbench, *files, *by_method).values()
    assert_means(result["scores"])


def test_a_file_for_each_method_may_have_a_column_for_each_metric(mlbench):
    for method, own in RUNS.groupby("method"):
        own.groupby("dataset")[["auc", "size"]].mean().to_csv(f"{method}.csv")
    roles = "--role=A.csv:method=A", "--role=B.csv:method=B", "--role=C.csv:method=C"
    for metric, result in found(mlbench, "A.csv", "B.csv", "C.csv", *roles).items():
        assert_means(result["scores"], metric)


def test_a_file_for_each_metric(mlbench):
    for metric in ("auc", "size"):
        pd.DataFrame(means(metric)).T.to_csv(f"all {metric}.csv", index_label="dataset")
    result = found(mlbench, "all auc.csv", "all size.csv", "--role=all {metric}.csv")
    assert list(result) == ["auc", "size"]
    for metric in result:
        assert_means(result[metric]["scores"], metric)


@pytest.mark.slow
@given(st.permutations(range(5)), st.sampled_from(["frame", "csv", "json"]))
def test_roles_hold_whatever_the_columns_names_and_order(order, kind):
    # Each heading suggests a role that it does not have.
    table = RUNS.set_axis(["model", "task", "n", "auc", "size"], axis=1).iloc[:, order]
    table.to_csv("csv", index=False), table.to_json("json", orient="records")
    roles = {"dataset": "model", "method": "task", "repeat": "n", "score": "auc"}
    result = compare(table if kind == "frame" else kind, roles=roles)
    assert_means(result.scores.T.to_dict())


def test_several_columns_make_one_name():
    table = RUNS.drop(columns="size")
    result = compare(table, roles={"method": ["method", "iteration"]})
    assert result.scores.shape == (3, 12)
    assert result.scores.loc["d1", "B 2"] == RUNS.auc[6]


@pytest.mark.parametrize(
    ("role", "message"),
    [
        ("fold=iteration", "The roles are dataset, method"),
        ("repeat=iteraton", "'iteration'"),
        ("other.csv:method=A", "no score table that was given has such a name"),
        ("{score}.csv", "a file has one each of"),
        ("{method}_{metric}.csv", "could mean a_b and c, or a and b_c"),
        ("a_b_c.csv:metric=x", "iteration and auc both hold numbers"),
    ],
)
def test_a_role_that_cannot_hold_is_refused(role, message):
    RUNS.to_csv("a_b_c.csv", index=False)
    with pytest.raises(InputError, match=message):
        compare("a_b_c.csv", roles=role)


@pytest.mark.parametrize(
    ("metric", "flags", "best"),
    [
        ("duration", [], "A"),
        ("Latency (ms)", [], "A"),
        ("size", ["--better=higher"], "C"),
        ("size", ["--better=SIZE=lower"], "A"),
        ("duration", ["--better=duration=higher"], "C"),
    ],
)
def test_a_direction_is_known_or_else_stated(mlbench, metric, flags, best):
    table = RUNS.groupby(["dataset", "method"])["size"].mean() * 10 - 19.5
    table.rename(metric).to_csv("t.csv")
    printed = json.loads(mlbench("compare", "t.csv", *flags, "--format=json").stdout)
    assert printed["metrics"][metric]["ranks"][best] == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--better=size", "METRIC=higher or METRIC=lower"),
        ("--better=sise=lower", "'size'"),
        ("--better=auc=lower", "that is not so"),
        ("--better=accuracy=higher", "Is higher or lower better for size?"),
    ],
)
def test_a_direction_that_cannot_hold_is_refused(mlbench, flag, message):
    RUNS.assign(accuracy=RUNS.auc).to_csv("t.csv", index=False)
    assert message in mlbench("compare", "t.csv", "--role=repeat=iteration", flag, status=2).stderr


def test_tables_that_disagree_on_a_direction_are_refused():
    tables = [
        pd.DataFrame({"dataset": ["d"], "method": [method], f"size {arrow}": [1.5]})
        for method, arrow in ("A↑", "B↓")
    ]
    with pytest.raises(InputError, match="another table says the opposite"):
        compare(tables)


@pytest.mark.parametrize("order", list(permutations(["dataset", "method", "auc"])))
@pytest.mark.parametrize("first", [0.5, np.nan])
def test_a_long_table_keeps_its_header_and_loses_its_total_in_any_order_of_columns(order, first):
    table = RUNS.groupby(["dataset", "method"], as_index=False)["auc"].mean()
    table.loc[0, "auc"] = first
    total = {next(name for name in order if name != "auc"): "Total", "auc": 4.5}
    pd.concat([table, pd.DataFrame([total])])[list(order)].to_csv("t.csv", index=False)
    expected = table.pivot(index="dataset", columns="method", values="auc")
    pd.testing.assert_frame_equal(compare("t.csv").scores, expected, check_names=False)


def test_repeats_may_be_headed_by_numbers_with_a_point():
    for method, own in RUNS.astype({"iteration": float}).groupby("method"):
        own.pivot(index="dataset", columns="iteration", values="auc").to_csv(f"{method}.csv")
    assert_means(
        compare(["A.csv", "B.csv", "C.csv"], "auc", roles="{method}.csv").scores.T.to_dict()
    )
