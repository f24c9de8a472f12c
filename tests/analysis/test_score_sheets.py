"""Score tables in workbooks, and those with two rows of headings."""

import re
from pathlib import Path

import pandas as pd
import pytest

from mlbench import InputError, compare
from tests.writers import workbook_of, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DATASETS = ["set-a", "set-b", "set-c", "set-d"]
F1 = pd.DataFrame({"ours": [0.1, 0.5, 0.3, 0.2], "base": [0.4, 0.3, 0.7, 0.3]}, DATASETS)
PRECISION = 1 - F1
BOTH = pd.concat({"Precision": PRECISION, "F1 score": F1}, axis=1)
F1_RANKS = {"ours": 1.75, "base": 1.25}


def rows_of(frame):
    return [["dataset", *frame], *frame.itertuples(name=None)]


def ranks(content, metric="F1 score", **options):
    return dict(compare(write(Path("scores"), content), metric, **options).ranks)


def excel_of(frame):
    frame.to_excel("frame.xlsx")
    return Path("frame.xlsx").read_bytes()


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, excel_of])
@pytest.mark.parametrize(
    "frame",
    [
        BOTH,
        BOTH.rename_axis("dataset"),
        BOTH.rename_axis(index="name", columns=["metric", "method"]),
        BOTH.swaplevel(axis=1).sort_index(axis=1),
    ],
)
def test_one_of_two_rows_of_headings_names_the_metrics(frame, save):
    assert ranks(save(frame)) == F1_RANKS
    assert ranks(save(frame), "Precision") == {"ours": 1.25, "base": 1.75}


def test_two_rows_of_headings_without_metrics_are_named_as_the_cause():
    frame = BOTH.rename(columns={"Precision": "small", "F1 score": "large"})
    with pytest.raises(InputError, match=r"line 1: it has two rows of headings.*dataset, method"):
        ranks(frame.to_csv())
    named = frame.rename_axis(index="dataset", columns=["metric", "method"])
    long = named.melt(ignore_index=False).to_csv()
    assert ranks(long, "large", better="higher") == F1_RANKS


def test_sheets_of_scores_are_refused_until_they_are_chosen():
    content = workbook_of(about=[["Our", "results"]], a=rows_of(F1[:2]), b=rows_of(F1[2:]))
    with pytest.raises(InputError, match="2 sheets could hold the rows: 'a', 'b'") as refusal:
        ranks(content)
    first = re.search('sheet="(.*?)"', str(refusal.value))[1]
    assert ranks(content, sheet=first) == {"ours": 1.5, "base": 1.5}
    assert ranks(content, sheet=[first, "b"]) == F1_RANKS
    assert ranks(workbook_of(about=[["Our", "results"], ["by", "me"]], a=rows_of(F1))) == F1_RANKS


def test_each_sheet_may_hold_a_metric():
    content = workbook_of(**{"Precision": rows_of(PRECISION), "F1 score": rows_of(F1)})
    assert ranks(content, sheet=["Precision", "F1 score"]) == F1_RANKS

    with pytest.raises(InputError, match=r"sheet 'b', row 2: duplicate.*a column 'metric'"):
        ranks(workbook_of(a=rows_of(PRECISION), b=rows_of(F1)), sheet=["a", "b"])
    named = {"a": PRECISION.assign(metric="Precision"), "b": F1.assign(metric="F1 score")}
    content = workbook_of(**{name: rows_of(frame) for name, frame in named.items()})
    assert ranks(content, sheet=["a", "b"]) == F1_RANKS


@pytest.mark.parametrize("cell", ["=AVERAGE(B2:B5)", "#DIV/0!"])
def test_a_score_with_no_value_is_refused(cell):
    with pytest.raises(InputError, match=r"\(a\), cell C6"):
        ranks(workbook_of(a=[*rows_of(F1), ["set-e", 0.5, cell]]))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["compare", "report"])
def test_one_choice_serves_a_workbook_beside_a_csv_file(mlbench, command):
    book = write(Path("s.xlsx"), workbook_of(a=rows_of(F1[:2]), b=rows_of(PRECISION)))
    table = write(Path("s.csv"), F1[2:].to_csv())
    result = mlbench(command, book, table, "--sheet=a", "--metric=auc")
    assert "1.75" in (Path("report.html").read_text() if command == "report" else result.stdout)
    assert "only to a workbook" in mlbench(command, table, "--sheet=a", status=2).stderr


def test_a_frame_with_two_levels_of_columns_gets_advice_that_works():
    with pytest.raises(InputError, match="one metric's part of it, or melt it"):
        compare(BOTH, "F1 score")
    named = BOTH.rename_axis(index="dataset", columns=["metric", "method"])
    for frame in (BOTH["F1 score"], named.melt(ignore_index=False).reset_index()):
        assert compare(frame, "F1 score").ranks == F1_RANKS
