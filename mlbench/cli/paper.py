"""The `compare` of an experiment file: `mlbench compare`'s flags, given as keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import speaking
from mlbench.analysis.gathering.naming import split_list
from mlbench.analysis.scores import TIMES
from mlbench.analysis.unrepeated import on_all_rows
from mlbench.cli.compare import WRITTEN, compare
from mlbench.metrics.names import check_metric, our_spelling
from mlbench.metrics.registry import ALIASES, ALL_METRICS
from mlbench.runs.options.experiment import Comparing, Experiment
from mlbench.runs.records.record import Record
from mlbench.runs.records.reference import REFERENCE

_DEFAULT_FOLDER = "paper"
_OPTIONS = {
    option.opts[0].removeprefix("--").replace("-", "_"): option
    for option in compare.params
    if isinstance(option, click.Option)
}
_PLURALS = {"metrics": "metric", "methods": "method", "datasets": "dataset", "tables": "table"}


def check_paper(part: Experiment) -> None:
    """Refuse, before anything runs, the mistakes that would stop a comparison at the end."""
    for comparing in part.comparings:
        given = _parsed(comparing).params
        if given["paths"] or given["renames"] or given["pool"]:
            continue  # they bring other names
        with _placing_errors(comparing):
            stored = {*TIMES, *ALL_METRICS, *ALIASES, *part.outputs.metrics}
            for metric in map(our_spelling, split_list(given["metrics"])):
                if on_all_rows(metric).casefold() not in stored:
                    raise InputError(f"no run stores {check_metric(metric)}. Add it to `metrics`.")
            names = [spec.name for spec in part.methods]
            # A curve has no control, but may inherit one from the top of the file.
            if given["control"] not in (None, *names) and not given["curves"]:
                raise unknown_name("control", given["control"], names)


def _parsed(comparing: Comparing) -> click.Context:
    """Check the keys as the command checks its flags."""
    with _placing_errors(comparing):
        keys = {"out": [_DEFAULT_FOLDER], **comparing.keys}
        words = [word for key in keys for word in _flags(key, keys[key], comparing)]
        return compare.make_context("compare", words)


def write_paper(part: Experiment, records: Sequence[Record]) -> None:
    """Write the tables and figures of these runs, with the methods in the file's order."""
    written: set[Path] = set()
    for comparing in part.comparings:
        context = _parsed(comparing)
        given = context.params
        if not given["paths"]:
            # A lone method needs no order, and a diagram of it needs the published runs beside it.
            if len(part.methods) > 1 or not (given["cd_diagram"] or given["panel"]):
                given["methods"] = given["methods"] or tuple(spec.name for spec in part.methods)
            given["datasets"] = given["datasets"] or tuple({run.dataset: 0 for run in records})
        given["paths"] = (*given["paths"], *records)
        with _placing_errors(comparing), speaking("yaml"), context:
            compare.invoke(context)
            if twice := written.intersection(context.meta[WRITTEN]):
                raise InputError(
                    f"it wrote {min(twice)} over an earlier comparison's. Give it its own out."
                )
        written.update(context.meta[WRITTEN])


def _flags(key: str, values: Sequence[str], comparing: Comparing) -> list[str]:
    folder = comparing.folder
    if key == "beside":
        return [v if v == REFERENCE else str((folder / expand_home(v)).absolute()) for v in values]
    if (option := _OPTIONS.get(_PLURALS.get(key, key))) is None:
        raise unknown_name("key of compare", key, [*_OPTIONS, "beside"])
    if len(values) > 1 and not option.multiple:
        raise InputError(f"{key} takes one value.")
    if option.is_flag:
        if values[0] not in ("true", "false"):
            raise InputError(f"{key} is true or false, not '{values[0]}'.")
        return option.opts[:1] if values[0] == "true" else option.secondary_opts
    if isinstance(option.type, click.Path):
        inner = comparing.part if key in ("out", "figures") else ""
        values = [str(folder / expand_home(value) / inner) for value in values]
    return [f"{option.opts[0]}={value}" for value in values]


@contextmanager
def _placing_errors(comparing: Comparing) -> Iterator[None]:
    try:
        yield
    except (InputError, click.UsageError) as error:
        cause = error.format_message() if isinstance(error, click.UsageError) else error
        raise InputError(f"{comparing.place}: {cause}") from None
