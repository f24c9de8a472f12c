import io
import json
from pathlib import Path

import pandas as pd
import pytest

import mlbench as package
from mlbench._utils.wording import speaking
from mlbench.notes.reports import control_is_first_method, dataset_not_ranked, ranked_last
from mlbench.runs.records.store import save_record
from tests.helpers import agreeing_table, make_record
from tests.helpers import store_table as store


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def test_json_has_the_documented_keys_and_each_metrics_direction(mlbench):
    store(agreeing_table())
    arguments = ["--metric", "auc,hamming-loss", "--control", "A", "--cd-diagram"]
    result = mlbench("compare", *arguments, "--format", "json")
    metrics = json.loads(result.stdout, parse_constant=refuse)["metrics"]
    assert metrics["auc"]["scores"]["d0"] == {"A": 0.9, "B": 0.8, "C": 0.7, "D": 0.6}
    assert metrics["auc"]["friedman"] == pytest.approx({"statistic": 30, "p": 1.38e-6}, rel=1e-3)
    assert metrics["auc"]["critical_difference"] == pytest.approx(1.3822, abs=1e-4)
    assert (metrics["auc"]["control"], metrics["auc"]["different_from_control"]) == (
        "A",
        ["C", "D"],
    )
    assert metrics["hamming-loss"]["ranks"] == {"A": 4, "B": 3, "C": 2, "D": 1}
    assert "cd-auc.svg" in result.stderr


def test_the_table_marks_the_best_and_names_the_diagrams(mlbench):
    store(agreeing_table())
    printed = mlbench("compare", "--metric=auc", "--figures=out", "--figure-format=pdf").stdout
    assert printed.splitlines()[3].split() == ["d0", "*0.9000", "0.8000", "0.7000", "0.6000"]
    assert "A is significantly better than C and D" in printed
    assert Path(printed.splitlines()[-1].removeprefix("Wrote ")).samefile("out/cd-auc.pdf")


def test_csv_is_one_rectangle(mlbench):
    store(agreeing_table())
    result = mlbench("compare", "--metric=auc,hamming-loss", "--format=csv")
    table = pd.read_csv(io.StringIO(result.stdout), index_col=["metric", "dataset"])
    assert table.loc[("hamming-loss", "average rank")].tolist() == [4, 3, 2, 1]
    assert "Friedman 30.00" in result.stderr


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        (agreeing_table(1), "--save-predictions"),
        (agreeing_table(5, A=0.9), "needs at least 2 methods"),
    ],
)
def test_one_dataset_or_method_gets_a_table_and_advice(mlbench, table, advice):
    store(table)
    printed = mlbench("compare", "--metric=auc")
    assert "0.9000" in printed.stdout
    assert advice in printed.output
    refused = mlbench("compare", "--metric=auc,hamming-loss", "--cd-diagram", "--panel", status=2)
    assert (refused.stdout, refused.stderr.count("diagram")) == ("", 1)
    assert not Path("results/runs/figures").exists()


def test_a_failed_run_is_named_and_its_method_stays_in_the_table(mlbench):
    store(agreeing_table())
    failed = make_record("d2", "B", status="failed", error="no memory", metrics={})
    save_record(Path("results/runs"), failed)
    printed = mlbench("compare", "--metric=auc")
    assert printed.stdout.splitlines()[5].split() == ["d2", "*0.9000", "failed", "0.7000", "0.6000"]
    notes = {note.code: note for note in package.compare("results/runs", "auc").notes}
    assert "no memory" in notes["run-failed"]
    assert notes["run-failed"] in printed.stderr
    assert notes["ranked-last"] in printed.stderr


def test_a_note_is_said_once_and_names_its_metrics_unless_it_holds_for_all(mlbench):
    store(agreeing_table())
    save_record(Path("results/runs"), make_record("d2", "B", metrics={"hamming-loss": 0.8}))
    said = mlbench("compare", "--metric=auc,hamming-loss").stderr
    with speaking("flags"):
        assert said.count(f"Note: {dataset_not_ranked(['B'], ['d2'], only_for=['auc'])}") == 1
        assert said.count(f"Note: {control_is_first_method('A')}") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("datasets", "whole"), [(1, "intervals"), (3, "scores"), (12, "scores"), (12, "ranks")]
)
def test_a_large_comparison_shows_its_best_methods_and_the_control(mlbench, datasets, whole):
    store(agreeing_table(datasets, **{f"m{at:02}": 0.9 - at / 100 for at in range(30)}))
    command = "compare", "--metric=auc", "--control=m25"
    lines = mlbench(*command).stdout.splitlines()
    assert [line.split()[0] for line in lines[3 : lines.index("")]] == [
        *(f"m{at:02}" for at in range(10)),
        "m25",
    ]
    assert max(map(len, lines)) < 250
    assert f"--table {whole}" in lines[-1]
    mlbench(*command, "--out=saved")
    assert any("m17" in path.read_text(encoding="utf-8") for path in Path("saved").iterdir())
    for flag in (f"--table={whole}", "--format=markdown", "--format=csv", "--format=json"):
        assert "m17" in mlbench(*command, flag).stdout


