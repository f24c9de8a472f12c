import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import InputError, compare
from mlbench.analysis.gathering.sources import load_scores
from mlbench.analysis.options import ComparisonOptions, ScoreOptions

SAMPLES = Path(os.environ.get("MLBENCH_SAMPLES", "")).resolve()
CLEAN = pd.DataFrame({"A": [0.815, 0.25], "B": [0.7, np.nan]}, index=["yeast", "scene"])
LONG = [["yeast", "A", 0.815], ["yeast", "B", 0.7], ["scene", "A", 0.25], ["scene", "B", None]]
ROWS = [dict(zip(["dataset", "method", "value"], row, strict=True)) for row in LONG]
SAVED = {
    "plain": "dataset,A,B\nyeast,0.815,0.7\nscene,0.25,\n",
    "from pandas": CLEAN.to_csv(),
    "with row numbers": pd.DataFrame(ROWS).to_csv(),
    "tabs and a BOM": "\ufeffdataset\tA\tB\r\nyeast\t.815\t7e-1\r\n\r\nscene\t0.25\tn/a\r\n",
    "semicolons and commas": "Data set;A;B;\nyeast;0,815;0,7;\nscene;0,25;–;\n",
    "quoted commas": 'dataset,A,B\nyeast,"0,815","0,7"\nscene,"0,25",--\n',
    "percent signs": "dataset;A;B\nyeast;81,5 %;70%\nscene;25%;—\n",
    "percent in the title": "Table 2: scores (%),,\n,,\ndataset,A,B\nyeast,81.5,70\nscene,25,-\n",
    "deviations": "dataset,A,B\nyeast,**0.815 ± 0.02**,0.7+/-0.1\nscene,$0.25 \\pm 0.01$,-\n",
    "ranks and a summary": (
        "dataset,A,B,Mean\nyeast,0.815 (1),0.7 (2),1\nscene,0.25†,-,1\nAvg. rank,1,2,\n"
    ),
    "methods down": "Method,yeast,scene\nA,0.815,0.25\nB,0.7,-\n",
    "known datasets across": CLEAN.T.to_csv(),
    "markdown": "| data | A | B |\n|-|-:|-:|\n| yeast | 0.815 | 0.7 |\n| scene | 0.25 | - |\n",
    "markdown among sentences": (
        "Scores, in full\n\n| data | A | B |\n|-|-|-|\n|yeast|.815|.7|\n|scene|.25|-|\n\n"
        + "Friedman 2.00, 0.157, 3.\n" * 5
    ),
    "fenced": "```markdown\n| data | A | B |\n|-|-|-|\n|yeast|.815|.7|\n|scene|.25|-|\n```\n",
    "long": "classifier_name,dataset_name,score,x\nA,yeast,.815,ok\nB,yeast,.7,\nA,scene,.25,\n",
    "long, with folds": (
        "dataset,method,fold,value\nyeast,A,0,0.81\nyeast,A,1,0.82\n"
        "yeast,B,0,0.7\nyeast,B,1,0.7\nscene,A,0,0.25\n"
    ),
    "title and footnote": (
        "Scores (mean, CI omitted)\ndata,A,B\nyeast,.815a,.7\nscene,.25,OOT\n* best, in bold"
    ),
    "a share in the title": "With 50% missing labels\ndata,A,B\nyeast,.815,.7 [.1]\nscene,.25,-\n",
    "from R": '"A" "B"\n"yeast" 0.815 0.7\n"scene" 0.25 NA\n',
    "margins": (
        "No.,data,labels,A,B\n1,yeast,14,.815,.7\n2,scene,6,.25,-\n,p-value,,-,.01\n,w/t/l,,,1/0/0"
    ),
    "two header rows": ",A,,B,\ndata,mean,std,mean,std\nyeast,.815,.1,.7,.2\nscene,.25,.1,,\n",
    "merged cells": "task,dataset,method,score\nt,yeast,**A**,.815\nt,,B,.7\nt,scene,A,.25\n",
    "with training scores": (
        "data,model,split,score\nyeast,A,train,1.0\n"
        "yeast,A,test,.815\nyeast,B,test,.7\nscene,A,test,.25"
    ),
    "a run id each": (
        "data,model,run_id,score\nyeast,A,a,.81\nyeast,A,b,.82\nyeast,B,c,.7\nscene,A,d,.25"
    ),
    "other spellings": "data,model,fold,score\nyeast,A,1.0,.815\nYEAST,B,1.0,.7\nscene,A,1.0,.25",
    "JSON Lines": "\n".join(map(json.dumps, ROWS)),
    "JSON folds": json.dumps(
        {"yeast": {"A": [0.81, 0.82], "B": {"mean": 0.7}}, "scene": {"A": 0.25}}
    ),
    "JSON three deep": json.dumps(
        {"A": {"yeast": {"score": 0.815}, "scene": {"score": 0.25}}, "B": {"yeast": {"score": 0.7}}}
    ),
    "JSON table": pd.DataFrame(ROWS).to_json(orient="table"),
    "JSON rows": json.dumps(ROWS),
    "JSON by dataset": CLEAN.to_json(orient="index"),
    "JSON by method": CLEAN.to_json(),
    "JSON split": CLEAN.to_json(orient="split"),
    "JSON columns": pd.DataFrame(ROWS).to_json(),
}


