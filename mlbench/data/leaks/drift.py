"""Whether the labels change along a column of times."""

import numpy as np

from mlbench.data.leaks.association import Labels, share_given_away
from mlbench.data.leaks.columns import Column

# A smaller share of the labels' variance adds under 0.05 to an AUC.
_LEAST_SHARE = 0.01
_FEWEST_ROWS = 20
_SHORTEST_PERIOD = 5


def labels_drift(column: Column, labels: Labels) -> bool:
    """Tell whether the rows of one period share labels beyond chance.

    A few long periods show a trend best, and many short ones show bursts.
    """
    dated = np.flatnonzero(~np.isnan(column.values))
    if len(dated) < _FEWEST_ROWS:
        return False
    labels = labels.take(dated)
    # Rows of one time get one rank, and so one period.
    ranks = np.searchsorted(np.sort(column.known), column.known)
    if column.words is not None:  # months such as "May 2025", each of which is a period
        periods = [ranks]
    else:
        counts = {4, 12, max(len(dated) // _SHORTEST_PERIOD, 12)}
        periods = [ranks * count // len(dated) for count in sorted(counts)]
    blocks = (np.unique(each, return_inverse=True)[1] for each in periods)
    return any(share_given_away(labels, each, _LEAST_SHARE) for each in blocks)
