"""Training rows, with the work that fits to them can share."""

from collections.abc import Callable, Hashable, Sequence
from numbers import Number
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.copies import have_copies
from mlbench.data.labels import Labels
from mlbench.data.splits import (
    Split,
    label_splits,
    time_splits,
    with_copies_apart,
    with_groups_apart,
)

Result = TypeVar("Result")


class TrainingRows:
    """The data that an estimator is trained on, with a cache of work that depends on it.

    All the candidates of a search get the same object, so nothing may write to its arrays.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (n_samples, n_features)
        The features, as float64.
    Y : ndarray or sparse matrix of shape (n_samples, n_labels), or Labels
        The labels, as booleans. The attribute `Y` is always a dense array, made on first use.
    mask : ndarray of shape (n_samples, n_labels) or None, default=None
        Which labels are known, if not all are. `Labels` bring their own.
    groups, times : ndarray of shape (n_samples,) or None, default=None
        Each row's group and time, if the dataset has them. `split` honours them.
    copies : ndarray of shape (n_samples,) or None, default=None
        A number that only the copies of one example share, if some row has a copy.
    spellings : sequence of sequences of str, default=()
        The text that each column of X stands for, in lower case, with a space wherever a word
        starts or ends. They are listed field by field: the named columns, and then each column
        of free text. A run gives them to a method whose `reads_label_texts` is true, if the labels
        or the rows have texts.

    Attributes
    ----------
    labels : Labels
        The labels as they are held: `labels.present` is a CSR matrix of booleans.
    n_warm_starts : int
        How often `get_warm_start` has had a point to give. A budget judges drafts' times by it.

    Examples
    --------
    >>> import numpy as np
    >>> from mlbench import TrainingRows
    >>> def column_norms(rows, order):
    ...     print("computing")
    ...     return np.linalg.norm(rows.X, order, axis=0)
    >>> rows = TrainingRows(np.array([[3.0], [4.0]]), np.array([[True], [False]]))
    >>> rows.cached(column_norms, 2)
    computing
    array([5.])
    >>> rows.cached(column_norms, 2)
    array([5.])
    """

    def __init__(
        self,
        X: Matrix,
        Y: Matrix | Labels,
        mask: Array | None = None,
        groups: Array | None = None,
        times: Array | None = None,
        copies: Array | None = None,
        spellings: Sequence[Sequence[str]] = (),
    ) -> None:
        self.X = X
        self.labels = Y if isinstance(Y, Labels) else Labels.of(Y, mask)
        self.groups = groups
        self.times = times
        self.copies = copies
        self.spellings = spellings
        # Both hold, for each function, its last key and its last result.
        self._cache: dict[Callable[..., Any], tuple[Hashable, Any]] = {}
        self._warm_starts: dict[Callable[..., Any], tuple[Hashable, Any]] = {}
        self.n_warm_starts = 0

    @property
    def Y(self) -> Array:
        """The labels as a boolean array, rows × labels."""
        return self.labels.dense

    @property
    def mask(self) -> Array | None:
        """A boolean array that marks the known labels, or None if all are known."""
        return self.labels.mask

    @property
    def are_independent(self) -> bool:
        """Whether most rows may be held out alone: no copy, group or future gives them away."""
        if self.groups is not None or self.times is not None:
            return False
        return self.copies is None or bool(have_copies(self.copies).mean() < 0.5)

    def take(self, positions: Array) -> "TrainingRows":
        """Return some of the rows, with an empty cache.

        Parameters
        ----------
        positions : ndarray of int
            Their positions, which may repeat.

        Returns
        -------
        TrainingRows
            A copy of those rows.
        """
        groups, times, copies = (
            None if column is None else column[positions]
            for column in (self.groups, self.times, self.copies)
        )
        labels = self.labels.take(positions)
        return TrainingRows(self.X[positions], labels, None, groups, times, copies, self.spellings)

    def with_labels(self, Y: Matrix | Labels, X: Matrix | None = None) -> "TrainingRows":
        """Return the same rows with other labels, and an empty cache.

        Parameters
        ----------
        Y : ndarray or sparse matrix of shape (n_samples, n_other_labels), or Labels
            The labels, as booleans. All the cells of a matrix count as known.
        X : ndarray, CSR matrix or None, default=None
            Other features for these rows, if they change too.

        Returns
        -------
        TrainingRows
            It has the same groups, times and copies.
        """
        features, spellings = (self.X, self.spellings) if X is None else (X, ())
        return TrainingRows(features, Y, None, self.groups, self.times, self.copies, spellings)

    def split(self, n_folds: int, seed: int) -> list[Split]:
        """Make folds for a method that holds rows out by itself, as to stop early.

        Labels are spread evenly, neither a group nor the copies of a row are ever parted, and a
        fold follows its training rows in time. The first fold then has the longest past.

        Parameters
        ----------
        n_folds : int
            The number of folds. There are fewer, or none, if rows, groups or times are too few.
        seed : int
            Seeds the choice.

        Returns
        -------
        list of (ndarray, ndarray)
            The positions of each fold's training rows, and of its held-out ones.
        """
        if self.times is not None:
            n_folds = min(n_folds, len(np.unique(self.times)) - 1)
            splits = time_splits(self.times, n_folds)[::-1]
            if self.groups is not None:
                splits = [with_groups_apart(split, self.groups, seed) for split in splits]
        else:
            groups = self.copies if self.groups is None else self.groups
            n_groups = len(self.labels) if groups is None else len(np.unique(groups))
            splits = label_splits(self.labels.present, groups, min(n_folds, n_groups), seed)
        splits = [with_copies_apart(split, self.copies) for split in splits]
        return [(train, test) for train, test in splits if train.size and test.size]

    def cached(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function(rows, *arguments)`, unless its last call had the same arguments.

        Only each function's last result is kept. The function can see nothing but the rows and
        the arguments, so a result is never reused for another setting.

        Parameters
        ----------
        function : function
            A function at the top level of a module; not a method, a lambda or a closure.
        *arguments : numbers, text, None, classes, or tuples of them
            All that the result depends on, beside the rows.

        Returns
        -------
        object
            The function's result. It is shared, so it must not be changed.

        Raises
        ------
        TypeError
            If the function or an argument could hide a setting.
        """
        is_plain = isinstance(function, FunctionType) and not function.__closure__
        if not is_plain or function.__name__ == "<lambda>":
            raise TypeError(
                "cached takes a function from the top level of a module, and not a method, a "
                "lambda or a closure. Pass all that it needs as arguments."
            )
        key = _cache_key(arguments)
        if function not in self._cache or self._cache[function][0] != key:
            # The old result goes first, so that two are never in memory at once.
            self._cache.pop(function, None)
            self._cache[function] = key, function(self, *arguments)
        return self._cache[function][1]

    def _forget_shared_work(self) -> None:
        self._cache.clear()
        self._warm_starts.clear()

    def get_warm_start(self, solver: Callable[..., Any], problem: Hashable) -> Any:
        """Return the point that a solver last reached. Only a draft may start from it.

        Parameters
        ----------
        solver : function
            The solver.
        problem : hashable
            Whatever must be unchanged for that point to be a good start.

        Returns
        -------
        object or None
            The point, or None if the solver's last problem was another.
        """
        last_problem, point = self._warm_starts.get(solver, (None, None))
        if last_problem != problem or point is None:
            return None
        self.n_warm_starts += 1
        return point

    def set_warm_start(self, solver: Callable[..., Any], problem: Hashable, point: Any) -> None:
        """Keep the point that a solver reached, in place of its last.

        Parameters
        ----------
        solver : function
            The solver.
        problem : hashable
            As for `get_warm_start`.
        point : object
            The point.
        """
        self._warm_starts[solver] = problem, point


def mixed_rows(rows: TrainingRows, mix: float) -> TrainingRows:
    """Turn rows whose X is `TextRows` into those of a matrix, with an empty cache."""
    mixed = rows.with_labels(rows.labels, rows.X.mixed(mix))
    if not mix:  # a vector's places spell nothing
        mixed.spellings = rows.spellings
    return mixed


def _cache_key(argument: Any) -> Hashable:
    """Pair each value with its type, since 1 and 1.0 can be different settings."""
    if isinstance(argument, tuple):
        return tuple(map(_cache_key, argument))
    if not isinstance(argument, Number | np.bool_ | str | type | None):
        raise TypeError(
            "cached takes numbers, text, None, classes and tuples of them as arguments, but it "
            f"got a {type(argument).__name__}, which could change unseen. Let the function "
            "compute it."
        )
    return type(argument), argument
