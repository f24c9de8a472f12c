"""The methods by name: ours, and those that packages register."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from mlbench._utils.errors import InputError
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.introspection import with_params
from mlbench.methods.own.importing import Reference
from mlbench.methods.own.method import OwnMethod

ENTRY_POINT_GROUP = "mlbench.methods"


@dataclass(frozen=True)
class Method:
    """A built-in method.

    Parameters
    ----------
    location : str or class
        Its class as "module:Class", below `mlbench.methods`, or else the class itself. The module
        is imported when it is first needed.
    summary : str
        What it is, in a few words.
    effort : float
        Its tuned run's usual time as a multiple of ML-Fro's, from `python -m benchmarks.efforts`.
        It only makes the longest runs start first. The true multiple varies over tenfold with the
        data's shape, so it is never shown to a user.
    libraries : tuple of str, default=()
        The packages whose versions its numbers depend on, beside NumPy, SciPy and scikit-learn.
    """

    location: str | type[MultiLabelClassifier]
    summary: str
    effort: float
    libraries: tuple[str, ...] = ()

    @property
    def class_reference(self) -> str:
        """Its class, spelt as "module:Class"."""
        if isinstance(self.location, str):
            return f"mlbench.methods.{self.location}"
        return class_reference(self.location)

    @property
    def estimator(self) -> type[MultiLabelClassifier]:
        """Its class."""
        if isinstance(self.location, str):
            return resolve_name(self.class_reference)
        return self.location

    def build(self, settings: dict[str, Any]) -> MultiLabelClassifier:
        """Make its estimator, with these settings."""
        estimator = self.estimator()
        others = {}
        for key, value in settings.items():
            # The user's estimators are set first, so that settings such as base__C can reach them.
            if isinstance(value, Reference):
                estimator.set_params(**{key: value.create()})
            else:
                others[key] = value
        return with_params(estimator, others)


METHODS = {
    "lrml": Method("linear.lrml:LRML", "penalises the singular values after the first theta", 6),
    "ml-trace": Method("linear.norms:MLTrace", "penalises the trace norm", 1.5),
    "ml-fro": Method("linear.ml_fro:MLFro", "penalises the squared Frobenius norm", 1),
    "ml-max": Method("linear.norms:MLMax", "bounds the max-norm", 4),
    "ml-none": Method("linear.norms:MLNone", "has no penalty", 0.6),
    "cplst": Method("linear.low_rank:CPLST", "ridge regression in a reduced label space", 2.5),
    "leml": Method("linear.low_rank:LEML", "a predictor of low rank, with penalised factors", 4),
    "max-margin": Method("max_margin:MaxMargin", "maximum-margin output coding", 25),
    "adml": Method("adml:ADML", "a pair of dictionaries and an SVM for each label", 70),
    "binary-relevance": Method(
        "baselines.binary_relevance:BinaryRelevance", "logistic regression for each label", 12
    ),
    "classifier-chain": Method(
        "baselines.binary_relevance:ClassifierChain", "each label also sees those before it", 25
    ),
    "label-powerset": Method(
        "baselines.label_powerset:LabelPowerset", "each label set is a class", 40
    ),
    "ml-knn": Method("neighbours:MLKNN", "Bayes' rule on the neighbours' labels", 8),
    "random-forest": Method("trees.forest:RandomForest", "one forest for all the labels", 80),
    "extra-trees": Method("trees.forest:ExtraTrees", "a forest with random cuts", 80),
    "gradient-boosting": Method(
        "trees.gradient_boosting:GradientBoosting", "boosted trees for each label", 600
    ),
    "adaboost-mh": Method("trees.adaboost:AdaBoostMH", "boosted stumps that labels share", 300),
    "mlp": Method("mlp:MLP", "a network with one hidden layer", 200),
    "ecc": Method("baselines.ecc:ECC", "an ensemble of chains in random orders", 120),
    "rakel": Method("baselines.rakel:RAkEL", "label powersets on random sets of labels", 120),
    "lift": Method("lift:LIFT", "distances to each label's own cluster centres", 200),
    "llsf": Method("linear.llsf:LLSF", "sparse weights, shared by correlated labels", 40),
    "glocal": Method("linear.glocal:GLOCAL", "latent labels, with learnt correlations", 60),
    "label-tree": Method("baselines.label_tree:LabelTree", "a probabilistic label tree", 12),
    "stack": Method("stack:Stack", "a second model on several methods' scores", 300, ("lightgbm",)),
    "fine-tune": Method("fine_tune:FineTune", "trains a pretrained encoder of text", 100_000),
    "prior": Method("baselines.prior:Prior", "predicts the labels' frequencies", 0.3),
}
# A method with some settings, under a name of its own.
SHORT_NAMES = {"kernel-ridge": ("ml-fro", {"kernel": "rbf"})}
SUITES = {
    "quick": ["ml-fro", "kernel-ridge", "binary-relevance", "ml-knn", "prior"],
    "classic": ["binary-relevance", "classifier-chain", "label-powerset", "ml-knn", "ecc", "rakel"],
    "strong": ["kernel-ridge", "random-forest", "mlp", "stack"],
    "trees": ["random-forest", "extra-trees", "gradient-boosting", "adaboost-mh"],
    "norms": ["lrml", "ml-trace", "ml-fro", "ml-max", "ml-none"],
    # Fine-tuning needs raw text and an encoder.
    "all": [name for name in (*METHODS, *SHORT_NAMES) if name != "fine-tune"],
}
# Each family's methods, and when to use it. A method that is in none is listed under "other".
FAMILIES = {
    "stacking": (["stack"], "when you want the best tagger, and have time for several methods"),
    "kernels and networks": (
        ["kernel-ridge", "mlp"],
        "when you want one strong model; try kernel-ridge first",
    ),
    "pretrained": (
        ["fine-tune"],
        "for raw text, given a GPU or time; it needs encoder=MODEL",
    ),
    "trees": (SUITES["trees"], "for tables with mixed columns, or with a few decisive features"),
    "linear": (
        [*SUITES["norms"], "llsf"],
        "for wide or sparse data, and for weights that can be read",
    ),
    "label embeddings": (
        ["cplst", "leml", "glocal", "max-margin", "adml"],
        "for many related labels; leml and glocal can also learn when some labels are unknown",
    ),
    "transformations": (
        ["binary-relevance", "classifier-chain", "ecc", "label-powerset", "rakel", "label-tree"],
        "as the baselines that reviewers expect; all but label-tree take a base= learner",
    ),
    "neighbours": (["ml-knn", "lift"], "for dense features in which distances mean something"),
    "floor": (["prior"], "to see how much any method has learnt"),
}


def is_built_in(name: str) -> bool:
    """Tell whether one of our methods or suites has this name."""
    return name in METHODS or name in SHORT_NAMES or name in SUITES


def registered_methods() -> dict[str, OwnMethod]:
    """Return the methods that installed packages register, by name. None is imported."""
    entries = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)
    return {entry.name: OwnMethod(f"{entry.module}:{entry.attr}") for entry in entries}


def named_methods(registered: dict[str, OwnMethod] | None = None) -> dict[str, Method | OwnMethod]:
    """Return our methods, then the registered ones that have names of their own.

    Finding those reads every installed package's metadata, so a caller that has them gives them.
    """
    if registered is None:
        registered = registered_methods()
    methods: dict[str, Method | OwnMethod] = dict(METHODS)
    for name, method in registered.items():
        if not is_built_in(name):
            methods[name] = method
    return methods


def class_reference(cls: type) -> str:
    """Spell a class as "module:Class"."""
    return f"{cls.__module__}:{cls.__qualname__}"


def built_in_name(cls: type) -> str | None:
    """Return the name of the built-in method whose class this is, if there is one."""
    reference = class_reference(cls)
    for name, method in METHODS.items():
        if method.class_reference == reference:
            return name
    return None


def registered_name(cls: type) -> str | None:
    """Return the name of the built-in or registered method whose class this is, if there is one."""
    built_in = built_in_name(cls)
    if built_in:
        return built_in
    for name, method in registered_methods().items():
        module, _, _ = method.reference.partition(":")
        # A package that was never imported did not make this class, and is left unimported.
        if is_built_in(name) or module not in sys.modules:
            continue
        with suppress(InputError):
            if type(method.build({})) is cls:
                return name
    return None


def revisions_of(estimator: MultiLabelClassifier) -> dict[str, int]:
    """Return the revisions of the built-in methods that an estimator is, extends or is made of."""
    revisions = {}
    for cls in type(estimator).__mro__:
        name = built_in_name(cls)
        if name and issubclass(cls, MultiLabelClassifier):
            revisions[name] = cls.revision
    for member in estimator.get_members():
        revisions |= revisions_of(member)
    return revisions


def revisions_within_reach(method: OwnMethod) -> dict[str, int]:
    """Return the revisions of all our methods, if the user's code imports mlbench and may use any.

    Those at 1 are left out, so that a new method in mlbench keeps the user's runs.
    """
    if not method.uses_mlbench:
        return {}
    revisions = {name: built_in.estimator.revision for name, built_in in METHODS.items()}
    return {name: revision for name, revision in revisions.items() if revision > 1}
