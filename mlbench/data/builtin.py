"""Small generated datasets that need no download.

They use RandomState, whose stream NumPy has frozen, and rounded features, so that their
content is the same on every machine.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.data.contents import assemble
from mlbench.data.dataset import Dataset, dataset_of

# Some rows' features and labels.
Half = tuple[Array, Array]
TEST_ROWS = 600
_N_DIGIT_IMAGES = 1797


@dataclass(frozen=True)
class Builtin:
    """A generated dataset: what it is, and the function that makes its two halves."""

    description: str
    make: Callable[[], tuple[Half, Half]]


def digit_sources(rows: int, most: int, seed: int) -> tuple[Array, Array]:
    """Choose the images overlaid in each training and each test row, from disjoint pools.

    Each result is rows × `most` image indices. A row with fewer images repeats its first.
    """
    random = np.random.RandomState(seed)
    pools = np.array_split(random.permutation(_N_DIGIT_IMAGES), 2)
    halves = []
    for pool, count in zip(pools, (rows, TEST_ROWS), strict=True):
        chosen = random.choice(pool, (count, most))
        used = np.arange(most) < random.randint(2, most + 1, (count, 1))
        halves.append(np.where(used, chosen, chosen[:, :1]))
    return halves[0], halves[1]


def overlaid_digits(rows: int, most: int, noise: float, seed: int) -> tuple[Half, Half]:
    """Overlay 2 to `most` of scikit-learn's 8 × 8 digits; the labels are the digits present."""
    from sklearn.datasets import load_digits  # slow to import, and needed only here

    images, digits = load_digits(return_X_y=True)
    random = np.random.RandomState(seed + 1)

    def overlay(sources: Array) -> Half:
        pixels = images[sources].max(axis=1)
        pixels = np.clip(pixels + noise * random.standard_normal(pixels.shape), 0, 16)
        return pixels.round(), np.eye(10)[digits[sources]].max(axis=1)

    train, test = digit_sources(rows, most, seed)
    return overlay(train), overlay(test)


def low_rank(
    rows: int, features: int, labels: int, rank: int, noise: float, seed: int, density: float = 1.0
) -> tuple[Half, Half]:
    """Draw X, then threshold XW + noise, where W (features × labels) has the given rank.

    Each label's signal has unit variance, and each label is true for 5% to 35% of the rows.
    """
    random = np.random.RandomState(seed)
    shape = (rows + TEST_ROWS, features)
    X = (random.standard_normal(shape) * (random.uniform(size=shape) < density)).round(3)
    signal = X @ random.standard_normal((features, rank)) @ random.standard_normal((rank, labels))
    noisy = signal / signal[:rows].std(axis=0) + noise * random.standard_normal(signal.shape)
    # A standard normal exceeds 0.39 in 35% of draws, and 1.64 in 5%.
    thresholds = np.hypot(1, noise) * random.uniform(0.39, 1.64, labels)
    Y = noisy > thresholds
    return (X[:rows], Y[:rows]), (X[rows:], Y[rows:])


BUILTIN = {
    "digits-pairs": Builtin(
        "generated: two handwritten digits overlaid",
        partial(overlaid_digits, rows=900, most=2, noise=0, seed=10),
    ),
    "digits-crowded": Builtin(
        "generated: two to four handwritten digits overlaid",
        partial(overlaid_digits, rows=900, most=4, noise=0, seed=20),
    ),
    "digits-noisy": Builtin(
        "generated: two or three handwritten digits overlaid, with noise",
        partial(overlaid_digits, rows=600, most=3, noise=4, seed=30),
    ),
    "digits-few": Builtin(
        "generated: two handwritten digits overlaid, few training rows",
        partial(overlaid_digits, rows=150, most=2, noise=0, seed=40),
    ),
    "rank2-tall": Builtin(
        "generated: a linear model of rank 2",
        partial(low_rank, rows=600, features=40, labels=20, rank=2, noise=0.7, seed=50),
    ),
    "rank5-noisy": Builtin(
        "generated: a linear model of rank 5, with heavy noise",
        partial(low_rank, rows=500, features=80, labels=40, rank=5, noise=1.2, seed=60),
    ),
    "rank4-wide": Builtin(
        "generated: a linear model of rank 4, with more features than rows",
        partial(low_rank, rows=180, features=240, labels=30, rank=4, noise=0.3, seed=70),
    ),
    "rank10-sparse": Builtin(
        "generated: a linear model of rank 10, with sparse features",
        partial(
            low_rank, rows=800, features=200, labels=50, rank=10, noise=0.5, seed=80, density=0.1
        ),
    ),
}


def generated(name: str, train: Half, test: Half) -> Dataset:
    """Make a dataset of synthetic training and test rows."""
    return replace(dataset_of(assemble([], [train, test]), name), generated=True)
