"""Each claim of the papers, marked supported, contradicted or undecided at 0.05."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from mlbench.analysis.comparisons import compare_metrics
from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.options import BOOTSTRAP, ComparisonOptions
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.metrics.names import PAPER_METRICS
from mlbench.notes.note import Note
from mlbench.notes.paper import caveat_of_a_protocol
from mlbench.paper.data import IMAGES, TEXTS
from mlbench.paper.figures import curves, speed_up
from mlbench.paper.study import (
    NORMS,
    RIVALS,
    Artefact,
    NotRunError,
    Study,
    grid_edge_notes,
    succeeded,
    verdict_of,
)
from mlbench.paper.tables import OWN_GRIDS, THETA_METRICS
from mlbench.reports.tables.base import Cell, Table

_PROTOCOLS = ("paper", "tuned")
_METHODS = list(dict.fromkeys(NORMS + RIVALS))
# The paper's protocol is LRML's, and no claim of ADML's rests on it.
_ON_THE_SUITE = {"paper": list(NORMS), "tuned": _METHODS}
_WORDS = {"better": "supported", "worse": "contradicted", "undecided": "undecided"}
_NOT_RUN = "not run"


@dataclass(frozen=True)
class Claim:
    """That `method` ranks above each of `rivals`. The paper's data tests it among `field`."""

    text: str
    method: str
    rivals: tuple[str, ...]
    metrics: tuple[str, ...]
    field: tuple[str, ...] = NORMS


CLAIMS = (
    Claim("LRML has the best rank of the five norms", "lrml", NORMS[1:], PAPER_METRICS),
    Claim("LRML beats ML-None", "lrml", ("ml-none",), PAPER_METRICS),
    Claim("LRML beats ML-Fro", "lrml", ("ml-fro",), PAPER_METRICS),
    Claim("LRML beats ML-Trace", "lrml", ("ml-trace",), ("micro-f1", "top-5")),
    Claim("LRML beats ML-Max", "lrml", ("ml-max",), ("macro-f1",)),
    Claim("ADML beats the earlier methods", "adml", RIVALS[:-1], PAPER_METRICS, RIVALS),
)
_THETA = Claim("The chosen θ > 0 beats θ = 0", "lrml", ("ml-trace",), THETA_METRICS)


def judge(claim: Claim, result: MetricComparison) -> str:
    """Word the verdict, with the lead in rank and in score over the best-ranked rival.

    A claim is supported if its method beats every rival, and contradicted if one rival beats it.
    """
    against = result.verdicts_of(claim.method)
    if not against.keys() >= set(claim.rivals):
        return _NOT_RUN

    outcomes = {against[rival] for rival in claim.rivals}
    if "worse" in outcomes:
        verdict = "worse"
    else:
        verdict = "better" if outcomes == {"better"} else "undecided"
    strongest = min(claim.rivals, key=result.ranks.__getitem__)
    lead = result.ranks[strongest] - result.ranks[claim.method]
    means = result.scores.loc[result.datasets].mean()
    gain = (means[claim.method] - means[strongest]) * (1 if result.higher_is_better else -1)
    return f"{_WORDS[verdict]} ({lead:+z.2f}; {gain:+z.4f})"


def verdicts(study: Study) -> Artefact:
    """Judge every claim on the paper's data and on the leaderboard, under both protocols."""
    on_paper = [_RankTests(study, protocol, on_papers_data=True) for protocol in _PROTOCOLS]
    on_suite = [_RankTests(study, protocol, on_papers_data=False) for protocol in _PROTOCOLS]
    columns = [*on_paper, *on_suite]

    rows: list[list[Cell]] = []
    for claim in CLAIMS:
        for metric in claim.metrics:
            rows.append([claim.text, metric, *(tests.judge(claim, metric) for tests in columns)])
    for metric in _THETA.metrics:
        on_main = [_by_bootstrap(study, metric, protocol) for protocol in _PROTOCOLS]
        by_ranks = [tests.judge(_THETA, metric) for tests in on_suite]
        rows.append([_THETA.text, metric, *on_main, *by_ranks])
    by_seeds = [_by_seeds(study, protocol) for protocol in _PROTOCOLS]
    rows.append(["Variance control converges faster", "objective", *by_seeds, "", ""])

    header = ["claim", "metric", *(tests.heading for tests in columns)]
    table = Table(header, rows, footer=_totals(rows), key_columns=2)
    return Artefact([table], legend=_legend(study), notes=_notes(study))


