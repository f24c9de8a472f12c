"""The metrics of a comparison: which are shown, their names, conventions and directions."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import listed, option
from mlbench.analysis.imported.headings import is_time, known_direction
from mlbench.analysis.imported.roles import role_option
from mlbench.analysis.scores import (
    KINDS_OF_TIME,
    OWN_RULE,
    TIMES,
    UNNAMED,
    UNREPEATED,
    Score,
    cells,
    has_hierarchy,
    has_score,
    have_many_labels,
    on_all_rows,
    summarise,
    why_runs_lack,
)
from mlbench.metrics.conventions import TOOLS
from mlbench.metrics.names import (
    PAPER_METRICS,
    higher_is_better,
    is_fraction,
    is_known,
    our_spelling,
    title_of,
)
from mlbench.metrics.registry import CONVENTIONS, MODEL, PRIMARY_METRIC, rule_of, under_models_rule
from mlbench.notes.note import Note
from mlbench.notes.scores import conventions_differ, table_convention_assumed
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model
from mlbench.training.model_format import model_path
from mlbench.training.options import PURPOSES

# A smaller gap hardly shows in the three decimals that papers print.
_NOTICEABLE_GAP = 0.002

# With many labels, users look at a row's best few.
MANY_LABEL_METRICS = ("top-1", "top-3", "top-5", "ndcg-5", "recall-5", "psp-5", "micro-f1")
# There, these are near 0 for any method.
_UNINFORMATIVE = ("hamming-loss", "subset-accuracy")
_HIERARCHICAL_F1 = "hierarchical-f1"
# The area under the pooled precision-recall curve, by which papers on hierarchies compare methods.
POOLED_AREA = "micro-average-precision"

_IS_HIGHER = {"higher": True, "lower": False}


def default_metrics(
    records: Sequence[Record], models_are_saved: bool = False, for_programs: bool = False
) -> list[str]:
    """Choose the metrics to show of some runs, if none is asked for.

    Whoever works on one dataset, asks for a rule or saves a model is choosing a tagger, and gets
    what the model delivers. `for_programs` adds the plain names, by which programs find columns.
    """
    is_about_a_model = (
        models_are_saved
        or len({run.dataset for run in records}) == 1
        or any(run.overrides.keys() & {*PURPOSES, "threshold"} for run in records)
        or any(run.path and is_model(model_path(run.path)) for run in records)
    )
    # Release 0.1.0 did not store the model's scores.
    scored = [run for run in records if PRIMARY_METRIC in run.metrics]
    are_stored = all(under_models_rule(PRIMARY_METRIC) in run.metrics for run in scored)
    usual = _usual_metrics(records)
    if not (is_about_a_model and scored and are_stored):
        return usual
    names = [under_models_rule(name) for name in usual]
    return list(dict.fromkeys([*names, *usual])) if for_programs else names


def _usual_metrics(records: Sequence[Record]) -> list[str]:
    """Choose the metrics that suit the data. Those of many labels suit any beside it too."""
    has_many_labels = have_many_labels(records)
    names = list(MANY_LABEL_METRICS if has_many_labels else PAPER_METRICS)
    finished = [run for run in records if run.status == "ok"]
    if not all(any(map(has_hierarchy, runs)) for runs in _by_dataset(finished)):
        return names
    if finished and not has_many_labels:
        names.append(POOLED_AREA)
    if any(map(_hierarchical_f1_differs, finished)):
        names.append(_HIERARCHICAL_F1)
    return names


def tells_little(metric: str, run: Record) -> bool:
    """Tell whether a run has too many labels for this metric, and its rule does not serve it."""
    name = metric.partition(":")[0]
    return bool(run.top_k) and name in _UNINFORMATIVE and name != run.overrides.get("rule_for")


def _hierarchical_f1_differs(run: Record) -> bool:
    """Tell whether it adds to micro-F1, which it equals if every tag comes with its ancestors."""
    if not (has_score(run, _HIERARCHICAL_F1) and has_score(run, PRIMARY_METRIC)):
        return False
    return not math.isclose(run.metrics[_HIERARCHICAL_F1], run.metrics[PRIMARY_METRIC])


def _by_dataset(records: Sequence[Record]) -> Iterable[list[Record]]:
    return group_by(records, lambda run: run.dataset).values()


def chosen_metrics(
    asked: Sequence[str], records: Sequence[Record], imported: Sequence[Score], for_programs: bool
) -> list[str]:
    """Return the metrics that are asked for, as the scores spell them, or else the default ones."""
    stored = {name for run in records for name in run.metrics}
    tabled = {score.metric: score.source for score in imported}
    if UNNAMED in tabled and UNNAMED not in asked and (records or len(tabled) > 1):
        source = tabled[UNNAMED]
        raise InputError(
            f"{source}: it does not say which metric it holds. Give one {option('metric')}, or say "
            f"it with {role_option(f'{Path(source).name}:metric=NAME')}."
        )
    if asked:
        return [_find_metric(name, records, stored, tabled) for name in asked]
    if not tabled:
        usual = default_metrics(records, for_programs=for_programs)
        return [name for name in usual if name in stored or not stored] or sorted(stored)
    shared = [name for name in tabled if name in stored or not records]
    if not shared:
        raise InputError(
            f"The runs have none of the tables' metrics ({', '.join(tabled)}). Give the tables' "
            "columns our names, such as micro-f1."
        )
    return [name for name in shared if not is_time(name)] or shared


def _find_metric(
    name: str, records: Sequence[Record], stored: Collection[str], tabled: Collection[str]
) -> str:
    """Find a metric among the runs' and the tables', in any case, or say why it is not there."""
    by_case = {present.casefold(): present for present in (*stored, *tabled)}
    if name.casefold() in by_case:
        return by_case[name.casefold()]
    if is_known(name) and not by_case:
        return name  # every run failed, which the table will show
    if cause := why_runs_lack(records, name):
        raise InputError(cause)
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
        f"Did you mean '{nearest[0]}'?" if nearest else f"They have {', '.join(sorted(by_case))}."
    )
    raise InputError(f"No run or table has the metric '{name}'. {hint}")


def heading_of(metric: str, records: Sequence[Record]) -> str:
    """Name a metric as tables do, which say if it has a decision rule of its own."""
    if metric in TIMES:
        return metric + _kind_of_time(metric, records)
    return metric + (OWN_RULE if _has_own_rule(on_all_rows(metric), records) else "")


def _kind_of_time(metric: str, records: Sequence[Record]) -> str:
    """Say what a time measures, unless it comes only from tables, which may mean anything."""
    return KINDS_OF_TIME[metric] if records else ""


def _has_own_rule(metric: str, records: Sequence[Record]) -> bool:
    """Tell whether some run judged this metric by another decision rule than its model's."""
    rule = rule_of(metric)
    if rule is None or rule == MODEL:
        return False
    for run in records:
        if rule not in run.thresholds:
            continue
        models_rule = run.thresholds.get(MODEL, run.thresholds.get(PRIMARY_METRIC))
        own_score = run.metrics.get(rule)
        models_score = run.metrics.get(under_models_rule(rule), own_score)
        if run.thresholds[rule] != models_rule or own_score != models_score:
            return True
    return False


