from mlbench.runs.external import Submission  # noqa: F401  # forward
