"""An overview of methods, as advice and as figures."""

from matplotlib.figure import Figure

from mlbench._utils.wording import counted, listed
from mlbench.analysis.imported.headings import is_time
from mlbench.analysis.scores import TIMES
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS
from mlbench.analysis.verdicts.overview import Overview
from mlbench.reports.figures.sketch import MARGIN, Sketch
from mlbench.reports.figures.style import ACCENT, COLUMN_WIDTH, new_figure, our_style
from mlbench.reports.figures.time_plot import plot_points
from mlbench.reports.tables.table import decimals_to_suit, shortened

_MOST_NAMED = 4


def gap_decimals(overview: Overview) -> int:
    """Choose the decimals of a gap to the best, which are those of the scores."""
    return decimals_to_suit(overview.scores.abs().max(axis=None))


def recommendation(overview: Overview) -> str:
    """Say in one sentence what to use, and what to use in much less time, if the scores can."""
    methods, (best, *quicker) = overview.methods, overview.choices
    if len(methods) < 2:
        return f"Only {best} is ranked."
    finding = f"the best average rank over {counted(len(overview.scores), 'dataset')}"
    if len(leaders := _leaders(overview)) > 1:
        names = listed(leaders) if len(leaders) <= _MOST_NAMED else f"{len(leaders)} methods"
        return f"{names} share {finding}."
    if rival := overview.challenger:
        wins = overview.wins(rival, best)
        return f"{best} has {finding}, but {rival} beats it on {wins} of them."
    if overview.unranked:
        return f"Of the ranked methods, {best} has {finding}."
    if not overview.has_enough_datasets or overview.metric in TIMES or is_time(overview.metric):
        return f"{best} has {finding}."
    sentence = f"Use {best}, which has {finding}"
    if not quicker:
        return f"{sentence}."
    other, digits = quicker[0], gap_decimals(overview)
    ratio = methods["seconds"][best] / methods["seconds"][other]
    loss = (overview.gaps[other] - overview.gaps[best]).mean()
    side = "better" if loss < 0 else "worse"
    return (
        f"{sentence}; or {other}, which is {ratio:,.0f} times as quick, and whose "
        f"{overview.metric} is {abs(loss):.{digits}f} {side} on average."
    )


def _leaders(overview: Overview) -> list[str]:
    ranks = overview.methods["rank"]
    return list(ranks.index[ranks == ranks.min()])


def evidence(overview: Overview) -> str:
    """Say how far the best method's lead is more than chance would give."""
    datasets, methods = overview.scores.shape
    if methods < 2:
        return ""
    best, *others = overview.methods.index
    outranked = overview.outranked
    too_few = "That is too few datasets for intervals, or for advice."
    if not overview.has_enough_datasets and not outranked:
        return too_few
    close = [name for name in others if name not in outranked]
    if not outranked:
        over = "no other method"
    elif not close:
        over = "every other method"
    elif len(close) <= _MOST_NAMED:
        over = f"every other method but {listed(close)}"
    else:
        over = f"{len(outranked)} of the other {len(others)} methods"
    tested = f"By {_tests_behind(overview)}, {best} is significantly ahead of {over}."
    if not overview.has_enough_datasets:
        return f"{too_few} {tested}"
    if len(_leaders(overview)) > 1 or overview.challenger:
        return tested
    wins = overview.wins(best, others[0])
    return f"{tested} It beats the next best, {others[0]}, on {wins} of the {datasets} datasets."


def _tests_behind(overview: Overview) -> str:
    """Name the test of the intervals, and the comparison's own if it changed a verdict."""
    result = overview.tested
    if result is None or overview.outranked == overview.behind_by_interval:
        return overview.test
    chosen = f"the {TESTS[result.test]} test"
    is_of_the_best = result.test in ALL_PAIRS or result.control == overview.methods.index[0]
    if is_of_the_best or not overview.has_enough_datasets:
        return chosen
    return f"{chosen} for {result.control}, and {overview.test} for the others"


def draw_ranks(overview: Overview, title: str, width: float = COLUMN_WIDTH) -> Figure:
    """Draw each method's average rank with its interval, and write its mean gap to the best."""
    methods, margin, digits = overview.methods, overview.margin, gap_decimals(overview)
    names = [
        shortened(name, int(7 * width)) + (f" (last on {last})" if last else "")
        for name, last in methods["last"].items()
    ]
    with our_style([title, *names]):
        figure = new_figure(figsize=(width, 0.85 + 0.155 * len(names)), layout="constrained")
        axes, places = figure.subplots(), range(len(names))
        low, high = ((methods["rank"] + side * margin).clip(1, len(names)) for side in (-1, 1))
        axes.axvspan(low.iloc[0], high.iloc[0], color=ACCENT, alpha=0.08, linewidth=0)
        axes.hlines(places, low, high, color=ACCENT, linewidth=1.2)
        faces = ["white" if name in overview.outranked else ACCENT for name in methods.index]
        axes.scatter(methods["rank"], places, 20, faces, edgecolors=ACCENT, zorder=3)
        axes.set_yticks(places, names)
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="Average rank; 1 is best")
        axes.set_xlim(0.5, len(names) + 0.5)
        axes.grid(axis="y", color="0.93")
        gaps = axes.secondary_yaxis("right")
        gaps.set_ticks(places, [f"{gap:.{digits}f}" for gap in methods["gap"]])
        gaps.set_ylabel("Mean gap to the best")
        for each in (axes, gaps):
            each.tick_params(axis="y", length=0, labelsize=7.5)
            each.spines[["top", "left", "right"]].set_visible(False)
        figure.suptitle(title, size=9, weight="bold", wrap=True)
    return figure


def draw_front(overview: Overview, title: str, width: float = COLUMN_WIDTH) -> Figure:
    """Plot the average rank against the time, of the methods that finished on every dataset."""
    timed = overview.methods.dropna(subset="seconds")
    points = {name: (row["seconds"], row["rank"]) for name, row in timed.iterrows()}
    with our_style([title, *points]):
        sketch, inner = Sketch(), width - 2 * MARGIN
        end = plot_points(sketch, points, title, False, inner)
        return sketch.finish(inner, end)
