from mlbench.analysis.stats.overview import Overview, typical_seconds  # noqa: F401  # forward
