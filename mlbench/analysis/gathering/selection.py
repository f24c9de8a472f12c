"""Choosing the records that can fairly be compared, and saying which were left out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, option
from mlbench.data.catalogue.registry import registry
from mlbench.runs.records.current import newest_by_slot, newest_contents, oldest_first
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.training.options import spell_condition

POOLS = ("generated", "protocols", "content")


def select_comparable(
    records: Iterable[Record],
    protocol: str | None = None,
    pool: Collection[str] = (),
    along: bool = False,
) -> tuple[list[Record], list[str]]:
    """Return the current, comparable records, oldest first, and a note on each kind left out.

    `pool` lifts a separation: of `generated` from real data, of `protocols`, or of `content`.
    The levels of a condition stay apart by the methods' names, unless a curve runs `along` them.
    """
    selected = oldest_first(records)
    notes: list[str] = []
    if protocol is not None:
        if not any(record.protocol == protocol for record in selected):
            raise InputError(f"No run was made under the protocol '{protocol}'.")
        selected = _under(protocol, selected, notes)
    if "generated" not in pool and not all(record.generated for record in selected):
        selected = _keep(selected, lambda record: not record.generated, notes, _GENERATED)
    split_by = {run.dataset: run.split_by for run in selected if _was_split(run)}
    selected = _keep(
        selected,
        lambda run: not _was_split(run) or run.split_by == split_by[run.dataset],
        notes,
        _SPLITTING,
    )
    guards = {_split_of(run): leak_guards(run) for run in selected if _was_split(run)}
    selected = _keep(
        selected,
        lambda run: not _was_split(run) or leak_guards(run) == guards[_split_of(run)],
        notes,
        _LEAKING,
    )
    if "content" not in pool:
        newest = newest_contents(selected)
        selected = _keep(
            selected, lambda record: record.dataset_hash == newest[record.dataset], notes, _CONTENT
        )
    if "protocols" in pool:
        selected = named_by_protocol(selected, not along)
    elif ours := [record for record in selected if record.protocol != EXTERNAL]:
        main = _most_complete(ours, lambda record: record.protocol)
        selected = _under(main, selected, notes)
        by_dataset = group_by((run for run in ours if run.protocol == main), attrgetter("dataset"))
        usual = {
            name: _most_complete(runs, attrgetter("departures"))
            for name, runs in by_dataset.items()
        }
        selected = _keep(
            selected,
            lambda run: run.protocol == EXTERNAL or run.departures == usual[run.dataset],
            notes,
            _VARIANT,
        )
    selected = oldest_first(newest_by_slot(selected).values())
    # Predictions from elsewhere must not be averaged with our runs of the same name.
    latest = {(run.dataset, run.method): run.protocol for run in selected}
    selected = _keep(
        selected, lambda run: run.protocol == latest[run.dataset, run.method], notes, _SAME_NAME
    )
    return _without_unfinished_seeds(selected, notes), notes


def leak_guards(run: Record) -> list[str]:
    """List what a run did against leaks, if that bears on its training and test rows.

    A run that parted copies can beat any that kept them together. The fixed splits of mlbench's
    own datasets are the same for every run.
    """
    entry = registry().get(run.dataset.partition(":")[0])
    is_ours = run.generated or (entry is not None and entry.path is None)
    return [] if is_ours and run.folds is None and not run.dataset_arguments else run.safeguards


# How to name what was left out, and the sentence that reports it.
_Reason = tuple[Callable[[Record], str], str]
_GENERATED: _Reason = (
    lambda record: record.dataset,
    "on generated data ({}); {generated} includes them",
)
_CONTENT: _Reason = (
    lambda record: record.dataset,
    "on earlier content of {}; run them again, or include them with {content}",
)
_SPLITTING: _Reason = (
    lambda record: f"{record.dataset}, {record.splitting}",
    "whose splits differ from the newest run's ({}); compare them apart",
)
_LEAKING: _Reason = (
    lambda record: f"{record.method} on {record.dataset}",
    "whose safeguards against leaks differ from the newest run's ({}); run them again as it was",
)
_PROTOCOL: _Reason = (
    lambda record: record.protocol,
    "under another protocol ({}); choose with {protocol}, or include them with {protocols}",
)
_VARIANT: _Reason = (
    lambda record: (
        f"{record.method} on {record.dataset} with {record.departures or 'the defaults'}"
    ),
    "with other options than the rest of their dataset ({}); {protocols} includes them",
)
_SAME_NAME: _Reason = (
    lambda record: f"{record.method} on {record.dataset}",
    "whose name a newer run of another kind has taken ({}); {protocols} includes them",
)
_UNFINISHED: _Reason = (
    lambda record: f"{record.method} on {record.dataset}, seed {record.seed}",
    "of seeds that lack some folds ({}); run them again to include them",
)


def _was_split(run: Record) -> bool:
    return run.status == "ok" and run.protocol != EXTERNAL


def _split_of(run: Record) -> tuple[str, str, int | None]:
    return run.dataset, run.dataset_hash, run.folds


def _under(protocol: str, records: list[Record], notes: list[str]) -> list[Record]:
    """Predictions from elsewhere follow none of our protocols, so they stand beside any."""
    return _keep(records, lambda record: record.protocol in (protocol, EXTERNAL), notes, _PROTOCOL)


def _without_unfinished_seeds(records: list[Record], notes: list[str]) -> list[Record]:
    """Leave out an interrupted seed, so that it does not void the finished ones."""
    by_seed = group_by(records, attrgetter("dataset", "method", "condition", "seed"))
    finished = {key for key, runs in by_seed.items() if len(runs) >= (runs[0].folds or 1)}
    usable = {key[:3] for key in finished}

    def wanted(record: Record) -> bool:
        cell = record.dataset, record.method, record.condition
        return (*cell, record.seed) in finished or cell not in usable or record.status != "ok"

    return _keep(records, wanted, notes, _UNFINISHED)


def _keep(
    records: list[Record], wanted: Callable[[Record], bool], notes: list[str], reason: _Reason
) -> list[Record]:
    if left_out := [record for record in records if not wanted(record)]:
        describe, sentence = reason
        names = ", ".join(dict.fromkeys(map(describe, left_out)))
        pools = {pool: option("pool", pool) for pool in POOLS}
        cause = sentence.format(names, protocol=option("protocol"), **pools)
        notes.append(f"Left out {counted(len(left_out), 'run')} {cause}.")
    return [record for record in records if wanted(record)]


def _most_complete(records: list[Record], key: Callable[[Record], str]) -> str:
    """Find the group that fills the most cells of the table; of equals, the newest."""
    groups = group_by(records, key)
    return max(
        groups,
        key=lambda name: (
            len({(record.dataset, record.method) for record in groups[name]}),
            groups[name][-1].created,
        ),
    )


def named_by_protocol(records: Sequence[Record], by_condition: bool = True) -> list[Record]:
    """Tell a method's runs apart by whatever differs between the runs of their dataset."""
    several_protocols = len({record.protocol for record in records}) > 1
    several_conditions = by_condition and len({record.condition for record in records}) > 1
    varied = {
        name
        for name, runs in group_by(records, lambda record: record.dataset).items()
        if len({run.departures for run in runs}) > 1
    }

    def renamed(record: Record) -> Record:
        protocol = record.protocol if several_protocols else ""
        variant = record.departures if record.dataset in varied else ""
        condition = spell_condition(record.condition) if several_conditions else ""
        mark = " ".join(filter(None, (protocol, variant, condition)))
        return replace(record, method=f"{record.method} [{mark}]") if mark else record

    return [renamed(record) for record in records]