def test_a_conclusion_on_all_pairs_stays_short():
    table = agreeing_table(40, **{f"m{at:02}": 0.9 - at / 100 for at in range(30)})
    result = package.compare(table, "auc", test="nemenyi")
    assert len(result.conclusion) < 300
    assert f"{(result.pairs['verdict'] == 'better').sum()} of the 435 pairs" in result.conclusion


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no such file or folder"),
        (["empty"], "found no run records"),
        (["--control", "a"], "Did you mean 'A'"),
        (["--metric", "top-7"], "--metric top-7"),
        (["--alpha", "5"], "between 0 and 1"),
        (["--alpha", "nan"], "between 0 and 1"),
        (["--protocol", "paper"], "No run was made under"),
    ],
)
def test_bad_input_gets_a_message(mlbench, arguments, message):
    store(agreeing_table(2))
    Path("empty").mkdir()
    assert message in mlbench("compare", "--metric=auc", *arguments, status=2).stderr


def test_runs_and_a_table_stand_side_by_side_selected_and_renamed(mlbench):
    store(agreeing_table(3))
    Path("paper.csv").write_text("AUC (%)\ndataset;A;E\nD0;95,0;10\nD1;95,5;-\nD2;96;10\n")
    given = ["results/runs", "paper.csv"]
    assert "duplicate auc for A on d0" in mlbench("compare", *given, status=2).stderr
    renames = ["--rename=paper.csv:A=A, published", "--rename=B=Ours", "--rename=d1=first"]
    chosen = ["-m", "A, published,B", "-m", "E", "-d", "d2,d1", "--control=B", "--format=json"]
    chosen.append("--missing=rank-last")
    result = mlbench("compare", *given, *renames, *chosen)
    found = json.loads(result.stdout)["metrics"]["auc"]
    assert found["scores"] == {
        "d2": {"A, published": 0.96, "Ours": 0.8, "E": 0.1},
        "first": {"A, published": 0.955, "Ours": 0.8, "E": None},
    }
    assert (list(found["scores"]), found["control"]) == (["d2", "first"], "Ours")
    assert ranked_last(["E"], ["first"]) in result.stderr
    assert "duplicates of A on d0 and B" in mlbench("compare", "--rename=B=A", status=2).stderr


def test_percentages_beside_runs_must_be_declared(mlbench):
    store(agreeing_table(1))
    Path("paper.csv").write_text("dataset,E\nd0,81.5\n")
    given = ["results/runs", "paper.csv"]
    assert "which metric" in mlbench("compare", *given, status=2).stderr
    assert "--percent paper.csv" in mlbench("compare", *given, "--metric=auc", status=2).stderr
    assert "0.8150" in mlbench("compare", *given, "--metric=auc", "--percent=paper.csv").stdout


def test_the_direction_of_an_unknown_metric_can_be_set(mlbench):
    agreeing_table().to_csv("t.csv")
    for flags, best in (
        (["--better=higher"], "A"),
        (["--better=lower"], "D"),
        (["--lower-is-better"], "D"),
        (["--metric=one-error"], "D"),
    ):
        printed = mlbench("compare", "t.csv", *flags, "--format=json").stdout
        (found,) = json.loads(printed)["metrics"].values()
        assert found["ranks"][best] == 1
    refused = mlbench("compare", "t.csv", "--metric=auc", "--lower-is-better", status=2)
    assert "Higher is better for auc" in refused.stderr


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_what_compare_prints_can_be_compared_again(mlbench, kind):
    for fold, shift in enumerate((0, 0.02)):
        store(agreeing_table(4, **{"=1+1": 0.5, "B": 0.6}) + shift, fold=fold, folds=2)
    arguments = ["--metric=auc,hamming-loss", f"--format={kind}"]
    Path(f"t.{kind}").write_text(first := mlbench("compare", *arguments).stdout)
    again = mlbench("compare", f"t.{kind}", *arguments).stdout
    if kind == "json":
        first, again = (json.loads(text)["metrics"]["auc"]["scores"] for text in (first, again))
    assert again == first


def test_deviations_over_folds_are_shown(mlbench):
    for fold, shift in enumerate((0, 0.02, 0.04)):
        store(agreeing_table(2) + shift, fold=fold, folds=3)
    arguments = ["compare", "--metric=auc", "--digits=3"]
    assert (
        "| d0 | **0.920 ± 0.020** | 0.820 ± 0.020 |"
        in mlbench(*arguments, "--format=markdown").stdout
    )
    assert r"\textbf{0.920 $\pm$ 0.020}" in mlbench(*arguments, "--format=latex").stdout
    table = pd.read_csv(io.StringIO(mlbench(*arguments, "--format=csv").stdout))
    assert table["A std"][0] == pytest.approx(0.02)


