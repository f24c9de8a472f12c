"""Choosing the runs that can fairly be compared, and saying which were left out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.data.catalogue.registry import registry
from mlbench.notes import scores as say
from mlbench.notes.note import Note
from mlbench.runs.records.current import newest_by_slot, newest_contents, oldest_first
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.training.options import (
    CONDITIONS,
    Condition,
    condition_of,
    read_level,
    spell_condition,
)


def select_comparable(
    records: Iterable[Record],
    protocol: str | None = None,
    pool: Collection[str] = (),
    for_curve: bool = False,
) -> tuple[list[Record], list[Note]]:
    """Return the current, comparable runs, oldest first, and a note on each kind left out.

    `pool` lifts a separation: of `generated` from real data, of `protocols`, or of `content`.
    Pooled levels of a condition stay apart by the methods' names, unless they are `for_curve`.
    """
    selection = _Selection(oldest_first(records))
    if protocol is not None:
        selection.keep_protocol(protocol)
    if "generated" not in pool:
        selection.keep_real_data()
    selection.keep_newest_splits()
    selection.keep_newest_safeguards()
    if "content" not in pool:
        selection.keep_newest_content()
    if "protocols" in pool:
        selection.runs = named_by_protocol(selection.runs, by_condition=not for_curve)
    else:
        selection.keep_usual_options()
    selection.keep_newest_runs()
    selection.keep_finished_seeds()
    return selection.runs, selection.notes


class _Selection:
    """Runs, oldest first, which each step narrows with a note on those that it leaves out."""

    def __init__(self, runs: list[Record]) -> None:
        self.runs = runs
        self.notes: list[Note] = []

    def keep_protocol(self, protocol: str) -> None:
        if not any(run.protocol == protocol for run in self.runs):
            raise InputError(f"No run was made under the protocol '{protocol}'.")
        # Predictions from elsewhere follow none of our protocols, so they stand beside any.
        self._keep(
            lambda run: run.protocol in (protocol, EXTERNAL),
            say.left_out_other_protocol,
            lambda run: run.protocol,
        )

    def keep_real_data(self) -> None:
        if not all(run.generated for run in self.runs):
            self._keep(lambda run: not run.generated, say.left_out_generated, _dataset_name)

    def keep_newest_splits(self) -> None:
        newest = {run.dataset: run.split_by for run in self.runs if _was_split(run)}
        self._keep(
            lambda run: not _was_split(run) or run.split_by == newest[run.dataset],
            say.left_out_other_splits,
            lambda run: f"{run.dataset} {run.splitting}",
        )

    def keep_newest_safeguards(self) -> None:
        newest = {split_key(run): leak_guards(run) for run in self.runs if _was_split(run)}
        self._keep(
            lambda run: not _was_split(run) or leak_guards(run) == newest[split_key(run)],
            say.left_out_other_safeguards,
            _cell_name,
        )

    def keep_newest_content(self) -> None:
        newest = newest_contents(self.runs)
        self._keep(
            lambda run: run.dataset_hash == newest[run.dataset],
            say.left_out_earlier_content,
            _dataset_name,
        )

    def keep_usual_options(self) -> None:
        """Keep the protocol that fills the most cells, and on each dataset such options."""
        ours = [run for run in self.runs if run.protocol != EXTERNAL]
        if not ours:
            return
        protocol = _most_complete(ours, lambda run: run.protocol)
        self.keep_protocol(protocol)
        ours = [run for run in ours if run.protocol == protocol]
        usual = {}
        for dataset, runs in group_by(ours, _dataset_name).items():
            usual[dataset] = _most_complete(runs, lambda run: run.departures)
        self._keep(
            lambda run: run.protocol == EXTERNAL or run.departures == usual[run.dataset],
            say.left_out_other_options,
            lambda run: f"{_cell_name(run)} with {run.departures or 'the defaults'}",
        )

    def keep_newest_runs(self) -> None:
        self.runs = oldest_first(newest_by_slot(self.runs).values())
        # Predictions from elsewhere must not be averaged with our runs of the same name.
        newest = {(run.dataset, run.method): run.protocol for run in self.runs}
        self._keep(
            lambda run: run.protocol == newest[run.dataset, run.method],
            say.left_out_name_taken,
            _cell_name,
        )

    def keep_finished_seeds(self) -> None:
        """Leave out an interrupted seed, so that it does not void the finished ones."""
        by_seed = group_by(self.runs, lambda run: (_cell_and_level(run), run.seed))
        finished = {key for key, runs in by_seed.items() if len(runs) >= (runs[0].folds or 1)}
        with_a_finished_seed = {cell for cell, _ in finished}

        def is_wanted(run: Record) -> bool:
            cell = _cell_and_level(run)
            if run.status != "ok" or cell not in with_a_finished_seed:
                return True
            return (cell, run.seed) in finished

        self._keep(
            is_wanted,
            say.left_out_unfinished_seeds,
            lambda run: f"seed {run.seed} of {_cell_name(run)}",
        )

    def _keep(
        self,
        is_wanted: Callable[[Record], bool],
        left_out: Callable[[int, list[str]], Note],
        name_of: Callable[[Record], str],
    ) -> None:
        by_fate = group_by(self.runs, is_wanted)
        self.runs = by_fate.get(True, [])
        if unwanted := by_fate.get(False):
            names = dict.fromkeys(map(name_of, unwanted))
            self.notes.append(left_out(len(unwanted), list(names)))


def _dataset_name(run: Record) -> str:
    return run.dataset


def _cell_name(run: Record) -> str:
    return f"{run.method} on {run.dataset}"


def _cell_and_level(run: Record) -> tuple[str, str, Condition | None]:
    return run.dataset, run.method, run.condition


def _was_split(run: Record) -> bool:
    return run.status == "ok" and run.protocol != EXTERNAL


def split_key(run: Record) -> tuple[str, str, int | None]:
    """Return what runs must share for their safeguards against leaks to be comparable."""
    return run.dataset, run.dataset_hash, run.folds


def leak_guards(run: Record) -> list[Note]:
    """List what a run did against leaks, if that bears on its training and test rows.

    A run that parted copies can beat any that kept them together. The fixed splits of mlbench's
    own datasets are the same for every run.
    """
    if run.folds is not None or run.dataset_arguments:
        return run.safeguards
    entry = registry().get(run.dataset.partition(":")[0])
    is_ours = run.generated or (entry is not None and entry.path is None)
    return [] if is_ours else run.safeguards


def _most_complete(records: list[Record], key: Callable[[Record], str]) -> str:
    """Find the group that fills the most cells of the table; of equals, the newest."""
    merits = {}
    for name, runs in group_by(records, key).items():
        n_cells = len({(run.dataset, run.method) for run in runs})
        merits[name] = n_cells, runs[-1].created
    return max(merits, key=lambda name: merits[name])


def named_by_protocol(records: Sequence[Record], by_condition: bool = True) -> list[Record]:
    """Add to each method's name whatever differs between the runs, as in `lrml [paper]`."""
    has_several_protocols = len({run.protocol for run in records}) > 1
    has_several_levels = by_condition and len({run.condition for run in records}) > 1
    with_several_options = set()
    for dataset, runs in group_by(records, _dataset_name).items():
        if len({run.departures for run in runs}) > 1:
            with_several_options.add(dataset)

    renamed = []
    for run in records:
        marks = [
            run.protocol if has_several_protocols else "",
            run.departures if run.dataset in with_several_options else "",
            spell_condition(run.condition) if has_several_levels else "",
        ]
        mark = " ".join(filter(None, marks))
        renamed.append(replace(run, method=f"{run.method} [{mark}]") if mark else run)
    return renamed


