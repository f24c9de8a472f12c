"""What the methods on one dataset cost, as columns of their table and as its legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mlbench._utils.wording import listed
from mlbench.analysis.stats.standings import Standing


@dataclass(frozen=True)
class Cost:
    """A field of `Standing`, with the unit and the decimals that it is shown in."""

    field: str
    unit: float
    decimals: int
    meaning: str

    def of(self, standing: Standing) -> float:
        """Return a method's cost in that unit, or NaN."""
        return float(getattr(standing, self.field)) / self.unit


# By their headings.
COSTS = {
    "train s": Cost("train_seconds", 1, 2, "the wall time of one run's search and final fit"),
    "predict ms/row": Cost("predict_seconds", 1e-3, 4, "a row's wall time when scored in bulk"),
    "one row ms": Cost("single_row_seconds", 1e-3, 2, "the wall time to tag a row by itself"),
    "model MB": Cost("model_bytes", 1e6, 3, "about the size of the model's file"),
}


def legend_of_costs(standings: Sequence[Standing]) -> list[str]:
    """Explain the costs that any of these methods has."""
    clauses = []
    for heading, cost in COSTS.items():
        if not all(math.isnan(cost.of(standing)) for standing in standings):
            clauses.append(f"'{heading}' is {cost.meaning}")
    return [f"{listed(clauses)}."] if clauses else []
