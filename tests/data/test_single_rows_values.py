"""A column whose values mostly belong to single rows is no category."""

import pandas as pd
import pytest

import mlbench


@pytest.mark.parametrize("others", ["person0@example.org", None])
def test_addresses_are_refused_even_if_some_repeat_or_are_missing(others):
    addresses = [f"person{number}@example.org" for number in range(30)] + [others] * 10
    pd.DataFrame({"from": addresses, "x": [1, 2.5] * 20, "tags": list("pqqp") * 10}).to_csv(
        "mail.csv", index=False
    )
    with pytest.raises(mlbench.InputError, match="drop"):
        mlbench.load_dataset("mail.csv", labels="tags:tags")
