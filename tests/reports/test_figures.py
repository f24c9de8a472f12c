import io
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.image import imread

from mlbench.reports.figures import style
from mlbench.reports.figures.cd_diagram import draw_cd_diagram, draw_cd_panel
from mlbench.reports.figures.heat_map import draw_heat_map
from mlbench.reports.figures.style import figure_bytes, our_style, save_figure
from mlbench.reports.figures.time_plot import draw_time_plot
from tests.helpers import agreeing_table, compare, noisy_table

NAMES = {
    "short": "m",
    "long": "lrml:C=0.001,max_iter=100,theta=0.25,tol=1e-6 #",
    "unbroken": "W" * 40,
    "other scripts": "Метод 多标签分类器 ",
}
DRAWINGS = {
    "diagram": draw_cd_diagram,
    "panel": lambda result: draw_cd_panel([result] * 3),
    "heat map": draw_heat_map,
    "time plot": lambda result: draw_time_plot(result, 10 ** (9 * result.scores.abs())),
}


def lines(figure, gid):
    return [line for line in figure.artists if line.get_gid() == gid]


def words(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.texts)


def covered(figure, result):
    """The methods whose lines each bar crosses."""
    (left, right), k = lines(figure, "axis")[0].get_xdata(), len(result.ranks)
    xs = {m: left + (right - left) * (k - rank) / (k - 1) for m, rank in result.ranks.items()}
    assert sorted(line.get_xdata()[0] for line in lines(figure, "leader")) == pytest.approx(
        sorted(xs.values())
    )
    spans = (bar.get_xdata() for bar in lines(figure, "not-different"))
    return [{method for method, x in xs.items() if low <= x <= high} for low, high in spans]


@pytest.mark.parametrize(("control", "joined"), [("A", "AB"), ("B", "ABC"), ("D", "CD")])
def test_the_bar_covers_the_control_and_its_equals(control, joined):
    result = compare(agreeing_table(), control=control)
    figure = draw_cd_diagram(result)
    ticks = {text.get_text(): text.get_position()[0] for text in figure.texts}
    assert ticks["1"] > ticks["4"]
    assert covered(figure, result) == [set(joined)]
    assert np.ptp(lines(figure, "cd")[0].get_xdata()) == pytest.approx(
        1.3822 * (ticks["1"] - ticks["2"]), rel=1e-4
    )


def test_overlapping_groups_are_bars_that_do_not_merge():
    result = compare(agreeing_table(), test="nemenyi")
    figure = draw_cd_diagram(result)
    assert covered(figure, result) == [set("AB"), set("BC"), set("CD")]
    boxes = [bar.get_window_extent().padded(6) for bar in lines(figure, "not-different")]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_group_that_is_not_adjacent_in_rank_gets_no_bar():
    """A always just beats B. C swings past both, so that it differs from neither."""
    table = agreeing_table(20, A=0.51, B=0.5, D=0.0)
    table["C"] = [0.9] * 4 + [0.49] * 16
    result = compare(table, test="wilcoxon-holm")
    figure = draw_cd_diagram(result)
    assert sorted(result.ranks, key=result.ranks.get) == list("ABCD")
    assert covered(figure, result) == [set("BC")]
    assert "no bar can join them: A and C" in words(figure)


@settings(max_examples=25)
@given(
    arrays(int, (12, 5), elements=st.integers(0, 4), fill=st.nothing()),
    st.sampled_from(["holm", "nemenyi", "wilcoxon-holm", "bayesian"]),
)
def test_no_bar_covers_two_methods_that_differ(noise, test):
    table = pd.DataFrame(noise + np.array([0, 0, 1, 3, 4]), columns=list("ABCDE")).rename(index=str)
    result = compare(table, test=test, control="C")
    bars = covered(draw_cd_diagram(result), result)
    assert bars == list(map(set, result.groups))
    for pair in result.pairs:
        joined = any({pair.method, pair.other} <= bar for bar in bars)
        assert not (joined and pair.different)
        assert joined or pair.different or test not in ("holm", "nemenyi")


