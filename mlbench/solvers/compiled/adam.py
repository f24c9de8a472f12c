"""One step of Adam (Kingma and Ba, 2015), in a single pass over the weights."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_FIRST_DECAY, _SECOND_DECAY = np.float32(0.9), np.float32(0.999)
_EPSILON = 1e-8
# The moments of a unit that never fires would decay into slow subnormals.
_NEGLIGIBLE = np.float32(1e-25)


@kernel(fastmath=True)
def adam_step(state: Array, gradient: Array, rate: float, step: int) -> None:
    """Move the weights against their `gradient`, m × k.

    `state` is 3 × m × k: the weights, and the running means of the gradient and of its square.
    It must be contiguous.
    """
    one, zero = np.float32(1), np.float32(0)
    correction = np.sqrt(1 - float(_SECOND_DECAY) ** step)
    length = np.float32(rate * correction / (1 - float(_FIRST_DECAY) ** step))
    epsilon = np.float32(_EPSILON * correction)
    weights, means, squares = state[0].ravel(), state[1].ravel(), state[2].ravel()
    slopes = gradient.ravel()
    for at in range(len(slopes)):
        mean = _FIRST_DECAY * means[at] + (one - _FIRST_DECAY) * slopes[at]
        square = _SECOND_DECAY * squares[at] + (one - _SECOND_DECAY) * slopes[at] * slopes[at]
        means[at] = mean if abs(mean) > _NEGLIGIBLE else zero
        squares[at] = max(square, _NEGLIGIBLE)
        weights[at] -= length * mean / (np.sqrt(square) + epsilon)