def default_title(metric: str, records: Sequence[Record]) -> str:
    """Name a metric as figures and a journal's tables do."""
    if metric in TIMES:
        name = metric.replace("-", " ").capitalize().replace("Cpu", "CPU")
        return name + _kind_of_time(metric, records)
    rows = " on unrepeated rows" if metric.endswith(UNREPEATED) else ""
    rule = OWN_RULE if _has_own_rule(on_all_rows(metric), records) else ""
    return title_of(on_all_rows(metric)) + rows + rule


def read_titles(texts: Iterable[str], metrics: Sequence[str]) -> dict[str, str]:
    """Read each `METRIC=TITLE`."""
    titles = {}
    for text in texts:
        name, _, title = text.partition("=")
        if not title.strip():
            raise InputError(f"{option('metric-title')} takes METRIC=TITLE, but got '{name}'.")
        metric = our_spelling(name)
        if not (metric in metrics or is_known(metric) or metric in TIMES):
            raise unknown_name("metric", name, metrics)
        titles[metric] = title.strip()
    return titles


def under_asked_conventions(
    scores: Sequence[Score], asked: Collection[str], notes: list[Note]
) -> list[Score]:
    """Take a table's `example-f1` for `example-f1:mulan`, if only that is asked for."""
    tabled = dict.fromkeys(score.metric for score in scores)
    renamed = {}
    for metric in tabled:
        variants = [f"{metric}:{tool}" for tool in TOOLS if f"{metric}:{tool}" in asked]
        if metric not in asked and len(variants) == 1 and variants[0] not in tabled:
            renamed[metric] = variants[0]
            notes.append(table_convention_assumed(metric, variants[0]))
    return [
        replace(score, metric=renamed[score.metric]) if score.metric in renamed else score
        for score in scores
    ]


