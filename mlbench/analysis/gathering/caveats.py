"""What a reader should know of a table of runs."""

from collections.abc import Iterable, Sequence
from itertools import product

from mlbench._utils.grouping import group_by
from mlbench.analysis.scores import cell_name, pooling_notes, why_incomplete, why_runs_lack
from mlbench.methods.registry import METHODS
from mlbench.metrics.names import PAPER_METRICS
from mlbench.notes import scores as say
from mlbench.notes.note import Note
from mlbench.notes.reports import metric_absent
from mlbench.runs.records.current import installed_revisions
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.runs.records.store import is_published
from mlbench.training.options import CONDITIONS, spell_condition


def published_and_given(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Split the runs into those that mlbench publishes, and the user's."""
    by_origin = group_by(records, is_published)
    return by_origin.get(True, []), by_origin.get(False, [])


def caveats(records: Sequence[Record], metrics: Sequence[str] = ()) -> list[Note]:
    """Say what a reader should know of a table of these runs, on these metrics or the usual."""
    return [
        *_fit_notes(records),
        *_seed_notes(records),
        *_protocol_notes(records),
        *condition_notes(records),
        *_data_notes(records),
        *pooling_notes(records, metrics or PAPER_METRICS),
        *_absence_notes(records, metrics),
    ]


def _absence_notes(records: Sequence[Record], metrics: Sequence[str]) -> list[Note]:
    """Say why some datasets cannot have one of these metrics."""
    runs_by_cause: dict[str, list[Record]] = {}
    for metric, run in product(metrics, records):
        if cause := why_runs_lack([run], metric):
            runs_by_cause.setdefault(cause, []).append(run)
    return [metric_absent(_datasets(runs), cause) for cause, runs in runs_by_cause.items()]


def _fit_notes(records: Sequence[Record]) -> list[Note]:
    """Say which cells lack a run, learnt from a sample, or did not converge."""
    published, given = [], []
    for runs in group_by(records, lambda run: (run.dataset, run.method, run.condition)).values():
        if all(map(is_published, runs)):
            published.append(runs)
        else:
            given.append(runs)
    of_published = [say.reference_caveat(note.to_json()) for note in _shortfalls(published)]
    return _shortfalls(given) + of_published


def _shortfalls(runs_by_cell: Iterable[Sequence[Record]]) -> list[Note]:
    notes = []
    samples: dict[str, str] = {}
    unconverged: dict[str, None] = {}
    for runs in runs_by_cell:
        if reason := why_incomplete(runs):
            notes.append(reason)
        for run in runs:
            name = cell_name((run.dataset, run.method))
            if run.sampling:
                samples.setdefault(name, run.sampling)
            if run.converged is False:
                unconverged[name] = None
    if samples:
        notes.append(say.runs_used_a_sample(samples))
    if unconverged:
        notes.append(say.runs_not_converged(list(unconverged)))
    return notes


def _seed_notes(records: Sequence[Record]) -> list[Note]:
    uneven = []
    ours = [run for run in records if run.protocol != EXTERNAL]
    for dataset, on_dataset in group_by(ours, lambda run: run.dataset).items():
        averaged = group_by(on_dataset, lambda run: (run.method, run.condition)).values()
        seed_sets = {frozenset(run.seed for run in runs) for runs in averaged}
        if len(seed_sets) > 1:
            uneven.append(dataset)
    return [say.seeds_differ(uneven)] if uneven else []


def _protocol_notes(records: Sequence[Record]) -> list[Note]:
    """Say how the runs were split and guarded against leaks, and which options they were given."""
    notes = []
    for split_by, runs in group_by(records, lambda run: tuple(run.split_by)).items():
        if split_by:
            notes.append(say.runs_split_by(_datasets(runs), list(split_by)))

    safeguards = {}
    for dataset, runs in group_by(records, lambda run: run.dataset).items():
        sentences = dict.fromkeys(str(sentence) for run in runs for sentence in run.safeguards)
        if sentences:
            safeguards[dataset] = list(sentences)
    if safeguards:
        notes.append(say.runs_safeguarded(safeguards))

    for options, runs in group_by(records, _given_options).items():
        if options:
            notes.append(say.runs_with_options(_datasets(runs), list(options)))
    external = sorted({run.method for run in records if run.protocol == EXTERNAL})
    if external:
        notes.append(say.runs_from_elsewhere(external))
    return notes


def _given_options(run: Record) -> tuple[str, ...]:
    overrides = sorted(run.overrides.items())
    return tuple(f"{name}={value}" for name, value in overrides if name not in CONDITIONS)


def condition_notes(records: Sequence[Record]) -> list[Note]:
    """Say how the training rows were altered, and what became of unknown labels."""
    notes = []
    levels = sorted({run.condition for run in records if run.condition})
    if levels:
        notes.append(say.training_rows_altered([spell_condition(level) for level in levels]))
    if any(name == "hide_positives" for name, _ in levels):
        notes.append(say.hidden_positives_unmasked())

    partly_known = [run for run in records if run.counts.get("unknown_training_labels")]
    if partly_known:
        masked = _plain_methods(run for run in partly_known if run.masked)
        unmasked = _plain_methods(run for run in partly_known if not run.masked)
        notes.append(say.unknown_training_labels(masked, unmasked))
    if datasets := _datasets(run for run in records if run.counts.get("unknown_test_labels")):
        notes.append(say.unknown_test_labels(datasets))
    if datasets := _datasets(run for run in records if not any(run.labels.get("known", [True]))):
        notes.append(say.fold_all_unknown(datasets))
    return notes


def _data_notes(records: Sequence[Record]) -> list[Note]:
    notes = []
    if imputed := _datasets(run for run in records if run.counts.get("imputed_values")):
        notes.append(say.features_imputed(imputed))
    if generated := _datasets(run for run in records if run.generated):
        notes.append(say.datasets_generated(generated))
    return notes


def _datasets(runs: Iterable[Record]) -> list[str]:
    return sorted({run.dataset for run in runs})


def _plain_methods(runs: Iterable[Record]) -> list[str]:
    """List the methods without the marks, such as ` [paper]`, that tell their variants apart."""
    return list(dict.fromkeys(run.method.partition(" [")[0] for run in runs))


def revision_notes(runs: Sequence[Record]) -> list[Note]:
    """Say which revisions differ among the runs, or from the installed ones."""
    installed = installed_revisions()
    differing = {}
    for name, seen in _revisions_seen(runs).items():
        if len(seen) > 1 or seen[0] != installed.get(name, seen[0]):
            differing[name] = seen
    if not differing:
        return []
    now = {name: installed[name] for name in differing if name in installed}
    return [say.revisions_differ(differing, now)]


def published_revision_notes(runs: Sequence[Record]) -> list[Note]:
    """Say if the published runs among these are of earlier revisions than the installed ones."""
    installed = installed_revisions()
    published, _ = published_and_given(runs)
    earlier = {}
    for name, seen in _revisions_seen(published).items():
        if seen[0] < installed.get(name, 0):
            earlier[name] = [seen[0], installed[name]]
    return [say.reference_earlier_revision(earlier)] if earlier else []


def _revisions_seen(runs: Sequence[Record]) -> dict[str, list[int]]:
    """List the runs' revisions of the protocol, of the scaling and of each method."""
    seen: dict[str, set[int]] = {}
    rescaled = {(run.dataset, run.variant) for run in runs if "scaling" in run.revisions}
    for run in runs:
        revisions = run.revisions
        if not revisions and run.protocol != EXTERNAL:
            # Release 0.1.0 stored no revisions, and all were 1. Only a later run on the same data
            # can tell that the scaling's revision bears on it.
            revisions = {"protocol": 1}
            method = run.specification.partition(":")[0]
            if method in METHODS:
                revisions[method] = 1
            if (run.dataset, run.variant) in rescaled:
                revisions["scaling"] = 1
        for name, revision in revisions.items():
            seen.setdefault(name, set()).add(revision)
    return {name: sorted(numbers) for name, numbers in seen.items()}
