"""ADML's objective, and the rounds that lower it."""

from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.adml.analysis import Analysis
from mlbench.solvers.adml.hat import Hat
from mlbench.solvers.adml.synthesis import Positives, Synthesis
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.threads import blocks, for_each

_DUAL_STEPS = 20


@dataclass(frozen=True)
class Weights:
    """The weights of the objective's terms. `alpha` is shared among the other labels.

    With n₊ positive rows and n₋ negative ones, a label's C is multiplied by (n/2n₊) to the power
    `label_weight`, and that of its positive rows again by (n₋/n₊) to the power `positive_weight`.
    """

    alpha: float
    tau: float
    sparsity: float
    C: float
    label_weight: float = 0.0
    positive_weight: float = 0.0

    def signed_costs(self, positives: list[Positives], n: int, dtype: np.dtype) -> Array:
        """Return those multipliers (labels × n), with a minus for the negative rows."""
        costs = np.empty((len(positives), n), dtype)
        for rows, out in zip(positives, costs, strict=True):
            share = len(rows.positions) / n
            of_label = (2 * share) ** -self.label_weight
            out[:] = -of_label
            out[rows.positions] = of_label * ((1 - share) / share) ** self.positive_weight
        return costs


@dataclass(frozen=True)
class Fit:
    """Where the rounds ended, and the objective after each.

    Each of the `analyses` has the labels of one of the `groups`.
    """

    synthesis: Synthesis
    analyses: list[Analysis]
    groups: list[Array]
    history: list[float]


def solve_adml(
    hat: Hat,
    positives: list[Positives],
    first_codes: list[Array],
    weights: Weights,
    rounds: int,
    tol: float,
) -> Fit:
    """Lower the sum over L labels, each of which has both classes, of

        ‖Xₗ − SₗDₗ‖² + α‖S̄ₗDₗ‖²/(L − 1) + 0.001‖Dₗ‖² + λ‖Sₗ‖₂,₁
        + τ(‖XₗPₗᵀ − Sₗ‖² + ‖X̄ₗPₗᵀ‖² + ε‖Pₗ‖²) + ½‖Mₗ‖² + Σᵢ Cᵢₗ·hinge(yᵢₗ(MₗPₗxᵢ + δₗ)).

    Xₗ holds the label's positive rows and X̄ₗ the rest; S̄ₗ stacks the other labels' codes. Both
    dictionaries start as the principal axes of Xₗ, which give the `first_codes`. `tol` is the
    relative duality gap of the subproblems.
    """
    L = len(positives)
    tau, C = weights.tau, weights.C
    synthesis = Synthesis(positives, first_codes, weights.alpha / max(L - 1, 1), weights.sparsity)

    # Labels of like frequency need like work, so they share a block.
    by_frequency = np.argsort([-len(codes) for codes in first_codes], kind="stable")
    groups = [by_frequency[block] for block in blocks(L, LANES)]
    analyses = []
    for group in groups:
        rows = _picked(positives, group)
        costs = weights.signed_costs(rows, hat.n_rows, first_codes[0].dtype)
        analyses.append(Analysis(hat, rows, costs, _picked(first_codes, group), tol))

    def update_analysis(block: int) -> float:
        analysis, codes = analyses[block], _picked(synthesis.codes, groups[block])
        # Each SVM is solved at once, while its codes are still in the processor's cache.
        for label, all_codes in analysis.update_dictionaries(codes, tau, C, _DUAL_STEPS):
            analysis.update_classifier(label, all_codes, C)
        return analysis.objective(codes, tau, C)

    history = []
    for _ in range(rounds):
        analysed = [codes for analysis in analyses for codes in analysis.analysed]
        synthesis.update_codes(_picked(analysed, np.argsort(by_frequency)), tau)
        synthesis.update_atoms()
        history.append(synthesis.objective() + sum(for_each(update_analysis, range(len(groups)))))
    return Fit(synthesis, analyses, groups, history)


def _picked(values: list, positions: Array) -> list:
    return [values[position] for position in positions.tolist()]