def read(text, name="t.txt", metrics=(), **options):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    query = ScoreOptions.of(metrics=metrics or None, **options)
    try:
        score_set = load_scores([Path(name)], query)
    except InputError as error:
        if 'better="higher"' not in str(error):
            raise
        # These tests are of reading, and most of their tables name no metric.
        score_set = load_scores([Path(name)], query.model_copy(update={"better": ("higher",)}))
    return {m: score_set.comparison(m, ComparisonOptions()) for m in score_set.directions}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way):
    pd.testing.assert_frame_equal(read(SAVED[way])["score"].scores, CLEAN)


def test_deviations_come_from_the_cell_a_column_or_the_repeats():
    columns = "dataset,method,mean,std\nyeast,A,0.815,0.02\n"
    found = [
        read(t)["score"].deviations.loc["yeast", "A"]
        for t in (SAVED["deviations"], columns, SAVED["long, with folds"])
    ]
    assert found == pytest.approx([0.02, 0.02, np.std([0.81, 0.82], ddof=1)])


@pytest.mark.parametrize("header", ["A mean,B mean,A std,B std", "A,B,std_A,std_B"])
def test_each_deviation_finds_its_method(header):
    found = read(f"dataset,{header}\nd,.5,.6,.1,.2\n")["score"]
    assert found.deviations.loc["d"].to_dict() == {"A": 0.1, "B": 0.2}


@pytest.mark.parametrize("name", ["BR+SD", "SD2", "Split", "Benchmark", "Model", "WinSVM"])
def test_a_method_may_be_named_like_a_heading(name):
    assert read(f"dataset,BR,{name}\nd,.5,.6\n")["score"].scores.loc["d", name] == 0.6


@pytest.mark.parametrize(
    "title", ["Hamming score", "1 - Hamming loss", "Top-5 error", "Macro-averaged AUC"]
)
def test_a_title_that_only_resembles_a_metric_names_none(title):
    assert list(read(f"{title}\n{SAVED['plain']}", "top10_methods_p2.csv")) == ["score"]


def test_losses_and_times_are_lower_is_better_unless_they_say_otherwise():
    found = read(
        "dataset,method,test_hamming_loss,Coverage error,x (lower is better),loss ↑\nd,A,.1,2,3,4"
    )
    assert {name: result.higher_is_better for name, result in found.items()} == {
        "hamming-loss": False,
        "Coverage error": False,
        "x": False,
        "loss": True,
    }


def test_a_method_that_lacks_a_fold_has_no_score():
    text = SAVED["long, with folds"].replace("yeast,B,1,0.7\n", "")
    assert np.isnan(read(text)["score"].scores.loc["yeast", "B"])


def test_metrics_are_known_by_other_spellings_and_by_their_arrows():
    found = read("dataset,method,Hamming Loss (%),P@3,Micro_F1,RMSE ↓,gain\nd,A,0.9,0.5,0.5,2,2\n")
    directions = {name: result.higher_is_better for name, result in found.items()}
    assert directions == {
        "hamming-loss": False,
        "top-3": True,
        "micro-f1": True,
        "RMSE": False,
        "gain": True,
    }
    assert found["hamming-loss"].scores.loc["d", "A"] == pytest.approx(0.009)


@pytest.mark.parametrize(
    ("text", "name", "metric"),
    [
        (SAVED["plain"], "ranking_loss.csv", "ranking-loss"),
        (f"Macro AUC on two datasets\n{SAVED['plain']}", "t.csv", "macro-auc"),
        (SAVED["plain"].replace("dataset", "one-error"), "t.csv", "one-error"),
    ],
)
def test_a_wide_table_can_name_its_metric(text, name, metric):
    assert list(read(text, name)) == [metric]


