"""AdamW (Loshchilov and Hutter 2019) on one vector, in one pass over it."""

import numba
import numpy as np

from swelter.attribution.training.learner import BETAS, EPSILON
from swelter.extension.inputs import Floats

FADED = np.float32(1e-30)
"""A dead unit's momentum is cut off here. Below 1e-38 some processors crawl."""


class AdamW:
    """The moments of some parameters' gradients."""

    def __init__(self, parameters: Floats, gradients: Floats) -> None:
        self.vectors = parameters, gradients, np.zeros_like(parameters), np.zeros_like(parameters)
        self.steps = 0

    def step(self, learning_rate: float, weight_decay: float) -> None:
        """Move the parameters, and set the gradients to zero."""
        self.steps += 1
        first, second = 1 - BETAS[0] ** self.steps, (1 - BETAS[1] ** self.steps) ** 0.5
        rate, kept = learning_rate * second / first, 1 - learning_rate * weight_decay
        _step(*self.vectors, 1 - BETAS[0], 1 - BETAS[1], rate, kept, EPSILON * second)


@numba.njit(f"void({'f4[::1], ' * 4}f4, f4, f4, f4, f4)", cache=True, error_model="numpy")
def _step(
    parameters: Floats,
    gradients: Floats,
    means: Floats,
    squares: Floats,
    of_mean: float,
    of_square: float,
    rate: float,
    kept: float,
    epsilon: float,
) -> None:
    for i in range(len(parameters)):
        gradient = gradients[i]
        mean = means[i] + of_mean * (gradient - means[i])
        square = squares[i] + of_square * (gradient * gradient - squares[i])
        parameters[i] = kept * parameters[i] - rate * mean / (np.sqrt(square) + epsilon)
        means[i], squares[i] = np.float32(0) if abs(mean) < FADED else mean, square
        gradients[i] = 0