@dataclass
class _RankTests:
    """One column of the table: tests of ranks on one set of datasets, under one protocol."""

    study: Study
    protocol: str
    on_papers_data: bool

    @property
    def heading(self) -> str:
        if self.study.quick:
            data = "generated" if self.on_papers_data else "generated, named methods"
        else:
            data = "paper's data" if self.on_papers_data else "leaderboard"
        return f"{data}, {self.protocol}"

    @property
    def datasets(self) -> list[str]:
        return self.study.available.paper if self.on_papers_data else self.study.available.suite

    @property
    def methods(self) -> list[str]:
        return _METHODS if self.on_papers_data else _ON_THE_SUITE[self.protocol]

    @cached_property
    def scores(self) -> ScoreSet:
        return self.study.scores(self.datasets, self.methods, self.protocol, PAPER_METRICS)

    def judge(self, claim: Claim, metric: str) -> str:
        if claim.method not in self.methods:
            return ""
        try:
            scores = self.scores
        except NotRunError:
            return _NOT_RUN
        methods = list(claim.field if self.on_papers_data else (claim.method, *claim.rivals))

        # A limit on a method's size says nothing of its accuracy.
        skipped = set()
        for run in scores.records:
            if run.method in methods and run.status == "skipped":
                skipped.add(run.dataset)
        datasets = [name for name in self.datasets if name not in skipped]

        # On two methods, a test of ranks is a rough sign test, which rejects too often.
        test = "wilcoxon-holm" if len(methods) == 2 else "bonferroni-dunn"
        options = ComparisonOptions(test=test, control=claim.method, missing="drop-dataset")
        result = replace(scores, methods=methods, datasets=datasets).comparison(metric, options)
        # A claim is judged only where every method has a score. A failure proves nothing of it.
        if len(result.datasets) < len(datasets) or len(result.ranks) < len(methods):
            return _NOT_RUN
        return judge(claim, result)


def _totals(rows: list[list[Cell]]) -> list[list[Cell]]:
    """Count each verdict in each column, after the two that name the claim."""
    columns = list(zip(*rows, strict=True))[2:]
    totals: list[list[Cell]] = []
    for word in _WORDS.values():
        counts = [sum(str(cell).startswith(word) for cell in column) for column in columns]
        totals.append([f"In all, {word}", "", *map(str, counts)])
    return totals


def _legend(study: Study) -> list[str]:
    available = study.available
    return [
        f"The paper's data is here {', '.join(available.paper) or 'missing'}, tested among the "
        "five norms, or the five methods of Tables III and IV. With so few datasets, little can be "
        f"decided. On the leaderboard's {len(available.suite)} datasets, only the methods that a "
        "claim names are ranked, where none of them is past a limit. All runs have seed 0.",
        "Each row is tested at 0.05: by Bonferroni-Dunn after Iman-Davenport, or by Wilcoxon's "
        "test if there are two methods. A claim is supported if every rival is significantly "
        "worse, and contradicted if one is significantly better. In brackets are the lead in "
        "average rank and in mean score over the best-ranked rival; + favours the claim.",
        f"The last three rows' first two columns are on {available.main or 'corel5k'} alone. θ "
        "has a paired bootstrap over test rows, with its 95% interval. Variance control has "
        "Wilcoxon's test over seeds, and the share by which it lowers the objective's excess over "
        "the default solver's, as a mean over equal numbers of iterations.",
        "ADML is a reconstruction, and its paper's baselines are not known: LRML, LEML, CPLST and "
        f"MaxMargin stand for the earlier methods. {OWN_GRIDS}",
    ]


def _notes(study: Study) -> list[Note]:
    available = study.available
    notes = study.missing_notes((*IMAGES, *TEXTS))
    others = [name for name in available.suite if name not in available.paper]
    for protocol in _PROTOCOLS:
        runs = study.runs(available.paper, _METHODS, protocol)
        runs += study.runs(others, _ON_THE_SUITE[protocol], protocol)
        notes += [caveat_of_a_protocol(protocol, str(caveat)) for caveat in caveats(runs)]
        notes += grid_edge_notes(runs)
    return notes


def gain_over_zero(study: Study, protocol: str) -> dict[str, dict[str, Any]]:
    """By metric, the bootstrap interval of LRML, whose θ > 0 is cross-validated, minus ML-Trace."""

    def intervals() -> dict[str, dict[str, Any]]:
        scores = study.scores([study.main], ["lrml", "ml-trace"], protocol, _THETA.metrics)
        for run in scores.records:
            succeeded(run)
        results = compare_metrics(scores, ComparisonOptions(test=BOOTSTRAP, control="lrml")).results
        return {result.metric: asdict(result.paired[0]) for result in results}

    return study.cached(f"theta {protocol}", study.main, intervals)


def _by_bootstrap(study: Study, metric: str, protocol: str) -> str:
    with suppress(NotRunError):
        found = gain_over_zero(study, protocol)[metric]
        interval = f"{found['low']:+z.4f} to {found['high']:+z.4f}"
        return f"{_WORDS[found['verdict']]} ({found['difference']:+z.4f}; {interval})"
    return _NOT_RUN


def _by_seeds(study: Study, protocol: str) -> str:
    with suppress(NotRunError):
        share, p, side = speed_up(curves(study, protocol))
        return f"{_WORDS[verdict_of(p, side)]} ({share:+z.1%})"
    return _NOT_RUN
