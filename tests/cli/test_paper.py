"""A paper's tables and figures: curves, a journal's tables, times, and others' scores."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

import mlbench as library
from mlbench._utils.wording import speaking
from mlbench.notes.reports import no_curve, pairs_not_tallied
from mlbench.notes.scores import reference_lacks_metrics
from mlbench.runs.records.store import load_records, reference_folder, save_record
from tests.helpers import agreeing_table, make_record, store_table

RUNS = Path("results/runs")
LEVELS = {0: [0.9, 0.8, 0.85], 0.3: [0.7, 0.8, 0.72], 0.6: [0.5, 0.6, 0.4]}


def store_folds(dataset, method, scores, **changes):
    for fold, score in enumerate(scores):
        save_record(
            RUNS, make_record(dataset, method, score, fold=fold, folds=len(scores), **changes)
        )


def words(result):
    return " ".join(result.output.split())


def as_json(mlbench, *arguments):
    return json.loads(mlbench("compare", *arguments, "--format=json").stdout)


@pytest.fixture
def levels():
    for dataset in ("one", "two"):
        for level, scores in LEVELS.items():
            for method, gap in (("A", 0), ("B", 0.1)):
                hidden = {
                    "overrides": {"hide_labels": level},
                    "masked": method == "A",
                    "counts": {"unknown_training_labels": 9},
                }
                store_folds(dataset, method, np.subtract(scores, gap), **hidden if level else {})


def test_the_levels_of_a_dataset_are_never_several_datasets(mlbench, levels):
    clean = library.compare(RUNS, "auc")
    assert clean.scores["A"].tolist() == pytest.approx([0.85, 0.85])
    assert "left-out-other-conditions" in [note.code for note in clean.notes]
    hidden = library.compare(RUNS, "auc", condition="hide-labels=0.6")
    assert hidden.scores["A"].tolist() == pytest.approx([0.5, 0.5])
    printed = words(mlbench("compare", "--metric=auc", "--condition=hide-labels=60%"))
    assert "A had a mask; B saw zeros" in printed
    refusal = mlbench("compare", "--condition=flip-labels=0.1", status=2)
    assert "There is hide-labels=0.3, hide-labels=0.6" in words(refusal)


def test_the_gate_checks_each_level_apart(mlbench, levels):
    mlbench("check", "--baseline=base", "--update")
    store_folds("one", "A", [0.1] * 3, overrides={"hide_labels": 0.3})
    result = mlbench("check", "--baseline=base", "--metric=auc", "--format=json", status=1)
    (fallen,) = (f for f in json.loads(result.stdout)["findings"] if f["status"] == "regressed")
    assert "hide-labels=0.3" in fallen["method"]


def test_a_curve_has_the_mean_and_the_deviation_at_each_level(levels):
    found = library.curve(RUNS, "hide-labels", "auc")
    line = found.points.query("dataset == 'two' and method == 'A'")
    means, spreads = np.mean([*LEVELS.values()], axis=1), np.std([*LEVELS.values()], axis=1, ddof=1)
    expected = np.c_[list(LEVELS), means, spreads, [3] * 3]
    assert line[["hide-labels", "mean", "deviation", "runs"]].to_numpy() == pytest.approx(expected)
    panel = found.plot().axes[0]
    assert panel.lines[0].get_ydata() == pytest.approx(means)
    band = panel.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.4, 0.9))


def test_a_curve_is_drawn_under_the_metrics_title_and_can_lose_its_caption(mlbench, levels):
    def drawn(*flags):
        (path,) = as_json(mlbench, "--curve=hide-labels", "--metric=hamming-loss", *flags)[
            "figures"
        ]
        return Path(path).read_text()

    assert all(text in drawn() for text in ("Hamming loss", "standard deviation"))
    bare = drawn("--no-caption", "--metric-title=hamming-loss=$HL <b>")
    assert "$HL &lt;b&gt;" in bare
    assert "standard deviation" not in bare


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--curve=flip-labels"], "No method has runs at several levels of flip-labels"),
        (["--curve=hide-label"], "Did you mean 'hide-labels'"),
        (["--curve="], "A curve is over one name"),
        (["--curve=hide-labels,flip-labels"], "A curve is over one name"),
        (["--curve=hide-labels", "--cd-diagram"], "makes no test"),
    ],
)
def test_a_curve_that_cannot_be_drawn_says_why(mlbench, levels, flags, message):
    assert message in words(mlbench("compare", "--metric=auc", *flags, status=2))


def test_a_curve_says_if_its_levels_have_other_seeds(levels):
    for method in "AB":
        store_folds("one", method, [0.1] * 3, overrides={"hide_labels": 0.9}, seed=1)
    notes = library.curve(RUNS, "hide-labels", "auc").notes
    assert [note.fields for note in notes if note.code == "seeds-differ"] == [{"datasets": ["one"]}]


def test_settings_make_curves_and_a_heat_map():
    for C in (0.01, 1, 100):
        for theta in (1, 2):
            store_folds("one", f"lrml:C={C},theta={theta}", [theta / 10 + C / 1000] * 2)
    store_folds("one", "prior", [0.5] * 2)
    along = library.curve(RUNS, "C", "auc")
    assert set(along.points["method"]) == {"lrml:theta=1", "lrml:theta=2"}
    assert no_curve(["prior"], ["C"]) in along.notes
    assert along.plot().axes[0].get_xscale() == "log"
    both = library.curve(RUNS, ["theta", "C"], "auc")
    points = both.points
    assert set(points["method"]) == {"lrml"}
    assert points["mean"].tolist() == pytest.approx((points.theta / 10 + points.C / 1000).tolist())
    assert len(both.plot().axes[0].texts) == 6


class KeepsHistory(Ridge):
    def fit(self, X, Y):
        self.history_ = [3, 2.5]
        return super().fit(X, Y)


@pytest.mark.slow
def test_the_objective_is_drawn_for_the_methods_that_keep_it():
    methods = ["lrml:C=0.01,theta=1,solver=sgd", "prior"]
    results = library.run(methods, "digits-few", progress=False)
    history = np.array(results.records[0].history)
    assert history[-1, 1] < history[0, 1]
    (line,) = results.objective_plot().axes[0].lines
    assert line.get_xydata() == pytest.approx(history)
    own = library.run(KeepsHistory, "digits-few", in_process=True, progress=False)
    assert own.records[0].history == [[1, 3], [2, 2.5]]
    with pytest.raises(library.InputError, match="history_"):
        library.run("prior", "digits-few", progress=False).objective_plot()


@pytest.mark.parametrize("name", ["seconds", "search-seconds", "fit-seconds", "predict-seconds"])
def test_fewer_seconds_are_better(name):
    for dataset in "abc":
        for method, seconds in (("slow", 9.0), ("quick", 2.0)):
            save_record(RUNS, make_record(dataset, method, **{name.replace("-", "_"): seconds}))
    found = library.compare(RUNS, name)
    assert found.scores.loc["a"].to_dict() == {"slow": 9, "quick": 2}
    assert dict(found.ranks) == {"quick": 1, "slow": 2}


def test_a_journals_marks_and_totals_follow_the_corrected_t_test(mlbench):
    random, expected = np.random.default_rng(0), {}
    for at, gap in enumerate(np.linspace(-0.05, 0.05, 15)):
        ours, theirs = random.normal(0.5, 0.01, (2, 5)) + np.array([[gap], [0]])
        store_folds(f"d{at}", "rival", theirs)
        store_folds(f"d{at}", "zeal", ours)
        t = np.mean(ours - theirs) / np.sqrt((1 / 5 + 1 / 4) * np.var(ours - theirs, ddof=1))
        is_real = 2 * stats.t.sf(abs(t), 4) < 0.05
        expected[f"d{at}"] = ("win" if t > 0 else "loss") if is_real else "tie"
    flags = "--metric=auc,hamming-loss", "--control=zeal", "--table=journal", "--table=totals"
    found = as_json(mlbench, *flags)["metrics"]["auc"]["outcomes"]["datasets"]
    assert {name: each["rival"] for name, each in found.items()} == expected
    wins, ties, losses = (list(expected.values()).count(item) for item in ("win", "tie", "loss"))
    assert min(wins, ties, losses) > 0

    mlbench("compare", *flags, "--format=markdown", "--out=paper")
    journal = Path("paper/journal-auc.md").read_text()
    rows = {row[1]: row[2:4] for row in map(cells_of, journal.splitlines()) if len(row) > 3}
    assert rows["Dataset"] == ["zeal", "rival"]
    for name, outcome in expected.items():
        assert ("•" in rows[name][1], "◦" in rows[name][1]) == (outcome == "win", outcome == "loss")
    assert "(1)" in rows["d14"][0]
    assert "(2)" in rows["d14"][1]
    assert rows["Win/tie/loss"][1] == f"{wins}/{ties}/{losses}"
    mlbench(
        "compare",
        "--metric=auc",
        "--control=zeal",
        "--table=journal",
        "--format=csv",
        "--out=paper",
    )
    assert pd.read_csv("paper/journal.csv")["rival verdict"][0] == "better"
    # The same numbers as a loss turn each win round.
    in_all = f"In all | {wins + losses}/{2 * ties}/{wins + losses}"
    assert in_all in " ".join(Path("paper/totals.md").read_text().split())


def cells_of(line):
    return [cell.strip() for cell in line.split("|")]


def test_every_cell_that_prints_as_the_best_is_bold(mlbench):
    store_table(agreeing_table(3, A=0.9004, B=0.8996, C=0.8994))
    flags = "--metric=auc", "--table=journal", "--format=latex", "--digits=3"
    printed = mlbench("compare", *flags).stdout
    assert (printed.count(r"\textbf{0.900"), printed.count(r"\textbf{0.899")) == (6, 0)
    with speaking("flags"):
        assert pairs_not_tallied(["d0", "d1", "d2"]) in printed


@pytest.mark.parametrize(("theirs", "warns"), [(0.6, True), (0.2001, False)])
def test_a_table_beside_runs_warns_only_where_conventions_matter(mlbench, theirs, warns):
    metrics = {"example-f1": 0.2, "example-f1:mulan": theirs}
    for dataset in ("birds", "bees"):
        save_record(RUNS, make_record(dataset, "ours", metrics=metrics))
    table = pd.DataFrame({"dataset": ["birds", "bees"], "method": "paper", "F1_example_based": 0.5})
    table.to_csv("paper.csv", index=False)
    notes = {note.code: note for note in library.compare([RUNS, "paper.csv"], "example-f1").notes}
    assert ("conventions-differ" in notes) == warns
    if warns:
        fields = notes["conventions-differ"].fields
        assert "0.600" in fields["example"]
        assert "example-f1:mulan" in fields["conventions"]
    found = library.compare([RUNS, "paper.csv"], "example-f1:mulan")
    assert found.scores.loc["birds"].to_dict() == pytest.approx({"ours": theirs, "paper": 0.5})


def copies_of_published(datasets, **changes):
    """Store ML-Fro's published runs of one seed as a new method's."""
    for run in load_records([reference_folder()])[0]:
        if run.method == "ml-fro" and run.dataset in datasets and run.seed == 0:
            own = {"method": "mine", "specification": "mine.py:Mine", "id": run.id[::-1]}
            save_record(RUNS, replace(run, **own | changes))


@pytest.mark.slow
def test_a_method_is_ranked_on_what_it_shares_with_the_reference():
    copies_of_published(["emotions", "scene", "yeast"])
    found = library.compare(["reference", RUNS], "auc")
    assert sorted(found.scores.index) == ["emotions", "scene", "yeast"]
    assert found.scores["mine"].tolist() == found.scores["ml-fro"].tolist()
    assert found.ranks["mine"] == found.ranks["ml-fro"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metrics", "is_told"),
    [("auc", False), ("seconds", False), ("auc,macro-f1", True), ("hamming-loss", True)],
)
def test_a_heading_mentions_a_rule_only_where_its_metric_has_its_own(mlbench, metrics, is_told):
    result = mlbench("compare", "reference", "--method", "norms", "--metric", metrics)
    assert result.exit_code == 0
    assert ("(own rule)" in words(result)) == is_told


@pytest.mark.slow
def test_a_metric_that_the_reference_lacks_is_named():
    copies_of_published(["emotions"], metrics={"top-9": 0.2})
    notes = library.compare(["reference", RUNS], "top-9").notes
    assert reference_lacks_metrics(["top-9"]) in notes


@pytest.mark.slow
def test_other_splits_get_the_command_that_would_match(mlbench):
    copies_of_published(["emotions", "yeast"], overrides={"scale": "none"})
    refusal = mlbench("compare", "reference", RUNS, "--metric=auc", status=2).stderr
    command = refusal.partition("run: ")[2]
    assert shlex.split(command) == [
        *("mlbench", "run", "--method", "mine.py:Mine:name=mine"),
        *("--dataset", "emotions,yeast", "--out", str(RUNS)),
    ]


@pytest.mark.slow
def test_the_long_name_of_kernel_ridge_still_finds_its_published_runs(mlbench):
    long = "ml-fro:kernel=rbf"
    by_short, by_long = (
        library.compare("reference", "auc", methods=[name, "prior"], control=name)
        for name in ("kernel-ridge", long)
    )
    assert by_long.scores[long].tolist() == by_short.scores["kernel-ridge"].tolist()
    assert by_long.scores[long].notna().all()
    assert library.compare("reference", "auc", control=long).control == "kernel-ridge"


@pytest.mark.slow
def test_a_short_name_and_its_long_form_stay_apart_on_one_dataset():
    copies_of_published(["emotions"], method="ml-fro:kernel=rbf")
    found = library.compare(["reference", RUNS], "auc", datasets="emotions").scores.iloc[0]
    assert found["ml-fro:kernel=rbf"] == found["ml-fro"] != found["kernel-ridge"]
