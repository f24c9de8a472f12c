"""A table with two rows of headings, of which one names the metrics."""

from collections.abc import Sequence

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench.analysis.imported.headings import role_of, sounds_like_a_metric
from mlbench.analysis.imported.table import fill_merged
from mlbench.data.readers.tables.columns import first_repeated


def heads_groups(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Tell whether a header's names repeat, and the row above it tells them apart."""
    if len(upper) != len(lower) or first_repeated(lower[1:]) is None:
        return False
    pairs = [pair for pair in zip(fill_merged(upper[1:]), lower[1:], strict=True) if all(pair)]
    return len(set(pairs)) == len(pairs) and len({group for group, _ in pairs}) > 1


def with_metrics_down(where: str, upper: Sequence[str], frame: pd.DataFrame) -> pd.DataFrame:
    """Repeat each row for each metric, which a column `metric` names. One header is left.

    The frame's own names are the lower row of headings.
    """
    lower = list(frame.columns)
    groups = ["", *fill_merged(upper[1:])]
    scored = [at for at in range(1, len(lower)) if groups[at] and lower[at]]
    metrics, others = _metrics_first(
        where, [groups[at] for at in scored], [lower[at] for at in scored]
    )
    position_of = dict(zip(zip(metrics, others, strict=True), scored, strict=True))

    keys = [at for at in range(len(lower)) if at not in scored]
    key_names = [lower[at] or upper[at] for at in keys]
    # pandas names the two rows of headings in their corner, and the index in a row of its own.
    if (upper[0] and lower[0] and upper[0] != lower[0]) or role_of(key_names[0]) == "metric":
        key_names[0] = ""
    if len(frame) and not any(frame.iloc[0, len(keys) :]):
        key_names, frame = list(frame.iloc[0, keys]), frame.iloc[1:]

    places, rows, names = [], [], list(dict.fromkeys(others))
    for place, *cells in frame.itertuples():
        for metric in dict.fromkeys(metrics):
            positions = [position_of.get((metric, name)) for name in names]
            scores = ["" if at is None else cells[at] for at in positions]
            places.append(place)
            rows.append([*(cells[at] for at in keys), metric, *scores])
    return pd.DataFrame(rows, places, [*key_names, "metric", *names], dtype=object)


def _metrics_first(where: str, upper: list[str], lower: list[str]) -> tuple[list[str], list[str]]:
    """Return the row of headings that names metrics, and then the other."""
    upper_has_metrics, lower_has_metrics = (
        any(map(sounds_like_a_metric, upper)),
        any(map(sounds_like_a_metric, lower)),
    )
    if upper_has_metrics == lower_has_metrics:
        raise InputError(
            f"{where}: it has two rows of headings, and nothing shows that just one of them names "
            "metrics. Give it one header, with a column each for the dataset, method, metric and "
            "value."
        )
    return (upper, lower) if upper_has_metrics else (lower, upper)
