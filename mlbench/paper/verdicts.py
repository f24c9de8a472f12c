"""Each claim of the papers, marked supported, contradicted or undecided at 0.05."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import product
from typing import Any

from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.gathering.sources import ScoreSet
from mlbench.analysis.stats.comparison import MetricComparison, StatsOptions
from mlbench.analysis.stats.pairs import TURNED
from mlbench.analysis.verdicts.paired import bootstrap_pairs
from mlbench.metrics.names import PAPER_METRICS
from mlbench.paper import theta
from mlbench.paper.convergence import curves, speed_up
from mlbench.paper.data import IMAGES, TEXTS
from mlbench.paper.study import NORMS, RIVALS, Artefact, NotRunError, Study, at_edges, succeeded
from mlbench.paper.tables import OWN_GRIDS
from mlbench.reports.tables.table import Cell, Table

_PROTOCOLS = ("paper", "tuned")
_METHODS = list(dict.fromkeys(NORMS + RIVALS))
# The paper's protocol is LRML's, and no claim of ADML's rests on it.
_ON_THE_SUITE = {"paper": list(NORMS), "tuned": _METHODS}
_WORDS = {"better": "supported", "worse": "contradicted", "undecided": "undecided"}
_NOT_RUN = "not run"


@dataclass(frozen=True)
class Claim:
    """That `hero` ranks above each of `rivals`. On the paper's data it is tested among `field`."""

    text: str
    hero: str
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
_THETA = Claim("The chosen θ > 0 beats θ = 0", "lrml", ("ml-trace",), theta.METRICS)


def judge(claim: Claim, result: MetricComparison) -> str:
    """It must beat every rival to be supported; one that beats it contradicts the claim."""
    against = {pair.other: pair.verdict for pair in result.pairs if pair.method == claim.hero}
    against |= {
        pair.method: TURNED[pair.verdict] for pair in result.pairs if pair.other == claim.hero
    }
    if not against.keys() >= set(claim.rivals):
        return _NOT_RUN
    found = {against[rival] for rival in claim.rivals}
    verdict = "worse" if "worse" in found else "better" if found == {"better"} else "undecided"
    strongest = min(claim.rivals, key=result.ranks.__getitem__)
    lead = result.ranks[strongest] - result.ranks[claim.hero]
    means = result.scores.loc[result.datasets].mean()
    gain = (means[claim.hero] - means[strongest]) * (1 if result.higher_is_better else -1)
    return f"{_WORDS[verdict]} ({lead:+z.2f}; {gain:+z.4f})"


def verdicts(study: Study) -> Artefact:
    suites = {"paper's data": study.at_hand.paper, "leaderboard": study.at_hand.suite}
    if study.quick:
        suites = {"generated": study.at_hand.paper, "generated, named methods": study.at_hand.suite}

    on_papers_data = next(iter(suites))

    @cache
    def scores(suite: str, protocol: str) -> ScoreSet:
        methods = _METHODS if suite == on_papers_data else _ON_THE_SUITE[protocol]
        return study.scores(suites[suite], methods, protocol, PAPER_METRICS)

    def by_ranks(claim: Claim, metric: str, suite: str, protocol: str) -> str:
        methods = claim.field if suite == on_papers_data else (claim.hero, *claim.rivals)
        if suite != on_papers_data and claim.hero not in _ON_THE_SUITE[protocol]:
            return ""
        with suppress(NotRunError):
            among = scores(suite, protocol)
            # A limit on a method's size says nothing of its accuracy.
            skipped = {
                run.dataset
                for run in among.records
                if run.method in methods and run.status == "skipped"
            }
            datasets = [name for name in suites[suite] if name not in skipped]
            among = replace(among, methods=list(methods), datasets=datasets)
            # On two methods, a test of ranks is a rough sign test, which rejects too often.
            test = "wilcoxon-holm" if len(methods) == 2 else "bonferroni-dunn"
            # A claim is judged only where every method has a score. A failure proves nothing of it.
            options = StatsOptions(test=test, control=claim.hero, missing="drop-dataset")
            result = among.comparison(metric, options)
            if len(result.datasets) == len(datasets) and len(result.ranks) == len(methods):
                return judge(claim, result)
        return _NOT_RUN

    columns = list(product(suites, _PROTOCOLS))
    rows: list[list[Cell]] = [
        [claim.text, metric, *(by_ranks(claim, metric, *column) for column in columns)]
        for claim in CLAIMS
        for metric in claim.metrics
    ]
    for metric in _THETA.metrics:
        on_main = (_by_bootstrap(study, metric, protocol) for protocol in _PROTOCOLS)
        rows.append(
            [
                _THETA.text,
                metric,
                *on_main,
                *(by_ranks(_THETA, metric, *each) for each in columns[2:]),
            ]
        )
    rows.append(
        [
            "Variance control converges faster",
            "objective",
            *(_by_seeds(study, each) for each in _PROTOCOLS),
            "",
            "",
        ]
    )
    header = ["claim", "metric", *(f"{suite}, {protocol}" for suite, protocol in columns)]
    words = [
        [str(cell).partition(" (")[0] for cell in column] for column in zip(*rows, strict=True)
    ]
    totals = [
        [f"In all, {word}", "", *(str(column.count(word)) for column in words[2:])]
        for word in _WORDS.values()
    ]
    return Artefact([Table(header, rows, footer=totals, key_columns=2)], notes=_notes(study))


