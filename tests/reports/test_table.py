import csv
import io
import subprocess
from pathlib import Path

from mlbench.cli.output import show
from mlbench.reports.tables.base import Number, Table
from mlbench.reports.tables.formats import in_blocks, to_csv, to_latex, to_markdown
from tests.helpers import agreeing_table, store_table

TABLE = Table(
    header=["name", "a_b & 50%"],
    rows=[["=1+1", Number(-0.123456, 2, best=True)], ["[red]<b>|$x$\x1b", Number(None)]],
)


def test_csv_keeps_numbers_whole_and_formulas_inert():
    rows = list(csv.reader(io.StringIO(to_csv(TABLE))))
    assert rows[:2] == [["name", "a_b & 50%"], ["'=1+1", "-0.123456"]]
    assert rows[2][1] == ""


def test_markdown_escapes_names():
    assert to_markdown(TABLE).splitlines() == [
        r"| name | a\_b \& 50% |",
        "|---|---:|",
        "| =1+1 | **-0.12** |",
        r"| \[red\]\<b\>\|\$x\$  | - |",
    ]


def test_latex_escapes_names():
    lines = to_latex(TABLE).splitlines()
    assert r"name & a\_b \& 50\% \\" in lines
    assert r"=1+1 & \textbf{$-$0.12} \\" in lines
    assert r"{[}red]\textless{}b\textgreater{}\textbar{}\$x\$  & -- \\" in lines


def test_a_narrow_terminal_cuts_nothing_and_reads_no_markup(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    show([TABLE], None, "table")
    printed = capsys.readouterr().out
    assert "[red]<b>|$x$" in printed
    assert "*-0.12" in printed
    assert "\x1b" not in printed


def test_a_wide_table_is_split_into_blocks_that_repeat_its_keys():
    table = Table(["key", *"abcde"], [["row", *(Number(value, 4) for value in range(5))]])
    assert [block.header for block in in_blocks(table, 33)] == [["key", *"abc"], ["key", *"de"]]


def test_the_latex_compiles_and_prints_the_names_as_they_are(program, mlbench):
    names = ["a_b & 50%", "$x$", "<script>", "[red]", "=1+1", r"\input{x}#~^", "a--b", "θ=2"]
    for fold in range(2):
        table = agreeing_table(2, **dict.fromkeys(names, 0.5 + fold / 10))
        store_table(table.set_axis(["[d]", "*e"]), fold=fold, folds=2)
    body = mlbench("compare", "--metric=auc", "--format=latex").stdout
    start = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
    page = r"\usepackage[paperwidth=20in]{geometry}\begin{document}"
    Path("t.tex").write_text(f"{start}{page}\n{body}\\end{{document}}", encoding="utf-8")
    subprocess.run(
        [program("pdflatex"), "-halt-on-error", "t.tex"],
        check=True,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    printed = subprocess.check_output([program("pdftotext"), "-layout", "t.pdf", "-"], text=True)
    assert [name for name in [*names, "[d]", "*e", "0.5500 ± 0.0707"] if name not in printed] == []
