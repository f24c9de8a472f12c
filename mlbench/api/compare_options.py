from mlbench.analysis.options import ComparisonOptions  # noqa: F401  # forward
from mlbench.api.compare import OneMetric  # noqa: F401  # forward
from mlbench.api.printout import PrintoutOptions, ReportOptions  # noqa: F401  # forward
