"""The methods, as scikit-learn estimators, each with its search space."""

from mlbench.methods.baselines.prior import Prior
from mlbench.methods.baselines.transformations import (
    BinaryRelevance,
    ClassifierChain,
    LabelPowerset,
)
from mlbench.methods.coding.adml import ADML
from mlbench.methods.coding.max_margin import MaxMargin
from mlbench.methods.linear.cplst import CPLST
from mlbench.methods.linear.frobenius import MLFro, MLNone
from mlbench.methods.linear.leml import LEML
from mlbench.methods.linear.lrml import LRML, MLTrace
from mlbench.methods.linear.ml_max import MLMax
from mlbench.methods.neighbours.ml_knn import MLKNN
from mlbench.methods.trees.forest import RandomForest

__all__ = [
    "ADML",
    "CPLST",
    "LEML",
    "LRML",
    "MLKNN",
    "BinaryRelevance",
    "ClassifierChain",
    "LabelPowerset",
    "MLFro",
    "MLMax",
    "MLNone",
    "MLTrace",
    "MaxMargin",
    "Prior",
    "RandomForest",
]
