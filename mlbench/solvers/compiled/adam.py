"""One step of Adam (Kingma and Ba, 2015), in a single pass over the weights."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_FIRST_DECAY, _SECOND_DECAY = np.float32(0.9), np.float32(0.999)
_EPSILON = 1e-8
# The moments of a unit that never fires would decay into slow subnormals.
_NEGLIGIBLE = np.float32(1e-25)


@kernel(fastmath=True)
def adam_step(state: Array, rows: Array, gradient: Array, rate: float, step: int) -> None:
    """Move some rows of the weights against their `gradient`, which has a row for each.

    `state` is 3 × m × k: the weights, and the running means of the gradient and of its square.
    """
    one, zero = np.float32(1), np.float32(0)
    correction = np.sqrt(1 - float(_SECOND_DECAY) ** step)
    length = np.float32(rate * correction / (1 - float(_FIRST_DECAY) ** step))
    epsilon = np.float32(_EPSILON * correction)
    for at in range(len(rows)):
        weights, means, squares = state[0, rows[at]], state[1, rows[at]], state[2, rows[at]]
        slopes = gradient[at]
        for k in range(len(slopes)):
            mean = _FIRST_DECAY * means[k] + (one - _FIRST_DECAY) * slopes[k]
            square = _SECOND_DECAY * squares[k] + (one - _SECOND_DECAY) * slopes[k] * slopes[k]
            means[k] = mean if abs(mean) > _NEGLIGIBLE else zero
            squares[k] = max(square, _NEGLIGIBLE)
            weights[k] -= length * mean / (np.sqrt(square) + epsilon)
