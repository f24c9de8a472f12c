"""Forwards."""

from mlbench.analysis.stats.significance import (
    TESTS,  # noqa: F401  # forward
    critical_difference,  # noqa: F401  # forward
    datasets_needed,  # noqa: F401  # forward
    holm,  # noqa: F401  # forward
    least_p,  # noqa: F401  # forward
    sign_test,  # noqa: F401  # forward
    wilcoxon,  # noqa: F401  # forward
)
from mlbench.analysis.stats.significance import TESTS_OF_ALL_PAIRS as ALL_PAIRS  # noqa: F401  # forward
