"""Naming files."""

import pytest

from mlbench._utils.files.writing import distinct_file_names


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (["a b", "A/b", "c"], ["a_b", "A_b-2", "c"]),
        (["top-3", "top", "Top"], ["top-3", "top", "Top-3-3"]),
        (["a", "A", "a-2"], ["a", "A-2", "a-2-3"]),
    ],
)
def test_no_two_files_get_one_name(texts, names):
    assert distinct_file_names(texts) == names
