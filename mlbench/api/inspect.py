"""Looking at where a method fails: by label, by row and by feature."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import listed, option
from mlbench.analysis.gathering.naming import chosen_labels
from mlbench.analysis.gathering.selection import POOLS
from mlbench.analysis.gathering.sources import ScoreQuery, ScoreSet, load_scores
from mlbench.analysis.inspection.labels import label_scores, reliability_by_method
from mlbench.analysis.inspection.mistakes import (
    CONFUSION_COLUMNS,
    ROW_COLUMNS,
    Mistakes,
    mistakes_of,
)
from mlbench.analysis.inspection.weights import FEATURE_COLUMNS, mean_weights, strongest_features
from mlbench.analysis.scores import cells, whole_cells
from mlbench.api.arguments import (
    as_choice,
    as_inches,
    as_integer,
    as_list,
    as_name,
    as_names,
    as_path,
)
from mlbench.api.results import Results, results_of
from mlbench.api.tested_rows import RowFinder
from mlbench.data.dataset import Dataset
from mlbench.reports.figures.inspection import WIDTH, draw_f1_by_support, draw_reliability
from mlbench.reports.tables import inspection as tables
from mlbench.reports.tables.notebook import as_html, as_text
from mlbench.reports.tables.shipped import shipped_scores, shipped_tables
from mlbench.reports.tables.table import Table
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model, read_records
from mlbench.training.model import Model
from mlbench.training.model_file import load_model, model_path

Inspected: TypeAlias = Results | Model | str | os.PathLike[str]
KINDS = ("scores", "labels", "rows", "confusions", "features")
_TOP = 10
_TOP_FEATURES = 5


class Inspection:
    """What `inspect` found. It displays as tables.

    Each DataFrame starts with the columns `dataset` and `method`, and is empty if the runs lack
    what it needs.

    Attributes
    ----------
    labels : pandas.DataFrame
        Each `label`, worst first, with its `support`, `precision`, `recall`, `f1` and `auc`.
    scores : pandas.DataFrame
        What the model's one `rule` serves, the scores under it, and those of the probabilities.
        `ece` is the expected calibration error.
    rows : pandas.DataFrame
        The worst rows of stored predictions: each `row`, the number of `wrong` labels, the lists
        of the `missed` and the `extra` ones, and the start of any `text`. Identifiers and texts
        are read from the data. If that is gone or has changed, the rows have only their numbers.
    confusions : pandas.DataFrame
        The number of `rows` in which one label was `missed` and another wrongly `given`, and their
        `share` of the first one's misses.
    features : pandas.DataFrame
        For each `label` of a saved linear model, each strongest `feature` with its `weight`.
    notes : list of str
        What was left out, and why.

    Examples
    --------
    >>> import mlbench
    >>> runs = mlbench.run(["prior", "ml-fro"], "digits-few", progress=False)
    >>> found = mlbench.inspect(runs)
    >>> found.labels.groupby("method")["f1"].mean().idxmax()
    'ml-fro'
    >>> found.f1_plot().savefig("f1.pdf")
    """

    def __init__(
        self,
        score_set: ScoreSet,
        labels: Sequence[str],
        top: int | None,
        open_model: Callable[[Record], Model | None],
        row_finder: RowFinder | None = None,
    ) -> None:
        self._records, self._cells = score_set.records, whole_cells(score_set.records)
        self._methods, self._top, self._open_model = score_set.methods, top, open_model
        self._row_finder = row_finder or RowFinder((), ())
        self.notes = list(score_set.notes)
        every = label_scores(score_set.records)
        self._every_label = set(every["label"])
        scored = set(zip(every["dataset"], every["method"], strict=True))
        lacking = [f"{m} on {d}" for d, m in self._cells if (d, m) not in scored]
        remedy = f"Run them again with {option('force', True)}."
        if every.empty:
            cause = f"These runs were stored without their labels' scores. {remedy}"
            raise InputError(cause if lacking else " ".join(["No run is whole.", *self.notes]))
        self._chosen = chosen_labels(labels, every["label"])
        every = every[every["label"].isin(self._chosen)] if self._chosen else every
        self.labels = every.reset_index(drop=True)
        self.scores = shipped_scores(score_set.records)
        if lacking:
            more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
            self.notes.append(f"{lacking[0]}{more} were stored without labels' scores. {remedy}")

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The worst rows."""
        found = {}
        for cell, mistakes in self._mistakes.items():
            ids, texts = self._row_finder.rows_of(mistakes.runs)
            found[cell] = mistakes.worst_rows(self._top or _TOP, ids, texts, self._chosen)
        self.notes += self._row_finder.notes
        return _stacked(found, ROW_COLUMNS)

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """The labels most often confused."""
        found = {
            c: m.confusions(self._top or _TOP, self._chosen) for c, m in self._mistakes.items()
        }
        return _stacked(found, CONFUSION_COLUMNS)

    @cached_property
    def features(self) -> pd.DataFrame:
        """Each label's strongest features."""
        return _stacked(self._strongest, FEATURE_COLUMNS)

    def to_frame(self) -> pd.DataFrame:
        """Return `labels`, which has what `mlbench inspect --format json` prints.

        Returns
        -------
        pandas.DataFrame
        """
        return self.labels.copy()

    def f1_plot(self, dataset: str | None = None, width: float = WIDTH) -> Figure:
        """Draw each label's F1 against its support.

        Parameters
        ----------
        dataset : str, default=None
            Which dataset, if there are several.
        width : float, default=5.0
            The figure's width in inches.

        Returns
        -------
        matplotlib.figure.Figure
        """
        own = self.labels[self.labels["dataset"] == self._one(dataset)]
        return draw_f1_by_support(own, as_inches(width, least=2.5))

    def reliability_diagram(self, dataset: str | None = None, width: float = WIDTH) -> Figure:
        """Draw how often a label is true, against the probability that it was given.

        Parameters
        ----------
        dataset : str, default=None
            Which dataset, if there are several.
        width : float, default=5.0
            The figure's width in inches.

        Returns
        -------
        matplotlib.figure.Figure
        """
        dataset = self._one(dataset)
        bins = reliability_by_method([run for run in self._records if run.dataset == dataset])
        return draw_reliability(dataset, bins, as_inches(width, least=2.5))

    def __repr__(self) -> str:
        return as_text(inspection_tables(self))

    def _repr_html_(self) -> str:
        return as_html(inspection_tables(self))

    @cached_property
    def _strongest(self) -> dict[tuple[str, str], pd.DataFrame]:
        """Each linear model's strongest features."""
        found = {}
        for (dataset, method), runs in self._cells.items():
            # The folds of `train` all lie in one model.
            weights = mean_weights(map(self._open_model, {run.path: run for run in runs}.values()))
            if weights is not None:
                labels = self.labels["label"][self.labels["dataset"] == dataset].unique().tolist()
                top = self._top or _TOP_FEATURES
                found[dataset, method] = strongest_features(weights, top, labels)
        return found

    @cached_property
    def _mistakes(self) -> dict[tuple[str, str], Mistakes]:
        return {cell: found for cell, runs in self._cells.items() if (found := mistakes_of(runs))}

    def _one(self, dataset: str | None) -> str:
        names = self.labels["dataset"].unique().tolist()
        if dataset is None and len(names) > 1:
            raise InputError(f"There are runs on {listed(names)}. Choose one with dataset=.")
        if dataset is not None and dataset not in names:
            raise unknown_name("dataset", str(dataset), names)
        return dataset or names[0]


