"""Looking at where a method fails: by label, by row and by feature."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeAlias

import pandas as pd

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import distinct_file_names, expand_home
from mlbench._utils.grouping import group_by
from mlbench._utils.options import (
    Name,
    Some,
    Switch,
    as_list,
    expected,
    one_of,
    whole_number,
)
from mlbench._utils.wording import dialect, listed, option
from mlbench.analysis.gathering.caveats import published_and_given
from mlbench.analysis.gathering.naming import chosen_labels
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.sources import load_scores
from mlbench.analysis.inspection import (
    CONFUSION_COLUMNS,
    FEATURE_COLUMNS,
    MEASURES,
    ROW_COLUMNS,
    MethodMistakes,
    label_scores,
    label_texts,
    mean_weights,
    mistakes_of,
    reliability_by_method,
    strongest_features,
)
from mlbench.analysis.label_groups import scores_by_depth, scores_by_frequency
from mlbench.analysis.options import ScoreOptions
from mlbench.analysis.scores import cells, have_many_labels, whole_cells
from mlbench.api.printout import Printout
from mlbench.api.results import Results, results_of
from mlbench.api.saving import FigureOptions, PanelsStyle, save_figures
from mlbench.api.tested_rows import RowFinder
from mlbench.data.dataset import Dataset
from mlbench.notes import reports as said
from mlbench.notes.note import Note
from mlbench.reports.figures import INSPECTION_WIDTH as WIDTH
from mlbench.reports.tables import inspection as tabulate
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.comparison import OutputFormat
from mlbench.reports.tables.formats import as_html, as_text
from mlbench.reports.tables.shipped import shipped_scores, shipped_tables
from mlbench.runs.options import DEFAULT_RUNS
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model, read_records
from mlbench.training.kept_mistakes import KEPT_BY_LABEL, KEPT_IN_ALL
from mlbench.training.model import Model, load_model
from mlbench.training.model_format import model_path

# Matplotlib is slow to import, and most inspections draw nothing.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mlbench.reports.figures.gallery import Drawing

Inspected: TypeAlias = Results | Model | str | os.PathLike[str]
Trusted: TypeAlias = Iterable[type | str] | type | str
TABLE_KINDS = ("scores", "depths", "frequencies", "labels", "rows", "confusions", "features")
_TOP_ROWS = 10
_TOP_FEATURES = 5
# What a screen shows unless a table is asked for by name: so many labels of the best few methods.
# Of more datasets than this, it has only a summary.
_BRIEF_LABELS = 20
_BRIEF_METHODS = 4
_BRIEF_DATASETS = 3


class InspectOptions(ScoreOptions):
    """Which runs and labels to look at. The docstring of `inspect` describes them."""

    FLAGS: ClassVar[Mapping[str, str]] = {**ScoreOptions.FLAGS, "labels": "label"}

    labels: Some[Name] = ()
    top: Annotated[int, whole_number(1)] | None = None


class InspectPrintoutOptions(InspectOptions, FigureOptions):
    """An inspection, with the tables and figures to make of it: the flags of `mlbench inspect`."""

    tables: Some[Annotated[str, one_of("table", TABLE_KINDS)]] = ()
    f1_plot: Switch = False
    reliability_diagram: Switch = False
    format: OutputFormat = "table"


class Inspection:
    """What `inspect` found. It displays as tables.

    Each DataFrame starts with the columns `dataset` and `method`, and is empty if the runs lack
    what it needs.

    Attributes
    ----------
    labels : pandas.DataFrame
        Each `label`, worst first, with its `support`, `precision`, `recall`, `f1` and `auc`. If
        the runs' predictions or models have the labels' texts, `text` comes last.
    depths : pandas.DataFrame
        For each `depth` of a hierarchy, from 1 at the top: its number of `labels`, their `support`,
        how many of them were ever `found`, and their `precision`, `recall`, `micro-f1`, `macro-f1`
        and `macro-auc`.
    frequencies : pandas.DataFrame
        The same for each band of labels by their number of `rows`, from head to tail. Those are
        `counted_in` the training rows if the runs kept that, or else the test rows. In place of the
        AUC, stored predictions give `in-top-5`: the share of the support that is among its row's
        five best scores.
    scores : pandas.DataFrame
        What the model's one `rule` serves, the scores under it, and those of the probabilities.
        `ece` is the expected calibration error.
    rows : pandas.DataFrame
        The worst rows of stored predictions, or of a model from `train`: each `row`, the number of
        `wrong` labels, the lists of the `missed` and the `extra` ones, and the start of any `text`.
        Identifiers and texts are read from the data. If that is gone or has changed, the rows have
        only their numbers.
    confusions : pandas.DataFrame
        The number of `rows` in which one label was `missed` and another wrongly `given`, and their
        `share` of the first one's misses.
    features : pandas.DataFrame
        For each `label` of a saved linear model, each strongest `feature` with its `weight`. Of
        many labels, it has the worst 200.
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
        results: Sequence[object],
        options: InspectOptions,
        trusted: Trusted = (),
        in_memory: Sequence[Dataset] = (),
    ) -> None:
        # Nothing is ranked, so generated data can stand beside real data.
        pool = ("generated", *options.pool)
        score_set = _load(results, options.model_copy(update={"pool": pool}))
        self.notes = list(score_set.notes)
        self._records = score_set.records
        self._methods = score_set.methods
        self._cells = whole_cells(score_set.records)
        self._top = options.top
        self._trusted = trusted
        self._given_models = {
            results_of(given).records[0].path: given
            for given in results
            if isinstance(given, Model)
        }
        planned = [data for runs in results if isinstance(runs, Results) for data in runs._datasets]
        self._row_finder = RowFinder(in_memory, planned)

        labels = self._score_labels()
        self._all_label_names = set(labels["label"])
        self._chosen_labels = chosen_labels(options.labels, labels["label"])
        if self._chosen_labels:
            labels = labels[labels["label"].isin(self._chosen_labels)]
        self.labels = labels.reset_index(drop=True)

        self._texts = self._find_label_texts()
        if any(self._texts.values()):
            names = zip(self.labels["dataset"], self.labels["label"], strict=True)
            self.labels["text"] = [self._texts[dataset].get(label, "") for dataset, label in names]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The models' own scores."""
        return shipped_scores(self._records)

    @cached_property
    def depths(self) -> pd.DataFrame:
        """The scores at each depth of a hierarchy."""
        return scores_by_depth(self._records, self._chosen_labels)

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """The scores of the labels by how often they occur."""
        return scores_by_frequency(self._records, self._chosen_labels)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The worst rows."""
        found = {}
        for cell, mistakes in self._mistakes.items():
            worst = mistakes.worst_positions(self._top or _TOP_ROWS, self._chosen_labels)
            found[cell] = mistakes.listed_rows(worst, *self._row_finder.rows_of(mistakes, worst))
        self.notes += self._row_finder.notes
        self._note_if_cut("rows")
        return _stacked(found, ROW_COLUMNS)

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """The labels most often confused."""
        found = {
            cell: mistakes.confusions(self._top or _TOP_ROWS, self._chosen_labels)
            for cell, mistakes in self._mistakes.items()
        }
        self._note_if_cut("confusions")
        return _stacked(found, CONFUSION_COLUMNS)

    @cached_property
    def features(self) -> pd.DataFrame:
        """Each label's strongest features."""
        return _stacked(self._strongest_features, FEATURE_COLUMNS)

    def to_frame(self) -> pd.DataFrame:
        """Return `labels`, which has what `mlbench inspect --format json` prints.

        Returns
        -------
        pandas.DataFrame
        """
        return self.labels.copy()

    def f1_plot(self, dataset: str | None = None, width: float = WIDTH) -> "Figure":
        """Draw each label's F1 against its support. Over 1,000 labels are averaged in bins.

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
        from mlbench.reports.figures.inspection import draw_f1_by_support

        labels = self.labels[self.labels["dataset"] == self._one_dataset(dataset)]
        return draw_f1_by_support(labels, PanelsStyle.of(width=width).width or WIDTH)

    def reliability_diagram(self, dataset: str | None = None, width: float = WIDTH) -> "Figure":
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
        from mlbench.reports.figures.inspection import draw_reliability

        dataset = self._one_dataset(dataset)
        runs = [run for run in self._records if run.dataset == dataset]
        width = PanelsStyle.of(width=width).width or WIDTH
        return draw_reliability(dataset, reliability_by_method(runs), width, have_many_labels(runs))

    def __repr__(self) -> str:
        return as_text(self._brief_tables())

    def _repr_html_(self) -> str:
        return as_html(self._brief_tables())

    def _score_labels(self) -> pd.DataFrame:
        """Score every label, and note the runs that stored too little for that."""
        if not self._cells:
            raise InputError(" ".join(["No run is whole.", *self.notes]))
        labels = label_scores(self._records)
        scored = set(zip(labels["dataset"], labels["method"], strict=True))
        lacking = [runs[0] for cell, runs in self._cells.items() if cell not in scored]
        if lacking:
            _, given = published_and_given(lacking)
            names = [f"{run.method} on {run.dataset}" for run in given or lacking]
            note = said.no_scores_by_label(names, are_published=not given)
            if labels.empty:
                raise InputError(note)
            self.notes.append(note)
        return labels

    def _find_label_texts(self) -> dict[str, dict[str, str]]:
        """Map each dataset to its labels' texts."""
        by_dataset = group_by(self._records, lambda run: run.dataset)
        texts = {dataset: label_texts(runs) for dataset, runs in by_dataset.items()}
        for model in self._given_models.values():
            if model.label_texts:
                texts[model.dataset] = dict(zip(model.label_names, model.label_texts, strict=True))
        return texts

    @cached_property
    def _mistakes(self) -> dict[tuple[str, str], MethodMistakes]:
        """The mistakes of each dataset and method whose predictions or model kept them."""
        found = {cell: mistakes_of(runs, self._given_models) for cell, runs in self._cells.items()}
        return {cell: mistakes for cell, mistakes in found.items() if mistakes}

    def _note_if_cut(self, kind: str) -> None:
        """Say if a model kept too few of its `rows` or `confusions` for what is asked."""
        top, labels = self._top or _TOP_ROWS, self._chosen_labels
        if any(mistakes.may_lack(kind, top, labels) for mistakes in self._mistakes.values()):
            self.notes.append(said.model_kept_few(kind, KEPT_IN_ALL, KEPT_BY_LABEL))

    @cached_property
    def _strongest_features(self) -> dict[tuple[str, str], pd.DataFrame]:
        """Those of each dataset and method whose linear models were saved."""
        found = {}
        for (dataset, method), runs in self._cells.items():
            # The folds of `train` all lie in one model's file.
            files = dict.fromkeys(run.path for run in runs)
            weights = mean_weights(map(self._open_model, files))
            if weights is not None:
                scores = self.labels[self.labels["dataset"] == dataset]
                labels = scores["label"].unique().tolist()
                if have_many_labels(runs) and not self._chosen_labels:
                    worst = tabulate.tested_labels(scores).head(tabulate.WORST_OF_MANY_LABELS)
                    labels = worst.index.tolist()
                top = self._top or _TOP_FEATURES
                found[dataset, method] = strongest_features(weights, top, labels)
        return found

    def _open_model(self, record_file: Path | None) -> Model | None:
        if record_file in self._given_models:
            return self._given_models[record_file]
        if record_file is None or not is_model(model_path(record_file)):
            return None
        try:
            return load_model(model_path(record_file), trusted=self._trusted)
        except InputError as error:
            self.notes.append(said.model_not_opened(str(error)))
            return None

    @property
    def _datasets(self) -> list[str]:
        return self.labels["dataset"].unique().tolist()

    def _one_dataset(self, dataset: str | None) -> str:
        names = self._datasets
        if dataset is None and len(names) > 1:
            raise InputError(f"There are runs on {listed(names)}. Choose one with dataset=.")
        if dataset is not None and dataset not in names:
            raise unknown_name("dataset", str(dataset), names)
        return dataset or names[0]

    @property
    def _usual_kinds(self) -> list[str]:
        """The kinds of table that suit these runs, and are shown unless some are named."""
        suits = {
            "depths": not self.depths.empty,
            "frequencies": have_many_labels(self._records),
            # Models of many labels are slow to open, and seldom linear.
            "features": not all(run.top_k for run in self._records),
        }
        return [kind for kind in TABLE_KINDS if suits.get(kind, True)]

    def _whole_tables(self, kinds: Collection[str]) -> list[Table]:
        """Make the tables of these kinds, for every dataset and method."""
        tables, texts = [], self._texts
        if "scores" in kinds:
            tables += shipped_tables(self._records)
        if "depths" in kinds:
            tables += tabulate.depth_tables(self.depths)
        if "frequencies" in kinds:
            tables += tabulate.frequency_tables(self.frequencies)
        if "labels" in kinds:
            tables += tabulate.label_tables(self.labels, texts, self._methods, self._top)
        if "rows" in kinds:
            tables += tabulate.row_tables(self.rows, texts)
        if "confusions" in kinds:
            tables += tabulate.confusion_tables(self.confusions, texts)
        if "features" in kinds:
            tables += tabulate.feature_tables(self.features, texts)
        *others, last = tables or [Table([], [])]
        return [*others, replace(last, notes=self._notes_on(kinds))]

    def _brief_tables(self) -> list[Table]:
        """Make what fits a screen: a summary of many datasets, or a few datasets' worst labels."""
        if dialect() == "python":
            everything = "The attributes, such as .labels, have everything."
        else:
            everything = f"For a whole table, name it, as in {option('table', 'labels')}."
        if len(self._datasets) > _BRIEF_DATASETS:
            narrowing = f"To look into a dataset, give {option('dataset', keyword='datasets')}."
            summary = tabulate.datasets_table(self.labels)
            return [replace(summary, text=[f"{narrowing} {everything}"], notes=self.notes)]

        tables = shipped_tables([run for run in self._records if run.dataset in self._datasets])
        top, is_cut = self._top or _BRIEF_LABELS, False
        for _, labels in self.labels.groupby("dataset", sort=False):
            tables += self._brief_tables_of_dataset(labels, top)
            is_cut |= labels["method"].nunique() > _BRIEF_METHODS or labels["label"].nunique() > top
        text = [everything] if is_cut else []
        return [*tables, Table([], [], text=text, notes=self._notes_on(self._usual_kinds))]

    def _brief_tables_of_dataset(self, labels: pd.DataFrame, top: int) -> list[Table]:
        dataset, methods = labels["dataset"].iloc[0], tabulate.best_methods(labels)
        best = methods[:_BRIEF_METHODS]

        def of_the_best(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[(frame["dataset"] == dataset) & frame["method"].isin(best)]

        if len(methods) <= _BRIEF_METHODS:
            (table,) = tabulate.label_tables(labels, self._texts, self._methods, top, MEASURES)
        else:
            (table,) = tabulate.label_tables(of_the_best(labels), self._texts, best, top, ["f1"])
            chosen = f"The methods are the best {len(best)} of {len(methods)}, by their mean F1."
            table = replace(table, text=[*table.text, chosen])
        tables = tabulate.depth_tables(of_the_best(self.depths))
        if have_many_labels(run for run in self._records if run.dataset == dataset):
            tables += tabulate.frequency_tables(of_the_best(self.frequencies))
        tables.append(table)
        tables += tabulate.row_tables(of_the_best(self.rows), self._texts)
        tables += tabulate.confusion_tables(of_the_best(self.confusions), self._texts)
        if "features" in self._usual_kinds:
            features = of_the_best(self.features)
            shown = tabulate.tested_labels(of_the_best(labels)).index[:top]
            tables += tabulate.feature_tables(features[features["label"].isin(shown)], self._texts)
        return tables

    def _notes_on(self, kinds: Collection[str]) -> list[Note]:
        """Say what tables of these kinds lack, and what was left out."""
        notes = []
        if ("rows" in kinds or "confusions" in kinds) and not self._mistakes:
            notes.append(said.rows_need_predictions())
        if "features" in kinds and not self._strongest_features:
            notes.append(said.features_need_linear_model())
        if "depths" in kinds and self.depths.empty:
            notes.append(said.depths_need_hierarchy())
        return [*notes, *self.notes]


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
    trusted: Trusted = (),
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
        identifiers and texts, if a model or a folder's runs were made from it in memory.
    labels : str or list of str, default=None
        The labels to look at, with the rows in which they are wrong. By default, all.
    top : int, default=None
        How many labels to display, and how many rows, confusions and features to list. By default
        that is 20 labels, 10 rows, 10 confusions, and 5 features for and 5 against each label.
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
    options = InspectOptions.among(locals() | {"datasets": None if datasets is None else names})
    given = list(results) if isinstance(results, list | tuple) else [results]
    return Inspection(given, options, trusted, in_memory)


def inspection_printout(
    paths: Sequence[Path], options: InspectPrintoutOptions, trusted: Trusted
) -> Printout:
    """Inspect some folders or models for the command, and save any figures."""
    holds_one_table = options.format in ("json", "csv")
    if holds_one_table and len(set(options.tables)) > 1:
        raise InputError(f"{options.format.upper()} holds one table. Give one {option('table')}.")
    paths = paths or [DEFAULT_RUNS]
    found = Inspection(paths, options, trusted)

    as_json: Any = None
    if holds_one_table:
        kind = options.tables[0] if options.tables else "labels"
        frame = getattr(found, kind)
        if kind == "labels" and options.top:
            frame = frame.groupby(["dataset", "method"]).head(options.top)
        if options.format == "json":
            table, as_json = Table([], []), frame.to_dict("records")
        else:
            table = tabulate.as_rectangle(frame, found._all_label_names)
        tables = [replace(table, notes=found._notes_on([kind]))]
    elif options.format == "table" and not options.tables:
        tables = found._brief_tables()
    else:
        tables = found._whole_tables(options.tables or found._usual_kinds)

    folder = options.figure_folder(paths[0])
    files = save_figures(_drawings(found, options), folder, options.figure_format)
    return Printout(tables, as_json, notes=[], files=files)


def _drawings(found: Inspection, options: InspectPrintoutOptions) -> list["Drawing"]:
    if not (options.wants_figures or options.f1_plot or options.reliability_diagram):
        return []
    from mlbench.reports.figures.gallery import Drawing

    plots = {"f1": found.f1_plot, "reliability": found.reliability_diagram}
    is_named = {"f1": options.f1_plot, "reliability": options.reliability_diagram}
    wants_any = options.wants_figures and not any(is_named.values())
    drawings = []
    for dataset, stem in zip(found._datasets, distinct_file_names(found._datasets), strict=True):
        for plot, draw in plots.items():
            if is_named[plot] or wants_any:
                # A plot that was asked for by name must be drawn. Otherwise either will do.
                kind = plot if is_named[plot] else "any"
                in_width = partial(draw, dataset, options.figure_width or WIDTH)
                drawings.append(Drawing(kind, f"{plot}-{stem}", dataset, in_width))
    return drawings


def _load(results: Iterable[object], options: ScoreOptions) -> ScoreSet:
    """Read the runs that the options choose from results, models and paths."""
    sources: list[Path | Record] = []
    singled_out: list[Record] = []
    for given in results:
        if isinstance(given, Results):
            sources += given.records
        elif isinstance(given, Model):
            singled_out += results_of(given).records
        elif not isinstance(given, str | os.PathLike) or not given or "\0" in str(given):
            raise expected("Results, a Model, or the path of either", given)
        else:
            path = Path(expand_home(os.fspath(given)))
            if path.suffix in (".json", ".model") and path.is_file():
                singled_out += read_records(path)
            else:
                sources.append(path)

    # A fold that is given without the others stands alone, and is not left out as incomplete.
    notes = []
    for (dataset, method), runs in cells(singled_out).items():
        folds = runs[0].folds or 0
        if len(runs) < folds:
            notes.append(said.some_folds_only(method, dataset, len(runs), folds))
            runs = [replace(run, folds=None) for run in runs]
        sources += runs

    score_set = load_scores(sources, options)
    if score_set.imported:
        raise InputError(
            f"{score_set.imported[0].source}: a score table says nothing of labels. Give a folder "
            "of runs, or a model."
        )
    return replace(score_set, notes=[*score_set.notes, *notes])


def _stacked(frames: dict[tuple[str, str], pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """Join each dataset's and method's frame into one, which starts with those two columns."""
    rows: list[tuple[Any, ...]] = []
    for (dataset, method), frame in frames.items():
        rows += [(dataset, method, *row) for row in frame.itertuples(index=False)]
    return pd.DataFrame(rows, columns=["dataset", "method", *columns])
