"""A method whose configuration file changed between its runs is two methods."""

import pytest

from mlbench._utils.errors import InputError
from mlbench.analysis.gathering.identities import require_one_method_a_name
from tests.helpers import make_record


def test_runs_that_read_different_contents_of_one_file_do_not_share_a_name():
    first = make_record("a", files={"config.json": "1"})
    require_one_method_a_name([first, make_record("b", files={"b.npy": "2"})], lambda run: None)
    with pytest.raises(InputError, match=r"its file config\.json differs"):
        require_one_method_a_name(
            [first, make_record("b", files={"config.json": "2"})], lambda run: None
        )