def test_every_figure_is_drawn_inside_its_folder_whatever_the_metrics_name(mlbench):
    rows = [f"d{at},{m},{0.1 * len(m)},{len(m)},2" for at in range(3) for m in ("a", "bb")]
    Path("t.csv").write_text("\n".join(["dataset,method,../up,/up,seconds", *rows]))
    mlbench(
        "compare",
        "t.csv",
        "--cd-diagram",
        "--panel",
        "--heat-map",
        "--time-plot",
        "--better=higher",
    )
    names = {f"{kind}-{stem}.svg" for kind in ("cd", "ranks", "time") for stem in ("up", "up-2")}
    assert {path.name for path in Path("figures").iterdir()} == {*names, "cd-panel.svg"}


def test_the_other_tables_can_be_chosen(mlbench):
    store(agreeing_table())
    arguments = ["compare", "--metric=auc,hamming-loss", "--format=csv"]
    ranks = pd.read_csv(io.StringIO(mlbench(*arguments, "--table=ranks").stdout), index_col=0)
    assert ranks.loc["A"].tolist() == [1, 4]
    pairs = pd.read_csv(io.StringIO(mlbench(*arguments, "--table=pairs", "--test=holm").stdout))
    assert pairs.loc[2, ["against", "wins", "verdict"]].tolist() == ["D", 10, "better"]


def test_the_same_from_python():
    table = agreeing_table()
    long = table.stack().rename_axis(["dataset", "method"]).rename("auc").reset_index()
    for given in (
        table,
        long,
        table.T.rename_axis("method"),
        table.rename_axis("dataset").reset_index(),
    ):
        result = package.compare(given, "auc", test="nemenyi")
        assert result.scores.equals(table)
        assert result.groups == [["A", "B"], ["B", "C"], ["C", "D"]]
    assert result.pairs.loc[1, ["method", "other", "verdict"]].tolist() == ["A", "C", "better"]
    assert result.to_dict()["critical_difference"] == pytest.approx(1.4832, abs=1e-4)
    assert r"\textbf{0.9000}" in result.table("latex")
    figures = result.cd_diagram(), result.heat_map(), result.time_plot(table * 100)
    assert [figure.get_figwidth() for figure in figures] == pytest.approx([3.5] * 3)
    with pytest.raises(package.InputError, match="Did you mean 'holm'"):
        package.compare(table, test="holms")


@pytest.mark.parametrize("kind", ["csv", "json"])
@pytest.mark.parametrize("way", ["higher", "lower"])
def test_a_direction_survives_being_printed_and_read_again(mlbench, kind, way):
    agreeing_table().to_csv("t.csv")
    Path(f"u.{kind}").write_text(
        mlbench("compare", "t.csv", f"--better={way}", f"--format={kind}").stdout
    )
    assert f"score ({way} is better)" in mlbench("compare", f"u.{kind}").stdout


def test_methods_can_go_down_and_a_lone_one_has_no_rank(mlbench):
    table = agreeing_table(2, A=1e-5, B=2e-5)
    table.iloc[0, 1] = None
    table.to_csv("t.csv")
    printed = mlbench(
        "compare", "t.csv", "--methods-down", "--metric=auc", "--missing=drop-method"
    ).stdout.splitlines()
    assert printed[3].split() == ["A", "0.0000100", "0.0000100", "-"]


def test_a_frames_scores_and_numbers_are_not_taken_for_names():
    texts = package.compare(pd.DataFrame({"A": ["0.9 ± 0.1", "0.8"], "B": [0.1, "-"]}), "auc")
    assert texts.scores["A"].to_dict() == {"0": 0.9, "1": 0.8}
    numbers = package.compare(
        pd.DataFrame({"dataset": [31, 37], 0.1: [0.5, 0.6], 2: [0.7, 0.8]}), "auc", control=2
    )
    assert (numbers.control, numbers.ranks) == ("2", {"0.1": 2, "2": 1})


def test_a_terminal_has_the_first_of_many_metrics_in_full_and_the_ranks_of_all(mlbench):
    metrics = ["micro-f1", "macro-f1", "auc", "top-1"]
    for dataset in "de":
        for method, score in {"A": 0.9, "B": 0.8}.items():
            run = make_record(dataset, method, metrics=dict.fromkeys(metrics, score))
            save_record(Path("results/runs"), run)
    printed = mlbench("compare").stdout
    assert printed.count("is better)") == 1
    assert printed.count("Bonferroni-Dunn against A") == 2, "the ranks name their test too"
    assert all(f"{metric}: A has the best average rank" in printed for metric in metrics)
    for flag in (f"--metric={','.join(metrics)}", "--table=scores", "--format=markdown"):
        assert mlbench("compare", flag).stdout.count("is better)") == len(metrics)
