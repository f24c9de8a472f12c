from mlbench.analysis.stats.standings import corrected_margin  # noqa: F401  # forward
