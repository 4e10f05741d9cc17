"""Ridge logistic regression along a ladder of penalties, reading the fields where they lie.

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
from swelter.extension.loss import Examples, Labelled
from swelter.extension.networks.member import Weights
from swelter.util.reductions import one_blas_thread

Vector = NDArray[np.float64]

PENALTIES = np.logspace(0, -7, 15)
"""From strong to weak, each fit starting from the one before."""
TURNED = 1.01
"""The ladder ends where the validation loss is this many times its least."""
ROUGH, FINE = 1e-5, 1e-7
"""A fit ends when a step gains less than this, in nats: on the ladder, and for the chosen rung."""
BLOCK_VALUES = 2**18
"""A block of days stays in the cache between its product with the coefficients and its gradient."""


def fit(inputs: Inputs, train: Examples, validation: Examples) -> Weights:
    """Return the weights under the penalty that gives the least validation loss."""
    # The training loop reports inputs that are not finite.
    with one_blas_thread(), np.errstate(invalid="ignore"):
        fitting, held_out = Design(inputs, train), Design(inputs, validation)
        coefficients = np.zeros(fitting.size)
        best = (np.inf, coefficients, PENALTIES[0])
        for penalty in PENALTIES:
            coefficients = fitting.solve(coefficients, penalty, ROUGH)
            loss, _ = held_out.objective(coefficients, 0)
            if loss < best[0]:
                best = (loss, coefficients, penalty)
            elif not loss < TURNED * best[0]:
                break
        _, coefficients, penalty = best
        intercept, scalars, fields = fitting.split(fitting.solve(coefficients, penalty, FINE))
    fields = fields.reshape(inputs.fields.shape[1:])
    weights = {"intercept": intercept, "scalars": scalars, "fields": fields, "penalty": penalty}
    return {name: np.asarray(value, np.float32) for name, value in weights.items()}


class Design:
    """Some days as rows of a design matrix: one, the scalars, and the scaled cells."""

    def __init__(self, inputs: Inputs, labelled: Examples) -> None:
        self.days, first, repeats = np.unique(labelled.days, return_index=True, return_counts=True)
        self.logistic = isinstance(labelled, Labelled)
        observed = labelled.extreme if isinstance(labelled, Labelled) else labelled.anomaly
        self.observed = observed[first]
        self.weight = labelled.weight[first] * repeats / labelled.weight.sum(dtype=np.float64)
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
        slopes, by_cell = np.empty_like(output), np.zeros_like(fields)
        for rows, block in self.blocks():
            output[rows] += block @ fields
            expected = expit(output[rows]) if self.logistic else output[rows]
            slopes[rows] = self.weight[rows] * (expected - self.observed[rows])
            by_cell += slopes[rows].astype(np.float32) @ block
        if self.logistic:
            loss = self.weight @ np.logaddexp(0, (1 - 2 * self.observed) * output)
        else:
            loss = self.weight @ (output - self.observed) ** 2 / 2
        gradient = np.concatenate([[slopes.sum()], slopes @ self.scalars, self.scale * by_cell])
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
