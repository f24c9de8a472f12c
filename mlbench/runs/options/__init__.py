"""What a user can ask of an experiment, by flags, by a file or from Python."""

from pathlib import Path

# Where a command stores its records and looks for them. It is here so that help imports no model.
DEFAULT_RUNS = Path("results/runs")
