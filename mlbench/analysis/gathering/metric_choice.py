"""Choosing the metrics to compare on, among those that the runs and the tables have."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.analysis.imported.headings import is_time
from mlbench.analysis.imported.roles import role_option
from mlbench.analysis.imported.tidy import UNNAMED
from mlbench.analysis.rules import default_metrics
from mlbench.analysis.scores import TIMES, Score
from mlbench.analysis.unrepeated import UNREPEATED, on_all_rows
from mlbench.metrics.names import is_known
from mlbench.runs.records.record import Record


def chosen_metrics(
    asked: Sequence[str], records: Sequence[Record], imported: Sequence[Score], for_programs: bool
) -> list[str]:
    """Return the metrics that are asked for, as the scores spell them, or else the default ones."""
    stored = {name for record in records for name in record.metrics}
    tabled = {score.metric: score for score in imported}
    if UNNAMED in tabled and UNNAMED not in asked and (records or len(tabled) > 1):
        raise InputError(
            f"{tabled[UNNAMED].source}: it does not say which metric it holds. Give one "
            f"{option('metric')}, or say it with "
            f"{role_option(f'{Path(tabled[UNNAMED].source).name}:metric=NAME')}."
        )
    if not asked:
        if not tabled:
            usual = default_metrics(records, for_programs=for_programs)
            return [name for name in usual if name in stored or not stored] or sorted(stored)
        shared = [name for name in tabled if name in stored or not records]
        if not shared:
            raise InputError(
                f"The runs have none of the tables' metrics ({', '.join(tabled)}). Give the "
                "tables' columns our names, such as micro-f1."
            )
        return [name for name in shared if not is_time(name)] or shared
    by_case = {name.casefold(): name for name in (*stored, *tabled)}
    for name in asked:
        if name.casefold() in by_case or (is_known(name) and not by_case):
            continue
        if name.endswith(UNREPEATED) and on_all_rows(name) in stored:
            raise InputError(
                f"No run has {name}: they did not look for repeated rows. Make new runs of the "
                "methods, which will."
            )
        if name in TIMES and not tabled:
            raise InputError(f"No run has {name}. Run them again with {option('force', True)}.")
        if is_known(name) and not tabled:
            asking = option("metric", name, keyword="metrics")
            raise InputError(f"No run has {name}. Run the methods with {asking}.")
        nearest = get_close_matches(name, sorted(by_case.values()), n=1, cutoff=0.5)
        hint = (
            f"Did you mean '{nearest[0]}'?"
            if nearest
            else f"They have {', '.join(sorted(by_case))}."
        )
        raise InputError(f"No run or table has the metric '{name}'. {hint}")
    return [by_case.get(name.casefold(), name) for name in asked]