def inspect(
    results: Inspected | Sequence[Inspected] = "results/runs",
    *,
    methods: str | Sequence[str] | None = None,
    datasets: str | Dataset | Sequence[str | Dataset] | None = None,
    labels: str | Sequence[str] | None = None,
    top: int | None = None,
    condition: str | None = None,
    protocol: str | None = None,
    pool: str | Sequence[str] = (),
    trusted: Iterable[type | str] | type | str = (),
) -> Inspection:
    """Show where methods fail, label by label and row by row, as `mlbench inspect` does.

    Labels are tagged by the model's one rule, and their counts are pooled over folds and seeds.

    Parameters
    ----------
    results : Results, Model, str, path, or a list of these, default="results/runs"
        A path names a folder of runs, a record or a .model file.
    methods : str or list of str, default=None
        The methods or suites to look at, in order. By default, all.
    datasets : str, Dataset or a list of these, default=None
        The datasets or suites to look at. By default, all. A Dataset also gives the rows their
        identifiers and texts, if the runs were made from memory and are now read from a folder.
    labels : str or list of str, default=None
        The labels to look at, with the rows in which they are wrong. By default, all.
    top : int, default=None
        How many labels to display, and how many rows, confusions and features to list. By default
        that is every label, 10 rows, 10 confusions, and 5 features for and 5 against each label.
    condition : str, default=None
        The runs to take, as in `"hide-labels=0.5"`. By default, those with unaltered rows.
    protocol : str, default=None
        The protocol whose runs are taken. By default, the one with the most.
    pool : str or list of str, default=()
        What may be mixed: several `"protocols"` and their options, or the versions of a dataset's
        `"content"`.
    trusted : iterable of classes or "module:Class" texts, default=()
        The estimator classes of your own that a saved model may use, as for `load_model`.

    Returns
    -------
    Inspection

    Raises
    ------
    InputError
        If there are no whole runs, or a name is unknown.

    Examples
    --------
    >>> import mlbench
    >>> runs = mlbench.run("ml-fro", "digits-few", out="runs", save_predictions=True)
    >>> found = mlbench.inspect("runs", top=3)
    >>> len(found.labels), len(found.rows)
    (10, 3)
    """
    chosen = as_list(datasets)
    in_memory = [data for data in chosen if isinstance(data, Dataset)]
    names = [data.name if isinstance(data, Dataset) else data for data in chosen]
    query = ScoreQuery(
        methods=as_names("methods", methods),
        datasets=as_names("datasets", None if datasets is None else names),
        condition=None if condition is None else as_name("condition", condition),
        protocol=None if protocol is None else as_name("protocol", protocol),
        pool=("generated", *(as_choice("pool", each, POOLS) for each in as_list(pool))),
    )
    given = list(results) if isinstance(results, list | tuple) else [results]
    models = {results_of(each).records[0].path: each for each in given if isinstance(each, Model)}
    sources, notes = _sources(given)
    score_set = load_scores(sources, query)
    score_set.notes.extend(notes)
    if score_set.imported:
        raise InputError(
            f"{score_set.imported[0].source}: a score table says nothing of labels. Give a folder "
            "of runs, or a model."
        )

    def open_model(run: Record) -> Model | None:
        if run.path in models:
            return models[run.path]
        if run.path is None or not is_model(path := model_path(run.path)):
            return None
        try:
            return load_model(path, trusted=trusted)
        except InputError as error:
            found.notes.append(f"Left out the features of {error}")
            return None

    most = None if top is None else as_integer("top", top, 1, 10**9)
    planned = [data for runs in given if isinstance(runs, Results) for data in runs._datasets]
    row_finder = RowFinder(in_memory, planned)
    found = Inspection(score_set, as_names("labels", labels), most, open_model, row_finder)
    return found


