"""Comparing many records, and a test with its diagram beside autorank's."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np

import mlbench
from benchmarks.measure import Result, growth, seconds, within
from mlbench.cli import main
from mlbench.metrics.registry import ALL_METRICS
from mlbench.runs.records.store import save_record
from tests.helpers import make_record, noisy_table


def many_records() -> Iterator[Result]:
    """Ten methods with five folds, on 20 and on 200 datasets. The imports are not timed."""
    times, random = [], np.random.default_rng(0)
    for datasets in (20, 200):
        with tempfile.TemporaryDirectory() as folder:
            for dataset, method, fold in np.ndindex(datasets, 10, 5):
                metrics = dict(zip(ALL_METRICS, random.random(len(ALL_METRICS)), strict=True))
                record = make_record(
                    f"d{dataset}", f"m{method}", metrics=metrics, fold=fold, folds=5
                )
                save_record(Path(folder), record)

            def compare(folder: str = folder) -> None:
                with redirect_stdout(io.StringIO()):
                    main(["compare", folder], standalone_mode=False)

            times.append(seconds(compare, repeats=5))
    yield growth("Comparing 10,000 records", times[1], "1,000", times[0], "s")


def diagram() -> Iterator[Result]:
    """From a DataFrame to the Friedman and Nemenyi tests and the diagram's file."""
    matplotlib.use("agg")
    import autorank
    from matplotlib import pyplot

    # Both embed their fonts alike, which is most of a PDF's time.
    matplotlib.rcParams.update({"pdf.fonttype": 42, "svg.fonttype": "none"})
    for (datasets, methods), kind in product(((15, 5), (100, 30)), ("svg", "pdf")):
        table = noisy_table(datasets, methods).reset_index(drop=True)

        def ours(table=table, kind=kind) -> None:
            result = mlbench.compare(table, "auc", test="nemenyi")
            result.cd_diagram().savefig(io.BytesIO(), format=kind)

        def theirs(table=table, kind=kind) -> None:
            with redirect_stdout(io.StringIO()):
                result = autorank.autorank(table, force_mode="nonparametric")
            autorank.plot_stats(result).figure.savefig(io.BytesIO(), format=kind)
            pyplot.close("all")

        work = f"Test and {kind.upper()} diagram, {methods} methods on {datasets} datasets"
        yield within(work, seconds(ours, repeats=7), "autorank", seconds(theirs, repeats=7), 1)
