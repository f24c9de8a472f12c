"""The `compare` keys of an experiment file, which write its tables and figures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    AliasGenerator,
    ConfigDict,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.options import FilePath, Some
from mlbench._utils.wording import speaking
from mlbench.analysis.options import split_list
from mlbench.analysis.scores import TIMES, on_all_rows
from mlbench.api.messages import tell_notes
from mlbench.api.printout import PrintoutOptions, make_printout
from mlbench.metrics.names import check_metric, our_spelling
from mlbench.metrics.registry import ALIASES, ALL_METRICS
from mlbench.runs.options.experiment import ComparisonInFile, Experiment
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import REFERENCE

_DEFAULT_FOLDER = "paper"


def _flag_or_plural(name: str) -> AliasChoices:
    """A key is its flag's name, such as `metric`. One that repeats may be plural."""
    return AliasChoices(name, PrintoutOptions.FLAGS.get(name, name))


def _reference_or_path(value: Any, as_path: ValidatorFunctionWrapHandler) -> Path:
    return Path(REFERENCE) if value == REFERENCE else as_path(value).absolute()


class _Keys(PrintoutOptions):
    """The flags of `mlbench compare`, and the sources of scores `beside` the experiment's runs."""

    model_config = ConfigDict(alias_generator=AliasGenerator(validation_alias=_flag_or_plural))

    beside: Some[Annotated[FilePath, WrapValidator(_reference_or_path)]] = ()


def check_comparisons(experiment: Experiment) -> None:
    """Refuse, before anything runs, the mistakes that would stop a comparison at the end."""
    stored_metrics = {*TIMES, *ALL_METRICS, *ALIASES, *experiment.options.metrics}
    methods = [spec.name for spec in experiment.methods]
    for comparison in experiment.comparisons:
        keys = _read_keys(comparison)
        with _placing_errors(comparison):
            keys.refuse_conflicts()
            if keys.beside or keys.rename or keys.pool:
                continue  # they bring other names
            for metric in map(our_spelling, split_list(keys.metrics)):
                if on_all_rows(metric).casefold() not in stored_metrics:
                    raise InputError(f"no run stores {check_metric(metric)}. Add it to `metrics`.")
            # A curve has no control, but may inherit one from the top of the file.
            if keys.control is not None and keys.control not in methods and not keys.curve:
                raise unknown_name("control", keys.control, methods)


def write_comparisons(experiment: Experiment, records: Sequence[Record]) -> list[Path]:
    """Write the tables and figures of an experiment's runs, and return the files."""
    files: list[Path] = []
    for comparison in experiment.comparisons:
        keys = _in_the_files_order(_read_keys(comparison), experiment, records)
        with _placing_errors(comparison):
            printout = make_printout([*keys.beside, *records], keys)
            if written_twice := set(files).intersection(printout.files):
                raise InputError(
                    f"it wrote {min(written_twice)} over an earlier comparison's. Give it its own "
                    "out."
                )
        tell_notes(printout.notes)
        files += printout.files
    return files


def _read_keys(comparison: ComparisonInFile) -> _Keys:
    """Join a part's keys to those at the top. Each part writes to a folder of its own name."""
    given: dict[str, Any] = {"out": comparison.mappings[0].file.path.parent / _DEFAULT_FOLDER}
    for mapping in comparison.mappings:
        given |= mapping.read(_Keys).explicit()
    for folder in given.keys() & {"out", "figures"}:
        given[folder] /= comparison.part
    return _Keys().model_copy(update=given)


def _in_the_files_order(keys: _Keys, experiment: Experiment, records: Sequence[Record]) -> _Keys:
    """List the methods and datasets as the file does, unless the keys say otherwise."""
    if keys.beside:
        return keys
    order = {"datasets": keys.datasets or tuple(dict.fromkeys(run.dataset for run in records))}
    # A lone method needs no order, and a diagram of it needs the published runs beside it.
    if len(experiment.methods) > 1 or not (keys.cd_diagram or keys.panel):
        order["methods"] = keys.methods or tuple(spec.name for spec in experiment.methods)
    return keys.model_copy(update=order)


@contextmanager
def _placing_errors(comparison: ComparisonInFile) -> Iterator[None]:
    try:
        with speaking("yaml"):
            yield
    except InputError as error:
        raise InputError(f"{comparison.mappings[-1].place}: {error}") from None