def convention_notes(metric: str, records: Sequence[Record], tabled: Sequence[Score]) -> list[Note]:
    """Warn where a table's scores stand beside runs that another tool would score otherwise."""
    datasets = {score.dataset for score in tabled if score.metric == metric}
    rivals = [run for run in records if run.dataset in datasets]
    variants = {tool: f"{metric}:{tool}" for tool in TOOLS if f"{metric}:{tool}" in CONVENTIONS}

    affected: dict[str, None] = {}
    conventions: dict[str, None] = {}
    widest_gap, example = _NOTICEABLE_GAP, ""
    for (dataset, method), runs in cells(rivals).items():
        ours, _ = summarise(runs, metric)
        for tool, variant in variants.items():
            theirs, _ = summarise(runs, variant)
            gap = abs(theirs - ours) / (1 if is_fraction(metric) else max(ours, 1))
            if gap >= _NOTICEABLE_GAP or (math.isnan(gap) and _may_differ(runs[0], variant)):
                affected[dataset] = conventions[variant] = None
            if gap >= widest_gap:
                widest_gap = gap
                example = f"{method} has {ours:.3f} on {dataset}, but {theirs:.3f} in {TOOLS[tool]}"
    if not affected:
        return []
    are_stored = all(
        conventions.keys() <= run.metrics.keys() for run in rivals if run.status == "ok"
    )
    return [conventions_differ(metric, list(affected), list(conventions), example, are_stored)]


def _may_differ(run: Record, variant: str) -> bool:
    """Tell from its counts whether a convention matters to a run that has no score by it."""
    if variant.startswith("macro-"):
        return bool(run.counts.get("labels_never_true"))
    if variant.startswith(("micro-", "log-loss")):
        return run.status == "ok" and variant.endswith(":meka")
    return bool(run.counts.get("rows_without_labels"))


# Whether higher or lower is better. That is known or stated, and never guessed.


def directions(
    metrics: Sequence[str],
    from_sources: Mapping[str, bool],
    better: Iterable[str],
    other_metrics: Collection[str] = (),
) -> dict[str, bool]:
    """Tell for each metric whether higher is better, or ask.

    `from_sources` has what the tables and runs say. Each text of `better` is `higher` or `lower`,
    for every unknown metric; or `METRIC=higher` or `METRIC=lower`, for one of `metrics` or of the
    tables' `other_metrics`.
    """
    by_name, for_the_rest = _read_better(better, [*metrics, *other_metrics])
    stated = {**from_sources, **by_name}
    found, unknown = {}, []
    for name in metrics:
        is_higher = stated.get(name, known_direction(name))
        if is_higher is None:
            unknown.append(name)
            is_higher = for_the_rest
        found[name] = bool(is_higher)
    if unknown and for_the_rest is None:
        raise InputError(_ask_for_direction(unknown))
    if for_the_rest is not None and for_the_rest not in found.values():
        asked, actual = ("higher", "Lower") if for_the_rest else ("lower", "Higher")
        raise InputError(
            f"{actual} is better for {', '.join(metrics)}. {option('better', asked)} is for "
            "metrics that mlbench does not know."
        )
    return found


def directions_of_runs(metrics: Sequence[str]) -> dict[str, bool]:
    """Give the directions of those metrics that only runs have: times, and unrepeated rows."""
    found = {}
    for name in metrics:
        if name in TIMES:
            found[name] = False
        elif name.endswith(UNREPEATED):
            found[name] = higher_is_better(on_all_rows(name))
    return found


def _read_better(
    texts: Iterable[str], metrics: Collection[str]
) -> tuple[dict[str, bool], bool | None]:
    """Return the directions that are given by name, and any that is given for all the rest."""
    by_case = {name.casefold(): name for name in metrics}
    by_name, for_the_rest = {}, set()
    for text in texts:
        written, equals, word = text.rpartition("=")
        if word not in _IS_HIGHER or (equals and not written):
            raise InputError(
                f"{option('better')} takes higher, lower, METRIC=higher or METRIC=lower, but got "
                f"'{text}'."
            )
        if not written:
            for_the_rest.add(_IS_HIGHER[word])
            continue
        name = by_case.get(our_spelling(written).casefold())
        if name is None:
            raise unknown_name("metric", written, metrics)
        if is_known(name) and _IS_HIGHER[word] != higher_is_better(name):
            raise InputError(f"{_better_option(name, word)}: that is not so. Leave it out.")
        by_name[name] = _IS_HIGHER[word]
    if len(for_the_rest) > 1:
        raise InputError(
            f"{option('better')} got both higher and lower. Name each metric, as in "
            f"{_better_option('METRIC', 'lower')}."
        )
    return by_name, next(iter(for_the_rest), None)


def _ask_for_direction(unknown: list[str]) -> str:
    choices = f"{option('better', 'higher')} or {option('better', 'lower')}"
    if unknown == [UNNAMED]:
        return (
            "The scores do not say which metric they are, so higher or lower could be better. "
            f"Name it with {option('metric')}, or give {choices}."
        )
    message = f"Is higher or lower better for {listed(unknown)}? Give {choices}"
    if len(unknown) > 1:
        message += f", or say it of each, as in {_better_option(unknown[0], 'lower')}"
    return f"{message}."


def _better_option(metric: str, word: str) -> str:
    return option("better", f"{metric}={word}", quote=not metric.replace("-", "_").isidentifier())