@pytest.mark.slow
@pytest.mark.parametrize("kind", DRAWINGS)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("methods", "datasets"), [(2, 2), (5, 40), (12, 5), (30, 14)])
def test_no_text_is_clipped_overlaps_or_shrinks(kind, name, methods, datasets):
    table = noisy_table(datasets, methods, NAMES[name]).rename(index=(NAMES[name] + "{}").format)
    figure = DRAWINGS[kind](compare(table, test="nemenyi" if methods > 5 else "bonferroni-dunn"))
    texts = figure.texts
    with our_style():
        boxes = [text.get_window_extent() for text in texts]
    assert figure.get_figwidth() == pytest.approx(7 if kind == "panel" else 3.5)
    assert min(text.get_size() for text in texts) >= 6
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert max(box.count_overlaps(boxes) for box in boxes) == 1
    leaders = [
        line.get_transform().transform_path(line.get_path()) for line in lines(figure, "leader")
    ]
    assert not any(path.intersects_bbox(box, filled=False) for path in leaders for box in boxes)


def test_the_heat_map_is_darker_for_better_in_greyscale_too():
    figure = draw_heat_map(compare(agreeing_table(3), higher_is_better=False))
    lightness = figure.artists[0].get_facecolor()[::3, :3] @ [0.299, 0.587, 0.114]
    assert (np.diff(lightness) > 0.15).all()
    assert words(figure).startswith("D 1.00 1 1 1 C 2.00 2 2 2")


def test_the_time_plot_fills_the_methods_that_none_beats_on_both():
    result = compare(agreeing_table(2))
    figure = draw_time_plot(result, agreeing_table(2, A=100, B=1, C=10, D=np.nan))
    (a, b), (c,) = (
        [line.get_xydata()[0] for line in lines(figure, gid)] for gid in ("unbeaten", "beaten")
    )
    assert c[0] == pytest.approx((a[0] + b[0]) / 2)
    assert b[1] == pytest.approx((a[1] + c[1]) / 2)
    assert "Lacking a time or a score: D" in words(figure)


@pytest.mark.slow
@pytest.mark.parametrize("kind", DRAWINGS)
@pytest.mark.parametrize(
    ("suffix", "signature"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")]
)
def test_the_same_input_gives_the_same_bytes_whatever_the_users_style(kind, suffix, signature):
    first = figure_bytes(DRAWINGS[kind](compare(agreeing_table(3))), suffix)
    with matplotlib.rc_context({"font.size": 30, "text.color": "red", "savefig.bbox": "tight"}):
        assert figure_bytes(DRAWINGS[kind](compare(agreeing_table(3))), suffix) == first
    assert first.startswith(signature)


@pytest.mark.parametrize("kind", DRAWINGS)
def test_names_stay_text(kind):
    names = ["$\\no{$", "<script/>", "a_b & 5%"]
    figure = DRAWINGS[kind](compare(agreeing_table(**dict.fromkeys(names, 0.5))))
    root = ElementTree.fromstring(figure_bytes(figure, "svg"))
    assert root.find(".//{*}script") is None
    assert [name for name in names if name not in " ".join(root.itertext())] == []


def test_a_letter_that_no_font_has_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(style.font_manager, "findSystemFonts", list)
    monkeypatch.setattr(style, "_find_fallbacks", style._find_fallbacks.__wrapped__)  # uncached
    figure = draw_cd_diagram(compare(agreeing_table(**{"名": 1, "Ж": 0})))
    note = save_figure(figure, tmp_path / "a.png")
    assert (note.code, note.fields["characters"]) == ("font-missing", "名")
    assert save_figure(figure, tmp_path / "a.svg") is None


def test_the_caption_admits_generated_data_and_a_test_that_found_nothing():
    table = agreeing_table(A=1, B=1)
    caption = words(draw_cd_diagram(compare(table), table.index))
    assert "10 generated datasets" in caption
    assert "finds no difference" in caption
    assert "Too few datasets" in words(draw_cd_diagram(compare(agreeing_table(2))))


@pytest.mark.slow
@pytest.mark.parametrize("dpi", [96, 150])
def test_the_users_own_savefig_keeps_the_margins_and_the_fonts(dpi):
    figure, stream = (
        draw_cd_diagram(compare(noisy_table(9, 30, "RandomForest_chain_d"))),
        io.BytesIO(),
    )
    figure.savefig(stream, format="png", dpi=dpi)
    assert (imread(io.BytesIO(stream.getvalue()))[:, [0, -1]] == 1).all()
    figure.savefig(stream, format="pdf")
    assert b"/Type3" not in stream.getvalue()


@pytest.mark.parametrize("kind", ["diagram", "heat map"])
def test_a_caption_names_a_method_that_was_left_out(kind):
    result = compare(agreeing_table(A=1, B=0, C=np.nan), missing="drop-method")
    assert "Not ranked: C" in words(DRAWINGS[kind](result))
