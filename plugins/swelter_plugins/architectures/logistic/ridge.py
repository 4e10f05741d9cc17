"""Ridge logistic regression along a path of penalties, without copying the fields.

The objective is the class-weighted mean cross-entropy (for degrees, half the squared error) plus
``penalty / 2`` times the sum of the squared coefficients, those of cells counted once for each cell
of a field. A whole field is then penalised like one scalar, so that the fit does not depend on the
grid's resolution, and thousands of cells cannot force a penalty that silences the land and CO2.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from swelter.extension.inputs import Floats, Inputs
from swelter.extension.loss import ClassTargets, Targets
from swelter.extension.networks.member import Weights
from swelter.util.reductions import one_blas_thread

Vector = NDArray[np.float64]

PENALTIES = np.logspace(0, -7, 15)
"""From strong to weak, each fit starting from the one before."""
STOP_RATIO = 1.01
"""The path ends where the validation loss is this many times its minimum."""
PATH_TOLERANCE, FINAL_TOLERANCE = 1e-5, 1e-7
"""A fit ends when a step gains fewer nats than this: along the path, and at the chosen penalty."""
BLOCK_VALUES = 2**18
"""A block of days stays in the cache between its product with the coefficients and its gradient."""


def fit(inputs: Inputs, train: Targets, validation: Targets) -> Weights:
    """Return the weights under the penalty that gives the least validation loss."""
    # The training loop reports inputs that are not finite.
    with one_blas_thread(), np.errstate(invalid="ignore"):
        fitting, held_out = RidgeProblem(inputs, train), RidgeProblem(inputs, validation)
        coefficients = np.zeros(fitting.size)
        best = (np.inf, coefficients, PENALTIES[0])
        for penalty in PENALTIES:
            coefficients = fitting.solve(coefficients, penalty, PATH_TOLERANCE)
            loss, _ = held_out.objective(coefficients, 0)
            if loss < best[0]:
                best = (loss, coefficients, penalty)
            elif not loss < STOP_RATIO * best[0]:
                break
        _, coefficients, penalty = best
        coefficients = fitting.solve(coefficients, penalty, FINAL_TOLERANCE)
        intercept, scalars, fields = fitting.split(coefficients)
    fields = fields.reshape(inputs.fields.shape[1:])
    weights = {"intercept": intercept, "scalars": scalars, "fields": fields, "penalty": penalty}
    return {name: np.asarray(value, np.float32) for name, value in weights.items()}


class RidgeProblem:
    """Some days as rows of a design matrix: one, the scalars, and the scaled cells."""

    def __init__(self, inputs: Inputs, targets: Targets) -> None:
        self.days, first, repeats = np.unique(targets.days, return_index=True, return_counts=True)
        self.logistic = isinstance(targets, ClassTargets)
        observed = targets.extreme if isinstance(targets, ClassTargets) else targets.anomaly
        self.observed = observed[first]
        self.weight = targets.weight[first] * repeats / targets.weight.sum(dtype=np.float64)
        self.scalars = np.asarray(inputs.scalars[self.days], np.float64)
        self.fields = np.asarray(inputs.fields)
        self.scale = 1 / np.sqrt(np.prod(inputs.fields.shape[2:]))
        self.size = 1 + self.scalars.shape[1] + self.fields[0].size

    def split(self, coefficients: Vector) -> tuple[float, Vector, Floats]:
        """Return the intercept, and the coefficients of the scalars and of the unscaled cells."""
        intercept, scalars, fields = np.split(coefficients, [1, 1 + self.scalars.shape[1]])
        return intercept[0], scalars, (self.scale * fields).astype(np.float32)

    def solve(self, start: Vector, penalty: float, tolerance: float) -> Vector:
        """Minimise the objective."""
        options = {"maxcor": 20, "ftol": tolerance, "gtol": 0, "maxiter": 1000}
        return minimize(self.objective, start, (penalty,), "L-BFGS-B", jac=True, options=options).x

    def objective(self, coefficients: Vector, penalty: float) -> tuple[float, Vector]:
        """Return the penalised loss and its gradient."""
        intercept, scalars, fields = self.split(coefficients)
        output = intercept + self.scalars @ scalars
        residuals, by_cell = np.empty_like(output), np.zeros_like(fields)
        for rows, block in self.blocks():
            output[rows] += block @ fields
            expected = expit(output[rows]) if self.logistic else output[rows]
            residuals[rows] = self.weight[rows] * (expected - self.observed[rows])
            by_cell += residuals[rows].astype(np.float32) @ block
        if self.logistic:
            loss = self.weight @ np.logaddexp(0, (1 - 2 * self.observed) * output)
        else:
            loss = self.weight @ (output - self.observed) ** 2 / 2
        gradient = np.concatenate(
            [[residuals.sum()], residuals @ self.scalars, self.scale * by_cell]
        )
        gradient[1:] += penalty * coefficients[1:]
        return loss + penalty / 2 * coefficients[1:] @ coefficients[1:], gradient

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield rows and their cells; consecutive days, the usual case, are not copied."""
        step = max(BLOCK_VALUES // self.fields[0].size, 1)
        for first in range(0, len(self.days), step):
            days = self.days[first : first + step]
            consecutive = days[-1] - days[0] == len(days) - 1
            block = self.fields[days[0] : days[-1] + 1] if consecutive else self.fields[days]
            yield slice(first, first + step), block.reshape(len(days), -1)
