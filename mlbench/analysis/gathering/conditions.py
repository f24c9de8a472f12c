"""Choosing among runs whose training rows were altered, and saying what was done to them."""

from collections.abc import Collection, Sequence

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, dialect, listed, option
from mlbench.runs.options.schema import FIELDS
from mlbench.runs.records.record import Record
from mlbench.training.options import CONDITIONS, Condition, condition_of, spell_condition


def condition_named(text: str) -> str | None:
    """Return the key in CONDITIONS that the text spells, if it spells one."""
    key = text.strip().removeprefix("--").replace("-", "_")
    return key if key in CONDITIONS else None


def under_one_condition(
    records: Sequence[Record], asked: str | None, notes: list[str]
) -> list[Record]:
    """Keep the level that is asked for, or else the unaltered runs, or else the fullest level.

    The levels of a dataset share its rows, so a test must see only one of them.
    """
    groups = group_by(records, lambda run: run.condition)
    levels = [spell_condition(each) for each in sorted(filter(None, groups))]
    if asked is not None:
        if (chosen := _parse(asked)) not in groups:
            others = f"There is {', '.join(levels)}" if levels else "Their rows were not altered"
            raise InputError(f"No run has the condition {asked}. {others}.")
        return groups[chosen]
    chosen = max(groups, key=lambda each: (each is None, len(groups[each]), spell_condition(each)))
    if others_levels := [level for level in levels if level != spell_condition(chosen)]:
        curve = others_levels[0].partition("=")[0]
        drawing = "mlbench.curve" if dialect() == "python" else option("curve", curve)
        notes.append(
            f"Left out {counted(len(records) - len(groups[chosen]), 'run')} with "
            f"{', '.join(others_levels)}, since a dataset counts once. "
            f"{option('condition', others_levels[0])} chooses one, and {drawing} draws them."
        )
    return groups[chosen]


def at_every_level(records: Sequence[Record], names: Collection[str]) -> list[Record]:
    """Keep the runs under these conditions, and the unaltered ones, where their curves start."""
    return [run for run in records if run.condition is None or run.condition[0] in names]


def condition_notes(records: Sequence[Record]) -> list[str]:
    """Say how the training rows were altered, and which methods were told what is unknown."""
    notes = []
    if levels := sorted({run.condition for run in records if run.condition}):
        spelt = listed(list(map(spell_condition, levels)))
        notes.append(f"The training rows alone were altered, with {spelt}.")
    if any(name == "hide_positives" for name, _ in levels):
        notes.append("Every method saw zeros for the hidden positives, which a mask would reveal.")
    with_unknown = (run for run in records if run.counts.get("unknown_training_labels"))
    clauses = [
        f"{listed(list(dict.fromkeys(run.method.partition(' [')[0] for run in runs)))} "
        + ("had a mask" if masked else "saw zeros")
        for masked, runs in group_by(with_unknown, lambda run: bool(run.masked)).items()
    ]
    if clauses:
        notes.append(f"Where training labels were unknown, {'; '.join(clauses)}.")
    if partial := sorted({r.dataset for r in records if r.counts.get("unknown_test_labels")}):
        notes.append(f"On {', '.join(partial)}, every metric leaves out the unknown labels.")
    if blank := sorted({r.dataset for r in records if not any((r.labels or {}).get("known", [1]))}):
        notes.append(
            f"On {', '.join(blank)}, a fold whose test labels are all unknown has no score."
        )
    return notes


def _parse(text: str) -> Condition | None:
    written, _, level = text.partition("=")
    if (name := condition_named(written)) is None:
        raise unknown_name("condition", written, [key.replace("_", "-") for key in CONDITIONS])
    try:
        return condition_of(name, FIELDS[name].rule(level))
    except InputError as error:
        raise InputError(f"{option('condition', text)}: after an equals sign, {error}") from None
