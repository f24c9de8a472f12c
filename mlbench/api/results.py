"""The records of a benchmark, as Python sees them."""

import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlbench._utils.errors import InputError
from mlbench._utils.options import FilePath, OptionsModel
from mlbench.analysis.gathering.metrics import default_metrics
from mlbench.analysis.scores import in_table_order, with_pooled_metrics
from mlbench.api.saving import PanelsStyle
from mlbench.notes.runs import files_left_out
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.formats import as_html, as_text
from mlbench.reports.tables.runs import (
    distinctly_named,
    own_scores_tables,
    runs_table,
    unrepeated_runs_tables,
)
from mlbench.runs.locations import data_changes
from mlbench.runs.options import DEFAULT_RUNS
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.records.current import current_runs
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records, resolve_reference
from mlbench.training.model import Model
from mlbench.training.model_format import model_path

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
        saves_models: bool = False,
        datasets: Sequence[PlannedDataset] = (),
    ) -> None:
        self.records, self.folder, self.damaged = list(records), folder, list(damaged)
        self._shown_metrics, self._datasets = metrics, datasets
        self._saves_models = saves_models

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
        rows = []
        for run in with_pooled_metrics(distinctly_named(self.records)):
            scores = [run.metrics.get(name, math.nan) for name in metrics]
            rows.append([getattr(run, key) for key in keys] + scores)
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
        from mlbench.reports.figures.curves import draw_objectives

        generated = {run.dataset for run in self.records if run.generated}
        style = PanelsStyle.of(width=width, caption=caption)
        return draw_objectives(distinctly_named(self.records), generated, **style.explicit())

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return as_text(tables_of(self))

    def _repr_html_(self) -> str:
        return as_html(tables_of(self))


def tables_of(results: Results, for_programs: bool = False) -> list[Table]:
    """Tabulate the scores, and then any on unrepeated rows and any that saved models deliver."""
    records, saves_models = results.records, results._saves_models
    metrics = results._shown_metrics or default_metrics(records, saves_models, for_programs)
    return [
        runs_table(records, metrics, for_programs),
        *unrepeated_runs_tables(records, metrics),
        *own_scores_tables(records, saves_models),
    ]


def first_saved_model(results: Results) -> Path | None:
    """Return the file of one of the models, if the runs were asked to save theirs."""
    for run in results.records if results._saves_models else ():
        if run.path and run.status == "ok" and model_path(run.path).exists():
            return model_path(run.path)
    return None


def results_of(model: Model) -> Results:
    """Return the runs that scored a model."""
    if not model.runs:
        raise InputError("The model was saved without its scores. Give its run's record.")
    # No such file exists, but it tells this model's runs from another's.
    place = Path(f"{id(model)}.model")
    return Results([Record.from_json(dict(run), place) for run in model.runs])


class _Stored(OptionsModel):
    path: FilePath = DEFAULT_RUNS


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
    place = resolve_reference(_Stored.of(path=path).path)
    records, damaged = load_records([place.absolute()])
    if not records:
        advice = " ".join(damaged) or "Name the folder that a run was given as `out`."
        raise InputError(f"{place}: found no run records. {advice}")
    if damaged:
        warnings.warn(files_left_out(list(damaged)), stacklevel=2)
    folder = place.absolute() if place.is_dir() else None
    return Results(in_table_order(current_runs(records)), folder, damaged=damaged)