def _sources(given: Iterable[object]) -> tuple[list[Path | Record], list[str]]:
    """Return the folders and the runs. A fold that is given without the others stands alone."""
    sources: list[Path | Record] = []
    singled_out: list[Record] = []
    for each in given:
        if isinstance(each, Results):
            sources += each.records
        elif isinstance(each, Model):
            singled_out += results_of(each).records
        else:
            path = as_path("results", each, "Results, a Model, or the path of either")
            if path.suffix in (".json", ".model") and path.is_file():
                singled_out += read_records(path)
            else:
                sources.append(path)
    notes = []
    for (dataset, method), runs in cells(singled_out).items():
        folds = runs[0].folds or 0
        if is_partial := len(runs) < folds:
            notes.append(f"These are {len(runs)} of the {folds} folds of {method} on {dataset}.")
        sources += (replace(run, folds=None) if is_partial else run for run in runs)
    return sources, notes


def inspection_tables(found: Inspection, kinds: Collection[str] = ()) -> list[Table]:
    """Make the tables of these kinds, or of all, with the notes after the last."""
    makers: dict[str, Callable[[], list[Table]]] = {
        "scores": lambda: shipped_tables(found.scores),
        "labels": lambda: tables.label_tables(found.labels, found._methods, found._top),
        "rows": lambda: tables.row_tables(found.rows),
        "confusions": lambda: tables.confusion_tables(found.confusions),
        "features": lambda: tables.feature_tables(found.features),
    }
    made = [table for kind in KINDS if kind in (kinds or KINDS) for table in makers[kind]()]
    notes = list(inspection_notes(found, kinds or KINDS))
    *others, last = made or [Table([], [])]
    gap = [""] if last.notes and notes else []
    return [*others, replace(last, notes=[*last.notes, *gap, *notes])]


def data_table(found: Inspection, kind: str) -> tuple[Table, list[dict[str, Any]]]:
    """Return one kind of table as CSV has it, and as JSON does."""
    frame = getattr(found, kind)
    if kind == "labels" and found._top:
        frame = frame.groupby(["dataset", "method"]).head(found._top)
    return tables.as_rectangle(frame, found._every_label), frame.to_dict("records")


def inspection_notes(found: Inspection, kinds: Collection[str]) -> Iterator[str]:
    """Say what tables of these kinds lack, and what was left out."""
    if {"rows", "confusions"} & set(kinds) and not found._mistakes:
        yield f"The worst rows and confusions need a run with {option('save-predictions', True)}."
    if "features" in kinds and not found._strongest:
        yield (
            "The strongest features need a saved linear model, such as that of ml-fro from a run "
            f"with {option('save-models', True)}."
        )
    yield from found.notes


def _stacked(frames: dict[tuple[str, str], pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = [
        (*cell, *row) for cell, frame in frames.items() for row in frame.itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", *columns])
