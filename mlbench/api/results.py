"""The records of a benchmark, as Python sees them."""

import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import counted
from mlbench.analysis.rules import default_metrics
from mlbench.analysis.scores import in_table_order, with_pooled_metrics
from mlbench.api.arguments import as_flag, as_inches
from mlbench.reports.tables.notebook import as_html, as_text
from mlbench.reports.tables.runs import (
    distinctly_named,
    own_scores_tables,
    runs_table,
    unrepeated_runs_tables,
)
from mlbench.reports.tables.table import Table
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.records.current import current_runs
from mlbench.runs.records.locations import data_changes
from mlbench.runs.records.record import Record
from mlbench.runs.records.reference import resolve_reference
from mlbench.runs.records.store import load_records
from mlbench.training.model import Model

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Results:
    """The records of some runs, as `run` and `load_results` return them.

    It displays as a table, with the folds and seeds averaged. `compare` and `check` take it.

    Attributes
    ----------
    records : list of Record
        One for each run. A record's attributes are the keys of its JSON file, and `path` is that
        file, beside which any model and predictions lie.
    folder : Path or None
        Where the records are stored, if they are.
    damaged : list of str
        A message for each file in the folder that could not be read.

    Examples
    --------
    >>> import mlbench
    >>> results = mlbench.run(["prior", "ml-fro"], "digits-few", folds=2, progress=False)
    >>> len(results)
    4
    >>> results.to_frame().groupby("method")["auc"].mean().idxmax()
    'ml-fro'
    """

    def __init__(
        self,
        records: Sequence[Record],
        folder: Path | None = None,
        *,
        damaged: Sequence[str] = (),
        metrics: Sequence[str] = (),
        ships: bool = False,
        datasets: Sequence[PlannedDataset] = (),
    ) -> None:
        self.records, self.folder, self.damaged = list(records), folder, list(damaged)
        self._shown_metrics, self._datasets = metrics, datasets
        self._ships = ships

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each run.

        Returns
        -------
        pandas.DataFrame
            Its columns are `dataset`, `method`, `seed`, `fold`, `status`, `seconds` and each
            metric. `fold` is missing for a published split, and a metric is NaN where the run
            has none. If the runs differ in protocol or options, the methods' names say so.
            Under cross-validation, a mean over labels such as `macro-f1` holds the fold's
            pseudo-value, so that the folds' mean is the pooled score. One such value can lie
            outside 0 to 1.
        """
        import pandas as pd

        keys = ["dataset", "method", "seed", "fold", "status", "seconds"]
        metrics = list(dict.fromkeys(name for run in self.records for name in run.metrics))
        rows = [
            [*(getattr(run, key) for key in keys), *(run.metrics.get(n, math.nan) for n in metrics)]
            for run in with_pooled_metrics(distinctly_named(self.records))
        ]
        types = {"fold": "Int64", **dict.fromkeys(["seconds", *metrics], float)}
        return pd.DataFrame(rows, columns=[*keys, *metrics]).astype(types)

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return the records as `mlbench run --format json` prints them.

        Returns
        -------
        list of dict
        """
        return [record.to_json() for record in self.records]

    def data_changes(self) -> dict[str, str]:
        """Read the datasets again, to see whether the runs still describe them.

        Returns
        -------
        dict
            `"changed"` for each dataset whose content is no longer what it was, and `"absent"`
            for each that cannot be found. Nothing is downloaded.
        """
        return data_changes(self.folder, self.records, self._datasets)

    def objective_plot(self, width: float | None = None, caption: bool = True) -> "Figure":
        """Draw the objective by iteration, for the methods that keep it in `history_`.

        Parameters
        ----------
        width : float, default=None
            The figure's width in inches. By default it is 3.5 for one panel, and 7 for more.
        caption : bool, default=True
            Whether the figure explains itself.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mlbench.reports.figures.objective_plot import draw_objectives

        generated = {run.dataset for run in self.records if run.generated}
        look = None if width is None else as_inches(width, least=2.5), as_flag("caption", caption)
        return draw_objectives(distinctly_named(self.records), generated, *look)

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return as_text(self._tables())

    def _repr_html_(self) -> str:
        return as_html(self._tables())

    def _tables(self) -> list[Table]:
        metrics = self._shown_metrics or default_metrics(self.records, self._ships)
        return [
            runs_table(self.records, metrics),
            *unrepeated_runs_tables(self.records, metrics),
            *own_scores_tables(self.records, self._ships),
        ]


def results_of(model: Model) -> Results:
    """Return the runs that scored a model."""
    if not model.runs:
        raise InputError("The model was saved without its scores. Give its run's record.")
    # No such file exists, but it tells this model's runs from another's.
    place = Path(f"{id(model)}.model")
    return Results([Record.from_json(dict(run), place) for run in model.runs])


def load_results(path: str | os.PathLike[str] = "results/runs") -> Results:
    """Read stored runs, without those that a newer run has superseded.

    Parameters
    ----------
    path : str or path, default="results/runs"
        A folder of records, a file of them, or `"reference"` for the runs that mlbench publishes.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If there is no record there. A damaged file among others gives a warning.

    Examples
    --------
    >>> import mlbench
    >>> published = mlbench.load_results("reference").to_frame()
    >>> {"emotions", "yeast"} <= set(published["dataset"])
    True
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a folder of records, but it is a {type(path).__name__}.")
    place = resolve_reference(expand_home(os.fspath(path)))
    records, damaged = load_records([place.absolute()])
    if not records:
        advice = " ".join(damaged) or "Name the folder that a run was given as `out`."
        raise InputError(f"{place}: found no run records. {advice}")
    if damaged:
        warnings.warn(f"Left out {counted(len(damaged), 'file')}: {damaged[0]}", stacklevel=2)
    folder = place.absolute() if place.is_dir() else None
    return Results(in_table_order(current_runs(records)), folder, damaged=damaged)