def test_a_table_with_no_telling_names_can_be_transposed():
    assert list(read(",x,y\nA,1,2\n", transpose=True)["score"].scores.index) == ["x", "y"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "dataset,A\nd,0.5\nd,0.6\n",
            "line 3: duplicate score for A on d; the other is in t.txt, line 2",
        ),
        ("dataset,A,A\nd,0.5,0.6\n", "duplicate score for A on d"),
        ("dataset,A\nd,0.5\nD,0.6\n", "duplicate score for A on d"),
        ('{"d": {"A": 1, "A": 2}}', "'A' is a duplicate"),
        ("dataset,A,B\nd,81%,0.8\n", "line 2: 0.8 has no percent sign"),
        ("dataset,A,B\nd,81,0.8\n", "Percentages seem to be mixed with fractions"),
        ("dataset,method,auc\nd,A,81\ne,A,0.8\n", "Percentages seem to be mixed with fractions"),
        ("dataset;A;B\nd;0,8;0.7\n", "0.7 has a point, but 0,8 .* has a comma"),
        ("dataset;A;B\nd;1,234;2,345\n", "could mark thousands"),
        ("dataset,A,B\nd,0.5,0.6\ne,0.5,O.7\n", "line 3: 'O.7', for B on e, is not a score"),
        ("dataset,A\nd,0.5\ne,1e999\n", "is not a score"),
        ("dataset,A,B\nd,0.5,0.6\n,0.5,0.6\n", "line 3: the dataset's name is missing"),
        ("dataset,A,B\nd,0.5,0.6\ne,0.5\nf,1,1\n", "line 3: the row has 2 values"),
        ("d,0.5,0.6\ne,0.5,0.6\n", "Add a header"),
        ("method,auc,top-1\nA,0.5,0.6\n", "its columns are metrics"),
        ("dataset,A\n", "no rows"),
        ("A,B,C\n.5,.6,.7\n", "its first column holds scores"),
        ("dataset,method,auc ↓\nd,A,0.5\n", "which is not so for auc"),
        ("dataset,method,auc\nd,A,812\n", "auc cannot be 812"),
        ("dataset,method,Accuracy\nd,A,90\ne,A,0.9\n", "Percentages seem to be mixed"),
        ('[{"dataset": "d",', "line 1, .*not valid JSON"),
        (b"PK\x03\x04\x00\x00", "not text"),
    ],
)
def test_what_is_wrong_or_ambiguous_gets_a_message(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.sampled_from(list(SAVED.values())), st.data())
def test_a_damaged_table_never_crashes(text, data):
    at = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text(',;"\n%±-[]{}:0a ', max_size=3))
    try:
        results = read(text[:at] + patch + text[at + data.draw(st.integers(0, 12)) :])
    except InputError as error:
        message = str(error)
    else:
        assert all(not np.isinf(result.scores.to_numpy()).any() for result in results.values())
        return
    assert "t.txt" in message


NUMBERED = pd.DataFrame({"name": [7, 7, 9, 9], "fold": [0, 1] * 2, "A": [0.1, 0.3, 0.5, 0.7]})


@pytest.mark.parametrize("roles", [None, "repeat=fold"])
@pytest.mark.parametrize("index", [False, True])
def test_datasets_that_are_numbered_are_not_taken_for_a_count_of_the_rows(index, roles):
    table = NUMBERED.assign(B=0.5, domain="text")
    table.to_csv("t.csv", index=index)
    for source in ("t.csv", table):
        scores = compare(source, "auc", roles=roles).scores
        assert scores["A"].to_dict() == pytest.approx({"7": 0.2, "9": 0.6})


def test_a_file_and_a_frame_get_the_same_notes():
    table = NUMBERED.rename(columns={"name": "dataset"}).assign(B="0.5 (1)", domain="text")
    table.to_csv("scores", index=False)
    of_file, of_frame = compare("scores", "auc").notes, compare(table, "auc").notes
    assert of_file == of_frame
    assert [note.code for note in of_file[:3]] == [
        "table-columns-unused",
        "table-repeats-averaged",
        "table-brackets-unused",
    ]


@pytest.mark.samples
def test_the_published_example():
    if "MLBENCH_SAMPLES" not in os.environ:
        pytest.skip("needs MLBENCH_SAMPLES")
    path = SAMPLES / "formats/scores/example.csv"
    score_set = load_scores([path], ScoreOptions())
    control, pairs = (
        score_set.comparison("accuracy", ComparisonOptions(test=t))
        for t in ("bonferroni-dunn", "nemenyi")
    )
    assert [control.ranks[f"clf{at}"] for at in range(1, 6)] == pytest.approx(
        [4.2, 3.7667, 1.5333, 3.5, 2], abs=1e-4
    )
    found = (
        control.friedman.statistic,
        control.friedman.p,
        control.critical_difference,
        pairs.critical_difference,
    )
    assert found == pytest.approx((33.4658, 9.589e-7, 1.4421, 1.5749), rel=1e-4)


def test_a_duplicate_gets_the_remedy_that_suits_its_source():
    frame = pd.DataFrame({"A": [0.5, 0.6], "B": [0.7, 0.8]}, index=["x", "y"])
    frame.to_csv("t.csv")
    for scores, remedy in (
        (frame.set_axis(["x", "x"]), "to tell repeats apart"),
        ([frame, frame + 0.1], "another name in the DataFrame"),
        ([frame, "t.csv"], 'rename="FILE:METHOD=NEW"'),
    ):
        with pytest.raises(InputError, match=f"duplicate auc .*{remedy}.$"):
            compare(scores, "auc")


def test_summaries_across_and_down_share_one_note():
    Path("t.csv").write_text("dataset,A,B,Mean\nyeast,.8,.7,.75\nAvg. rank,1,2,\n")
    notes = compare("t.csv", "auc").notes
    (note,) = (note for note in notes if note.code == "table-summaries-left-out")
    assert note.fields["names"] == ["Avg. rank", "Mean"]
