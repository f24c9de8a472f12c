import baycomp
import numpy as np
import pytest
import scikit_posthocs
from autorank import autorank
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.multitest import multipletests

from mlbench.analysis.stats.significance import bayesian_signed_rank, holm, wilcoxon
from mlbench.analysis.stats.standings import Units, bootstrap_margin, resample
from mlbench.data.labels import Labels
from mlbench.metrics.evaluation import evaluate
from mlbench.metrics.registry import ALL_METRICS, TRAIN_HAMMING_LOSS, rule_of, why_absent
from mlbench.metrics.resampling import of_rows
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.reports.sentences import conclusion
from tests.helpers import agreeing_table, compare, noisy_table

TABLE = noisy_table(16, 5)


def test_nemenyi_on_datasets_that_agree():
    result = compare(agreeing_table(), test="nemenyi")
    assert result.critical_difference == pytest.approx(1.4832, abs=1e-4)
    assert conclusion(result) == (
        "A is significantly better than C and D. B is significantly better than D. "
        "No other pair differs significantly."
    )


def test_all_pairs_agree_with_scikit_posthocs():
    long = TABLE.melt(var_name="method")
    expected = {
        "nemenyi": scikit_posthocs.posthoc_nemenyi_friedman(TABLE),
        "wilcoxon-holm": scikit_posthocs.posthoc_wilcoxon(long, "value", "method", p_adjust="holm"),
    }
    for test, table in expected.items():
        pairs = compare(TABLE, test=test).pairs
        assert len(pairs) == 10
        assert [p.p for p in pairs] == pytest.approx([table.loc[p.method, p.other] for p in pairs])


@pytest.mark.parametrize(
    ("test", "adjustment"), [("bonferroni-dunn", "bonferroni"), ("holm", "holm")]
)
def test_a_controls_p_values_agree_with_scikit_posthocs(test, adjustment):
    result = compare(TABLE, test=test, control="m4")
    plain = scikit_posthocs.posthoc_siegel_friedman(TABLE)["m4"][[p.other for p in result.pairs]]
    assert [p.p for p in result.pairs] == pytest.approx(multipletests(plain, method=adjustment)[1])


def test_ranks_and_the_critical_difference_agree_with_autorank():
    theirs = autorank(TABLE.reset_index(drop=True), force_mode="nonparametric", verbose=False)
    ours = compare(TABLE, test="nemenyi")
    assert ours.ranks == pytest.approx(theirs.rankdf["meanrank"].to_dict())
    assert (ours.friedman.p, ours.critical_difference) == pytest.approx(
        (theirs.pvalue, theirs.cd), rel=1e-3
    )


@pytest.mark.slow
@settings(max_examples=8)  # statsmodels collects garbage on each call
@given(arrays(float, st.integers(1, 9), elements=st.floats(0, 1)))
def test_holm_agrees_with_statsmodels(p):
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


@given(arrays(int, st.integers(2, 8), elements=st.integers(-3, 3)))
def test_wilcoxon_with_ties_and_zeros_is_exact(differences):
    assume(np.count_nonzero(differences) > 1)
    expected = stats.wilcoxon(differences[differences != 0], method=stats.PermutationMethod())
    assert wilcoxon(differences)[0] == pytest.approx(expected.pvalue)


def test_wilcoxon_on_many_datasets():
    differences = np.random.default_rng(0).normal(0.3, size=80)
    assert wilcoxon(-differences) == (pytest.approx(stats.wilcoxon(differences).pvalue), -1)


@pytest.mark.parametrize("test", ["holm", "nemenyi", "wilcoxon-holm", "bayesian"])
def test_a_loss_mirrors_a_gain_and_equal_scores_decide_nothing(test):
    gain, loss = compare(TABLE, test=test), compare(-TABLE, higher_is_better=False, test=test)
    assert [(p.wins, p.p, p.verdict) for p in gain.pairs] == [
        (p.wins, p.p, p.verdict) for p in loss.pairs
    ]
    (pair,) = compare(agreeing_table(A=0.3, B=0.1 + 0.2), test=test).pairs
    assert (pair.wins, pair.ties, pair.losses, pair.different) == (0, 10, 0, False)
    assert pair.verdict == "equivalent" if test == "bayesian" else pair.p == 1


@pytest.mark.parametrize("test", ["wilcoxon-holm", "bayesian"])
def test_a_run_that_is_ranked_last_loses_by_most(test):
    table = agreeing_table(A=0.5, B=0.9)
    table.iloc[:9, 1] = np.nan
    (pair,) = compare(table, test=test, missing="rank-last").pairs
    assert (pair.method, pair.wins, pair.losses, pair.verdict) == ("A", 9, 1, "better")


@pytest.mark.parametrize("rope", [0.002, 0.02])
def test_the_bayesian_test_agrees_with_baycomp(rope):
    first, second = TABLE["m2"].to_numpy(), TABLE["m1"].to_numpy()
    expected = baycomp.SignedRankTest.probs(first, second, rope, nsamples=20_000, random_state=0)
    found = bayesian_signed_rank(first - second, rope)
    assert (found.better, found.equivalent, found.worse) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("share_known", [1, 0.3])
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in ALL_METRICS
        if name != TRAIN_HAMMING_LOSS and not why_absent(name, None, False)
    ],
)
def test_a_resampled_metric_is_that_of_the_drawn_rows(name, share_known):
    random = np.random.default_rng(0)
    truth, scores = random.random((40, 7)) < 0.25, random.random((40, 7)).round(1)
    rows = random.integers(40, size=40)
    known = random.random(truth.shape) < share_known
    drawn = truth[rows], scores[rows], scores[rows] > 0.5
    expected = evaluate(*drawn, metrics=name, mask=known[rows], Y_train=truth)[name]
    output, mask = scores > 0.5 if rule_of(name) else scores, None if known.all() else known
    tested = ScoredRows(
        Labels.of(truth & known, mask), output, label_weights=inverse_propensities(truth)
    )
    assert of_rows(name, tested)(rows) == pytest.approx(expected, nan_ok=True)


def test_the_interval_is_paired_and_matches_the_normal_one():
    random = np.random.default_rng(0)
    shared, gaps = 100 * random.normal(size=(2, 500)), random.normal(0.1, size=(2, 500))

    def mean_of(values):
        return lambda draws: np.mean([fold[rows] for fold, rows in zip(values, draws, strict=True)])

    first = resample(mean_of(shared + gaps), [Units(500)] * 2, 3000)
    second = resample(mean_of(shared), [Units(500)] * 2, 3000)
    assert np.mean(first - second) == pytest.approx(gaps.mean(), abs=0.003)
    expected = 1.96 * gaps.std() / np.sqrt(1000)
    assert bootstrap_margin(first - second, 999, 0.05) == pytest.approx(expected, abs=0.003)


def test_wilcoxons_test_of_two_methods_needs_no_omnibus_test():
    table = agreeing_table(20, A=0.5, B=0.5)
    table["A"] += np.r_[np.linspace(0.08, 0.2, 13), -np.linspace(0.001, 0.007, 7)]
    result = compare(table, test="wilcoxon-holm")
    assert (result.iman_davenport.p > 0.05, result.pairs[0].verdict) == (True, "better")


def test_a_bayesian_verdict_that_chance_could_give_comes_with_a_caution():
    for datasets in (5, 6):
        said = conclusion(compare(agreeing_table(datasets, A=0.9, B=0.5, C=0.1), test="bayesian"))
        assert ("better" in said, "caution" in said) == (True, datasets == 5)
