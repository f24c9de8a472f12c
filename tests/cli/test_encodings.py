"""Standard output that is not UTF-8, as in a pipe on Windows."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from mlbench.cli import main
from mlbench.reports.tables.base import Number, Table
from mlbench.reports.tables.formats import to_text
from tests.helpers import noisy_table, store_table

ENCODINGS = ["cp1252", "ascii", "cp437", "cp932"]
NAMES = ["café", "日本語", "λ-net"]
COMPARE = "compare", "results/runs", "--metric=auc"


@pytest.fixture(autouse=True)
def runs(isolated):
    store_table(noisy_table(6, 3).set_axis(NAMES, axis=1))


def printed(encoding, *arguments):
    result = CliRunner(charset=encoding).invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout_bytes


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_table_is_in_the_encoding_of_its_stream(encoding):
    text = printed(encoding, *COMPARE).decode(encoding)
    assert ("café" if encoding in ("cp1252", "cp437") else r"caf\xe9") in text
    assert ("日本語" if encoding == "cp932" else r"\u65e5\u672c\u8a9e") in text
    assert ("─" if encoding in ("cp437", "cp932") else "-") * 20 in text


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("spelling", ["csv", "json", "markdown", "latex"])
def test_the_other_formats_are_the_same_bytes_everywhere(encoding, spelling):
    found = printed(encoding, *COMPARE, f"--format={spelling}")
    assert found == printed("utf-8", *COMPARE, f"--format={spelling}")
    assert "日本語" in (str(json.loads(found)) if spelling == "json" else found.decode())


def test_help_listings_and_paths_are_printed():
    for command in main.commands:
        assert printed("cp437", command, "--help").startswith(b"Usage")
    assert b"ml-fro" in printed("cp1252", "methods")
    assert b"yeast" in printed("cp1252", "datasets")
    assert rb"Wrote \u56f3" in printed("cp1252", *COMPARE, "--cd-diagram", "--figures=図")


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_real_pipe(encoding):
    command = "run", "--method=prior:name=λ", "--dataset=digits-few", "--in-process"
    done = subprocess.run(
        [sys.executable, "-m", "mlbench", *command],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        encoding=encoding,
    )
    assert done.returncode == 0, done.stderr
    assert r"\u03bb" in done.stdout


@given(st.lists(st.text("aé日λ±─\x1b", max_size=5), min_size=1), st.sampled_from(ENCODINGS))
def test_columns_stay_aligned(names, encoding):
    table = Table(["name", "score"], [[name, Number(0.5, 2, deviation=0.1)] for name in names])
    lines = to_text(table, encoding).encode(encoding).decode(encoding).splitlines()
    assert ("0.50 +/- 0.10" if encoding == "ascii" else "0.50 ± 0.10") in lines[-1]
    assert len(lines) == len(names) + 2
    assert len(set(map(cell_len, lines))) == 1
