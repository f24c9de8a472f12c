"""Which scores are compared, and how they are tested, whether flags, a file or Python say so.

These models travel unchanged from the edge to the statistics. The docstring of `mlbench.compare`
describes their fields. Texts that hold names are read later, since only the scores know the names.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, field_validator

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
from mlbench.analysis.scores import UNNAMED, on_all_rows
from mlbench.metrics.names import our_spelling
from mlbench.runs.records.record import EXTERNAL
from mlbench.training.options import PROTOCOLS

# Each test on ranks, by its name as an option, and in a sentence.
TESTS = {
    "bonferroni-dunn": "Bonferroni-Dunn",
    "holm": "Holm",
    "nemenyi": "Nemenyi",
    "wilcoxon-holm": "Wilcoxon-Holm",
    "bayesian": "Bayesian signed-rank",
}
# The other tests set one method, the control, against the rest.
TESTS_OF_ALL_PAIRS = ("nemenyi", "wilcoxon-holm")
DEFAULT_TEST = "bonferroni-dunn"
# This test resamples the test rows within each dataset.
BOOTSTRAP = "bootstrap"
DEFAULT_ROPE = 0.01
_POOLS = ("generated", "protocols", "content")
# Under `rank-last`, a score table's empty cell counts as failed.
_REMEDIES = ("auto", "drop-method", "drop-dataset", "rank-last")
# Below this level, the quantiles that the tests need are not accurate.
_LEAST_ALPHA = 1e-9


def split_list(texts: Iterable[str], whole: Collection[str] = ()) -> list[str]:
    """Split comma lists, but not within a name that is among `whole`."""
    names = []
    for text in texts:
        items = text.split(",")
        while items:
            # Take the longest run of items that is a whole name, or else one item.
            count = len(items)
            while count > 1 and ",".join(items[:count]).strip() not in whole:
                count -= 1
            names.append(",".join(items[:count]).strip())
            del items[:count]
    return names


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
# The conditions or settings that a curve runs along.
CurveNames = Annotated[Some[Name], AfterValidator(lambda texts: tuple(split_list(texts)))]
Test = Annotated[str, one_of("test", (*TESTS, BOOTSTRAP))]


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
    pool: Many[Annotated[str, one_of("value", _POOLS)]] = ()
    rename: Assignments = ()
    metric_title: Assignments = ()
    lower_is_better: Switch = False
    better: Assignments = ()
    roles: Assignments = ()
    percent: Many[FilePath] = ()
    transpose: Switch = False
    sheet: Many[Name] = ()
    decimal: Annotated[str, one_of("decimal mark", ("point", "comma"))] | None = None

    @property
    def asked_metrics(self) -> list[str]:
        """The `metrics`, as mlbench spells them."""
        names = []
        for text in split_list(self.metrics):
            plain = on_all_rows(text)
            names.append(our_spelling(plain) + text.removeprefix(plain))
        return list(dict.fromkeys(names))

    @property
    def table_metric(self) -> str:
        """What the scores of a table are called if it does not name them."""
        return self.asked_metrics[0] if len(self.asked_metrics) == 1 else UNNAMED

    @property
    def named(self) -> set[str]:
        """The methods and datasets that were asked for, which are never taken for summaries."""
        texts = (*self.methods, *self.datasets)
        return {*texts, *split_list(texts)}


class ComparisonOptions(ScoreOptions):
    """The scores, and how their methods are tested. Without a `test`, one is chosen to suit."""

    test: Test | None = None
    control: Name | None = None
    alpha: Number = 0.05
    missing: Annotated[str, one_of("remedy for a missing score", _REMEDIES)] = "auto"
    rope: Number = DEFAULT_ROPE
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
    def rank_test(self) -> str:
        """The test on ranks, which is made beside any bootstrap."""
        return DEFAULT_TEST if self.test is None or self.test == BOOTSTRAP else self.test

    def refuse_conflicts(self) -> None:
        """Refuse options that would do nothing beside the others.

        This is no validator, since an experiment file may give them in two places.
        """
        if "rope" in self.model_fields_set and self.test != "bayesian":
            raise InputError(f"{option('rope')} belongs to {option('test', 'bayesian')}.")
