"""The methods by name: ours, those that packages register, and the user's own."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from mlbench import methods
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.own.method import OwnMethod

ENTRY_POINT_GROUP = "mlbench.methods"


@dataclass(frozen=True)
class Method:
    """`effort` is roughly its tuned run's time, as a multiple of ML-Fro's."""

    estimator: type[MultiLabelClassifier]
    summary: str
    effort: float
    can_be_saved = True

    def build(self, settings: dict[str, Any]) -> MultiLabelClassifier:
        return self.estimator(**settings)

    def revisions(self) -> dict[str, int]:
        """Return its revision, by its name."""
        return {str(registered_name(self.estimator)): self.estimator.revision}

    def code_hashes(self) -> dict[str, str]:
        """Hash whatever code it runs that is not mlbench's, by its module's name."""
        return {}

    def own_files(self) -> dict[str, bytes]:
        """The files that it needs and that are not installed, by their relative paths."""
        return {}


METHODS = {
    "lrml": Method(methods.LRML, "penalises the singular values after the first theta", 6),
    "ml-trace": Method(methods.MLTrace, "penalises the trace norm", 1.5),
    "ml-fro": Method(methods.MLFro, "penalises the squared Frobenius norm", 1),
    "ml-max": Method(methods.MLMax, "bounds the max-norm", 4),
    "ml-none": Method(methods.MLNone, "has no penalty", 0.6),
    "cplst": Method(methods.CPLST, "ridge regression in a reduced label space", 2.5),
    "leml": Method(methods.LEML, "a predictor of low rank, with penalised factors", 4),
    "max-margin": Method(methods.MaxMargin, "maximum-margin output coding", 25),
    "adml": Method(methods.ADML, "a pair of dictionaries and an SVM for each label", 70),
    "binary-relevance": Method(methods.BinaryRelevance, "logistic regression for each label", 12),
    "classifier-chain": Method(methods.ClassifierChain, "each label also sees those before it", 25),
    "label-powerset": Method(methods.LabelPowerset, "each label set is a class", 40),
    "ml-knn": Method(methods.MLKNN, "Bayes' rule on the neighbours' labels", 8),
    "random-forest": Method(methods.RandomForest, "one forest for all the labels", 80),
    "prior": Method(methods.Prior, "predicts the labels' frequencies", 0.3),
}
SUITES = {"norms": list(METHODS)[:5], "all": list(METHODS)}


def class_reference(cls: type) -> str:
    """Spell a class as "module:Class"."""
    return f"{cls.__module__}:{cls.__qualname__}"


def registered_name(cls: type) -> str | None:
    """Return the name of the method whose class this is, if there is one."""
    return next((name for name, method in METHODS.items() if method.estimator is cls), None)


def named_methods() -> dict[str, Method | OwnMethod]:
    """Ours, then the registered ones. A package cannot take one of our names."""
    registered = {
        entry.name: OwnMethod(f"{entry.module}:{entry.attr}")
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)
        if entry.name not in METHODS and entry.name not in SUITES
    }
    return {**METHODS, **registered}