def condition_named(text: str) -> str | None:
    """Return the key in CONDITIONS that the text spells, if it spells one."""
    key = text.strip().removeprefix("--").replace("-", "_")
    return key if key in CONDITIONS else None


def under_one_condition(
    records: Sequence[Record], asked: str | None, notes: list[Note]
) -> list[Record]:
    """Keep the level that is asked for, or else the unaltered runs, or else the fullest level.

    The levels of a dataset share its rows, so a test must see only one of them.
    """
    by_level = group_by(records, lambda run: run.condition)
    levels = [spell_condition(level) for level in sorted(filter(None, by_level))]
    if asked is not None:
        chosen = _read_condition(asked)
        if chosen not in by_level:
            others = f"There is {', '.join(levels)}" if levels else "Their rows were not altered"
            raise InputError(f"No run has the condition {asked}. {others}.")
        return by_level[chosen]

    chosen = max(
        by_level, key=lambda level: (level is None, len(by_level[level]), spell_condition(level))
    )
    other_levels = [level for level in levels if level != spell_condition(chosen)]
    if other_levels:
        n_left_out = len(records) - len(by_level[chosen])
        notes.append(say.left_out_other_conditions(n_left_out, other_levels))
    return by_level[chosen]


def at_every_level(records: Sequence[Record], names: Collection[str]) -> list[Record]:
    """Keep the runs under these conditions, and the unaltered ones, where their curves start."""
    kept = [run for run in records if run.condition is None or run.condition[0] in names]
    if not kept:
        raise InputError(f"No run was made with {option(min(names).replace('_', '-'))}.")
    return kept


def _read_condition(text: str) -> Condition | None:
    written, _, level = text.partition("=")
    name = condition_named(written)
    if name is None:
        raise unknown_name("condition", written, [key.replace("_", "-") for key in CONDITIONS])
    try:
        return condition_of(name, read_level(name, level))
    except InputError as error:
        raise InputError(f"{option('condition', text)}: after an equals sign, {error}") from None
