"""What a reader should know of a table of runs."""

import re
from collections.abc import Sequence

from mlbench._utils.grouping import group_by
from mlbench.analysis.gathering.conditions import condition_notes
from mlbench.analysis.scores import cells, pooling_notes, why_incomplete
from mlbench.metrics.names import PAPER_METRICS
from mlbench.runs.records.record import EXTERNAL, Record

_NAMED_AT_MOST = 8
# As in "1 row" or "17 repeated rows". Digits in a column's name are no count.
_COUNT_AND_NOUN = re.compile(r"(?<= )\d[\d,]*(?= )|(?<= row)s\b")


def caveats(records: Sequence[Record], metrics: Sequence[str] = ()) -> list[str]:
    """Say what a reader should know of a table of these records, on these metrics or the usual."""
    by_cell = group_by(records, lambda run: (run.dataset, run.method, run.condition))
    notes = [reason for runs in by_cell.values() if (reason := why_incomplete(runs))]
    for dataset, runs in group_by(records, lambda record: record.dataset).items():
        ours = (run for run in runs if run.protocol != EXTERNAL)
        by_level = group_by(ours, lambda run: (run.method, run.condition))
        if len({frozenset(run.seed for run in each) for each in by_level.values()}) > 1:
            whose = (
                "the means" if len({level for _, level in by_level}) > 1 else "the methods' means"
            )
            notes.append(f"On {dataset}, {whose} are over different seeds.")
    kept_apart = (record for record in records if record.split_by)
    for splitting, runs in group_by(kept_apart, lambda record: record.splitting).items():
        datasets = ", ".join(sorted({run.dataset for run in runs}))
        notes.append(f"Runs on {datasets} are split {splitting}.")
    notes += safeguard_notes(records)
    notes += condition_notes(records)
    overridden = (run for run in records if len(run.overrides) > bool(run.condition))
    for variant, runs in group_by(overridden, lambda record: record.departures).items():
        datasets = ", ".join(sorted({run.dataset for run in runs}))
        notes.append(f"Runs on {datasets} depart from the protocol, with {variant}.")
    if stalled := list(cells(record for record in records if record.converged is False)):
        named = [f"{method} on {dataset}" for dataset, method in stalled[:_NAMED_AT_MOST]]
        more = f"; and {len(stalled) - len(named)} more" if len(stalled) > len(named) else ""
        notes.append(f"The solver did not converge for {'; '.join(named)}{more}.")
    if external := sorted({record.method for record in records if record.protocol == EXTERNAL}):
        notes.append(f"These were trained and tuned elsewhere: {', '.join(external)}.")
    for (dataset, method), runs in cells(records).items():
        if sampled := [run.sampling for run in runs if run.sampling]:
            notes.append(f"{method} on {dataset} used a sample: {sampled[0]}.")
    if imputed := sorted({each.dataset for each in records if each.counts.get("imputed_values")}):
        notes.append(f"On {', '.join(imputed)}, missing features were filled with training means.")
    if generated := sorted({record.dataset for record in records if record.generated}):
        notes.append(f"These datasets are generated, not real: {', '.join(generated)}.")
    return notes + pooling_notes(records, metrics or PAPER_METRICS)


def safeguard_notes(records: Sequence[Record]) -> list[str]:
    """Say what was done against leaks. What differs only in its counts is said once, by example."""
    done = dict.fromkeys((run.dataset, sentence) for run in records for sentence in run.safeguards)
    notes = []
    for alike in group_by(done, lambda each: _COUNT_AND_NOUN.sub("", each[1])).values():
        dataset, sentence = alike[0]
        others = list(dict.fromkeys(name for name, _ in alike if name != dataset))
        if others:
            counts = "" if all(each == sentence for _, each in alike) else ", with other counts,"
            more = f" and {len(others) - 5} more" if len(others) > 5 else ""
            notes.append(
                f"{dataset}: {sentence} Likewise{counts} for {', '.join(others[:5])}{more}."
            )
        else:
            notes += [f"{dataset}: {each}" for _, each in alike]
    return notes
