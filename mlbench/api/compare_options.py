"""The options of `compare`, `curve` and `report`, whether flags, a file or Python give them.

The docstring of `mlbench.compare` describes them.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, field_validator

from mlbench._utils.errors import InputError
from mlbench._utils.options import (
    FilePath,
    Many,
    Name,
    Number,
    OptionsModel,
    Some,
    Switch,
    as_list,
    expected,
    one_of,
    read_name,
    whole_number,
)
from mlbench._utils.wording import option
from mlbench.analysis.gathering.naming import split_list
from mlbench.analysis.gathering.selection import POOLS
from mlbench.analysis.gathering.sources import ScoreQuery
from mlbench.analysis.stats.comparison import MISSING_CHOICES, StatsOptions
from mlbench.analysis.stats.significance import TESTS
from mlbench.analysis.stats.standings import BOOTSTRAP
from mlbench.api.saving import FigureOptions
from mlbench.reports.tables.formats import FILE_FORMATS
from mlbench.runs.records.record import EXTERNAL
from mlbench.training.options import PROTOCOLS

TABLE_KINDS = ("scores", "pairs", "ranks", "intervals", "journal", "totals")
FIGURE_KINDS = ("cd_diagram", "panel", "heat_map", "interval_plot", "time_plot", "objective_plot")
# Below this level, the quantiles that the tests need are not accurate.
_LEAST_ALPHA = 1e-9


def _as_assignments(given: object) -> object:
    """Spell a dict as the `KEY=VALUE` texts that a flag gives. A key may have several values."""
    if not isinstance(given, Mapping):
        return given
    texts = []
    for key, values in given.items():
        for value in as_list(values) or [values]:
            texts.append(f"{read_name(key)}={read_name(value)}")
    return texts


Assignments = Annotated[Many[Name], BeforeValidator(_as_assignments)]
Digits = Annotated[int, whole_number(0, 17)]


class ScoreOptions(OptionsModel):
    """Which scores to take, and how to read the tables among them."""

    FLAGS: ClassVar[Mapping[str, str]] = {
        **OptionsModel.FLAGS,
        "roles": "role",
        "tables": "table",
    }

    metrics: Some[Name] = ()
    methods: Some[Name] = ()
    datasets: Some[Name] = ()
    condition: Name | None = None
    protocol: Annotated[str, one_of("protocol", (*PROTOCOLS, EXTERNAL))] | None = None
    pool: Many[Annotated[str, one_of("value", POOLS)]] = ()
    rename: Assignments = ()
    metric_title: Assignments = ()
    lower_is_better: Switch = False
    better: Assignments = ()
    roles: Assignments = ()
    percent: Many[FilePath] = ()
    transpose: Switch = False
    decimal: Annotated[str, one_of("decimal mark", ("point", "comma"))] | None = None

    def query(self, curves: tuple[str, ...] = (), for_programs: bool = False) -> ScoreQuery:
        """Ask for these scores, at every level of the conditions or settings in `curves`."""
        return ScoreQuery(
            metrics=self.metrics,
            methods=self.methods,
            datasets=self.datasets,
            condition=self.condition,
            protocol=self.protocol,
            pool=self.pool,
            renames=self.rename,
            titles=self.metric_title,
            lower_is_better=self.lower_is_better,
            better=self.better,
            roles=self.roles,
            percent=self.percent,
            transpose=self.transpose,
            decimal=self.decimal,
            curves=tuple(split_list(curves)),
            for_programs=for_programs,
        )


class ComparisonOptions(ScoreOptions):
    """The scores, and how their methods are tested. Without a `test`, one is chosen to suit."""

    test: Annotated[str, one_of("test", (*TESTS, BOOTSTRAP))] | None = None
    control: Name | None = None
    alpha: Number = StatsOptions.alpha
    missing: Annotated[str, one_of("remedy for a missing score", MISSING_CHOICES)] = (
        StatsOptions.missing
    )
    rope: Number = StatsOptions.rope
    resamples: Annotated[int, whole_number(100, 1_000_000)] = 2000

    @field_validator("alpha")
    @classmethod
    def _check_alpha(cls, alpha: float) -> float:
        if not _LEAST_ALPHA < alpha < 1:
            raise expected("a number between 0 and 1, such as 0.05", alpha)
        return alpha

    @field_validator("rope")
    @classmethod
    def _check_rope(cls, rope: float) -> float:
        if not 0 <= rope < math.inf:
            raise expected("0 or more, such as 0.01", rope)
        return rope

    @property
    def stats(self) -> StatsOptions:
        """The options of the tests on ranks, which are made beside any bootstrap."""
        return StatsOptions(
            test=StatsOptions.test if self.test is None or self.test == BOOTSTRAP else self.test,
            control=self.control,
            alpha=self.alpha,
            missing=self.missing,
            rope=self.rope,
        )

    def refuse_conflicts(self) -> None:
        """Refuse options that would do nothing beside the others.

        This is no validator, since an experiment file may give them in two places.
        """
        if "rope" in self.model_fields_set and self.test != "bayesian":
            raise InputError(f"{option('rope')} belongs to {option('test', 'bayesian')}.")


class PrintoutOptions(ComparisonOptions, FigureOptions):
    """A comparison, with the tables and figures to make of it: the flags of `mlbench compare`."""

    tables: Some[Annotated[str, one_of("table", TABLE_KINDS)]] = ()
    methods_down: Switch = False
    digits: Digits | None = None
    curve: Some[Name] = ()
    cd_diagram: Switch = False
    panel: Switch = False
    heat_map: Switch = False
    interval_plot: Switch = False
    time_plot: Switch = False
    objective_plot: Switch = False
    caption: Switch = True
    out: FilePath | None = None
    format: Annotated[str, one_of("format", ("table", "json", *FILE_FORMATS))] = "table"

    @property
    def figure_kinds(self) -> list[str]:
        """The figures that were asked for by name."""
        kinds = [kind for kind in FIGURE_KINDS if getattr(self, kind)]
        if len(split_list(self.curve)) == 2 and self.heat_map:
            kinds.remove("heat_map")  # a curve over two names is one already
        return kinds

    def refuse_conflicts(self) -> None:
        if self.format == "csv" and len(set(self.tables)) > 1:
            raise InputError(f"A CSV file holds one table. Give one {option('table')}.")
        if not self.curve:
            super().refuse_conflicts()
        elif self.test or self.tables or self.figure_kinds or self.methods_down:
            raise InputError(
                f"{option('curve')} has its own table and figure, and makes no test. For the "
                f"others, choose one level with {option('condition')}, in a comparison of its own."
            )


class ReportOptions(ComparisonOptions):
    """The flags of `mlbench report`."""

    test: Annotated[str, one_of("test", (*TESTS, BOOTSTRAP))] = StatsOptions.test
    title: Name = "Comparison of methods"
    out: FilePath = Path("report.html")

    @field_validator("out")
    @classmethod
    def _check_suffix(cls, path: Path) -> Path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"the report is HTML, so give a name that ends in .html, not {path}.")
        return path


class OneMetric(OptionsModel):
    """Python compares on one metric at a time, so a title need not say which metric it is for."""

    metric: Name | None = None
    title: Name | None = None


class TableStyle(OptionsModel):
    """The arguments of a result's `table` method."""

    format: Annotated[str, one_of("format", FILE_FORMATS)] = "markdown"
    digits: Digits | None = None
    journal: Switch = False