def _notes(study: Study) -> list[str]:
    at_hand = study.at_hand
    notes = [
        f"The paper's data is here {', '.join(at_hand.paper) or 'missing'}, tested among the five "
        "norms, or the five methods of Tables III and IV. With so few datasets, little can be "
        f"decided. On the leaderboard's {len(at_hand.suite)} datasets, only the methods that a "
        "claim names are ranked, where none of them is past a limit. All runs have seed 0.",
        "Each row is tested at 0.05: by Bonferroni-Dunn after Iman-Davenport, or by Wilcoxon's "
        "test if there are two methods. A claim is supported if every rival is significantly "
        "worse, and contradicted if one is significantly better. In brackets are the lead in "
        "average rank and in mean score over the best-ranked rival; + favours the claim.",
        f"The last three rows' first two columns are on {at_hand.main or 'corel5k'} alone. θ has a "
        "paired bootstrap over test rows, with its 95% interval. Variance control has Wilcoxon's "
        "test over seeds, and the share by which it lowers the objective's excess over the "
        "default solver's, as a mean over equal numbers of iterations.",
        "ADML is a reconstruction, and its paper's baselines are not known: LRML, LEML, CPLST and "
        f"MaxMargin stand for the earlier methods. {OWN_GRIDS}",
        *study.not_run((*IMAGES, *TEXTS)),
    ]
    others = [name for name in at_hand.suite if name not in at_hand.paper]
    for protocol in _PROTOCOLS:
        runs = study.runs(at_hand.paper, _METHODS, protocol)
        runs += study.runs(others, _ON_THE_SUITE[protocol], protocol)
        notes += [*(f"{protocol}: {note}" for note in caveats(runs)), *at_edges(runs)]
    return notes


def gain_over_zero(study: Study, protocol: str) -> dict[str, dict[str, Any]]:
    """By metric, the bootstrap interval of LRML, whose θ > 0 is cross-validated, minus ML-Trace."""

    def intervals() -> dict[str, dict[str, Any]]:
        runs = list(map(succeeded, study.runs([study.main], ["lrml", "ml-trace"], protocol)))
        return {
            name: asdict(bootstrap_pairs(runs, name, "lrml", 0.05, 2000)[0])
            for name in _THETA.metrics
        }

    return study.computed(f"theta {protocol}", study.main, intervals)


def _by_bootstrap(study: Study, metric: str, protocol: str) -> str:
    with suppress(NotRunError):
        found = gain_over_zero(study, protocol)[metric]
        interval = f"{found['low']:+z.4f} to {found['high']:+z.4f}"
        return f"{_WORDS[found['verdict']]} ({found['difference']:+z.4f}; {interval})"
    return _NOT_RUN


def _by_seeds(study: Study, protocol: str) -> str:
    with suppress(NotRunError):
        share, p, side = speed_up(curves(study, protocol))
        verdict = "undecided" if p >= 0.05 else "better" if side > 0 else "worse"
        return f"{_WORDS[verdict]} ({share:+z.1%})"
    return _NOT_RUN
