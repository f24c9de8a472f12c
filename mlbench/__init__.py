"""Benchmark multi-label classifiers and test whether their differences are real."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlbench._utils.version import __version__ as __version__

if TYPE_CHECKING:
    from mlbench._utils.errors import InputError
    from mlbench.api.check import CheckResult, check
    from mlbench.api.compare import Comparison, compare
    from mlbench.api.curve import Curve, curve
    from mlbench.api.inspect import Inspection, inspect
    from mlbench.api.results import Results, load_results
    from mlbench.api.run import run
    from mlbench.api.train import train
    from mlbench.data.dataset import Dataset
    from mlbench.data.loading import load_dataset
    from mlbench.estimator.base import MultiLabelClassifier, ProbabilityClassifier, TakesMask
    from mlbench.estimator.constraints import Constraint
    from mlbench.estimator.rows import TrainingRows
    from mlbench.estimator.space import SearchRange
    from mlbench.methods.adml import ADML
    from mlbench.methods.baselines.binary_relevance import BinaryRelevance, ClassifierChain
    from mlbench.methods.baselines.ecc import ECC
    from mlbench.methods.baselines.label_powerset import LabelPowerset
    from mlbench.methods.baselines.label_tree import LabelTree
    from mlbench.methods.baselines.prior import Prior
    from mlbench.methods.baselines.rakel import RAkEL
    from mlbench.methods.fine_tune import FineTune
    from mlbench.methods.lift import LIFT
    from mlbench.methods.linear.glocal import GLOCAL
    from mlbench.methods.linear.llsf import LLSF
    from mlbench.methods.linear.low_rank import CPLST, LEML
    from mlbench.methods.linear.lrml import LRML
    from mlbench.methods.linear.ml_fro import MLFro
    from mlbench.methods.linear.norms import MLMax, MLNone, MLTrace
    from mlbench.methods.max_margin import MaxMargin
    from mlbench.methods.mlp import MLP
    from mlbench.methods.neighbours import MLKNN
    from mlbench.methods.objects import with_inputs
    from mlbench.methods.stack import Stack
    from mlbench.methods.trees.adaboost import AdaBoostMH
    from mlbench.methods.trees.forest import ExtraTrees, RandomForest
    from mlbench.methods.trees.gradient_boosting import GradientBoosting
    from mlbench.metrics import evaluate
    from mlbench.training.model import Model, load_model

__all__ = [
    "ADML",
    "CPLST",
    "ECC",
    "GLOCAL",
    "LEML",
    "LIFT",
    "LLSF",
    "LRML",
    "MLKNN",
    "MLP",
    "AdaBoostMH",
    "BinaryRelevance",
    "CheckResult",
    "ClassifierChain",
    "Comparison",
    "Constraint",
    "Curve",
    "Dataset",
    "ExtraTrees",
    "FineTune",
    "GradientBoosting",
    "InputError",
    "Inspection",
    "LabelPowerset",
    "LabelTree",
    "MLFro",
    "MLMax",
    "MLNone",
    "MLTrace",
    "MaxMargin",
    "Model",
    "MultiLabelClassifier",
    "Prior",
    "ProbabilityClassifier",
    "RAkEL",
    "RandomForest",
    "Results",
    "SearchRange",
    "Stack",
    "TakesMask",
    "TrainingRows",
    "check",
    "compare",
    "curve",
    "evaluate",
    "inspect",
    "load_dataset",
    "load_model",
    "load_results",
    "run",
    "train",
    "with_inputs",
]

# Loaded on first use, so that `mlbench --help` does not wait for NumPy and scikit-learn.
# The other names are estimators.
_HOME = {
    "run": "api.run",
    "train": "api.train",
    "inspect": "api.inspect",
    "Inspection": "api.inspect",
    "Results": "api.results",
    "load_results": "api.results",
    "Constraint": "estimator.constraints",
    "MultiLabelClassifier": "estimator.base",
    "ProbabilityClassifier": "estimator.base",
    "SearchRange": "estimator.space",
    "TakesMask": "estimator.base",
    "TrainingRows": "estimator.rows",
    "check": "api.check",
    "CheckResult": "api.check",
    "Comparison": "api.compare",
    "compare": "api.compare",
    "Curve": "api.curve",
    "curve": "api.curve",
    "Dataset": "data.dataset",
    "InputError": "_utils.errors",
    "evaluate": "metrics",
    "load_dataset": "data.loading",
    "Model": "training.model",
    "load_model": "training.model",
    "with_inputs": "methods.objects",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mlbench' has no attribute {name!r}")
    return getattr(import_module(f"mlbench.{_HOME.get(name, 'methods')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
