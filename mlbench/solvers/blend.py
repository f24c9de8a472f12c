"""Moved."""

from mlbench.solvers.calibration import apply_curve, fit_curve  # noqa: F401  # forward
from mlbench.solvers.stacking import Blend, pooled_precision  # noqa: F401  # forward
