"""The direction of the metrics that papers and other tools name in their own ways."""

import re

from mlbench.metrics.names import higher_is_better, is_known, our_spelling

# Each pattern must match a whole name, in lower case and without spaces or punctuation. A name
# that the field uses both ways is in none: `Hamming` is a loss in Mulan and a score in MEKA.
_AVERAGE = r"(micro|macro|mi|ma|weighted|samples?|example|instance|label|eb|mean|avg|average)"
_GAIN = (
    r"(f1|f2|f1score|fscore|fmeasure|f1measure|precision|prec|recall|rec|accuracy|acc|jaccard"
    r"|auc|auroc|aucroc|rocauc|auprc|aupr|aucpr|prauc|ap|averageprecision)"
)
_GAINS_TO_ONE = re.compile(
    rf"{_AVERAGE}?{_GAIN}{_AVERAGE}?|map|lrap|avepre|avgpre|aveprec|mif|maf|[co]f1|iou|mrr"
    r"|(subset|hamming|balanced)(accuracy|acc)|hammingscore|emr|exactmatchratio"
    r"|(p|r|rp|psp|psr|psn|ndcg|psndcg|map|f1|precision|recall)(at)?(\d+|k)|ndcg"
)
_COSTS_TO_ONE = re.compile(r"hl|hloss|hamloss|rl|rloss|oe|oneerr|ece|mce|fpr|fnr|errorrate")
_OTHER_GAINS = re.compile(r"mcc|kappa|r2|loglikelihood|throughput|speedup")
_OTHER_COSTS = re.compile(
    r"cov|cvg|nll|bce|crossentropy|negativeloglikelihood|perplexity|mse|rmse|mae|err"
    r"|(peak)?memory([kmg]i?b)?"
)
# The last word says what is measured, as in `margin loss`, and a unit may follow it.
_ENDS_IN_A_COST = re.compile(
    r"(.* )?(loss|logloss|errors?|(run|wall|cpu|fit|train)?time|duration|latency|(milli)?seconds"
    r"|minutes)( (in )?(ms|s|sec|seconds|min|minutes|h|hours))?"
)
# Such a word turns a quantity round, as in scikit-learn's `neg_log_loss`.
REVERSING_WORDS = {
    *("neg", "negative", "negated", "minus", "inv", "inverse"),
    *("reduction", "decrease", "drop", "gain", "saved", "improvement"),
}
# In `1 - error`, `accuracy over time` and `rows/seconds`, the last word is not what is measured.
_RELATING_WORDS = {"1", "per", "over", "vs", "versus", "against", "without"}


def known_direction(name: str) -> bool | None:
    """Tell whether higher is better for a metric of this name, or return None if it is unknown."""
    ours = our_spelling(name)
    if re.match(r"\s*(1\s*)?[-−/]\s*[^\W\d]", name):
        return None
    if is_known(ours):
        return higher_is_better(ours)
    words = _words(name)
    squeezed = words.replace(" ", "")
    if _GAINS_TO_ONE.fullmatch(squeezed) or _OTHER_GAINS.fullmatch(squeezed):
        return True
    if _COSTS_TO_ONE.fullmatch(squeezed) or _OTHER_COSTS.fullmatch(squeezed):
        return False
    is_turned = not REVERSING_WORDS.isdisjoint(words.split())
    # A slash before another word is a ratio, but `test/loss` only says which rows were scored.
    is_ratio = "/" in name and " " in words
    is_relation = is_ratio or not _RELATING_WORDS.isdisjoint(words.split())
    if _ENDS_IN_A_COST.fullmatch(words) and not (is_turned or is_relation):
        return False
    return None


def names_a_fraction(name: str) -> bool:
    """Tell whether this is the field's name for a metric that lies between 0 and 1."""
    squeezed = _words(name).replace(" ", "")
    return bool(_GAINS_TO_ONE.fullmatch(squeezed) or _COSTS_TO_ONE.fullmatch(squeezed))


def _words(name: str) -> str:
    """Reduce a name to its words in lower case, without those that say which rows were scored."""
    words = " ".join(re.findall(r"[^\W_]+", name.casefold()))
    return re.sub(r"^(mean )?(test|val|valid|validation|dev|train|training) (?=.)", "", words)
