"""To go."""

from typing import Any

from mlbench.data import contents
from mlbench.data.dataset import Dataset, of_contents


def assemble(*args: Any, **kwargs: Any) -> Dataset:
    return of_contents(contents.assemble(*args, **kwargs))


def without_split(data: Dataset) -> Any:
    return contents.join_validation_rows(data)
