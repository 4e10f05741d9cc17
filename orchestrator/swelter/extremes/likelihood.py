"""Maximum likelihood for many GEVs, by Newton's method on exact derivatives, compiled by numba."""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from swelter.extremes.gev import GEV, NEAREST_TO_GUMBEL, Array

SHAPE_BOUND = 0.5
"""Below -0.5 the likelihood is irregular, and above 0.5 the distribution has no variance."""

_MAX_STEPS = 100
_MAX_HALVINGS = 40
_CONVERGED = 1e-7  # the gain in log-likelihood that the last step promises
_LEAST_SPREAD = 1e-6  # as a share of the largest value: anything less is rounding

compiled: Any = numba.njit(cache=True, nogil=True, error_model="numpy")


def fit_gev(values: Array, covariates: Array, *, scales: bool = False) -> GEV | None:
    """Fit a GEV to one record, with the shape held within `SHAPE_BOUND`.

    Parameters
    ----------
    values
        Yearly maxima on ``(year)``, none missing.
    covariates
        On ``(year, covariate)``.
    scales
        See `GEV.scales`.

    Returns
    -------
    GEV or None
        A batch of one. None if the values lie on a line, if the covariates do not vary
        independently, or if the fit does not converge.
    """
    centre, spread = covariates.mean(axis=0), covariates.std(axis=0)
    if not (spread > _LEAST_SPREAD * np.abs(centre)).all():
        return None
    standard = (covariates - centre) / spread
    correlation = standard.T @ standard / len(values)
    if np.linalg.det(correlation) <= _LEAST_SPREAD:
        return None
    trend = np.linalg.solve(correlation, standard.T @ (values - values.mean()) / len(values))
    if (values - standard @ trend).std() <= _LEAST_SPREAD * np.abs(values).max():
        return None
    # A fit that scales starts without a trend, as the mean that it is relative to may be zero.
    slopes = np.zeros_like(trend) if scales else trend / spread
    location, scale, shape = _from_l_moments(values - covariates @ slopes)
    start = GEV(np.array([location]), slopes[None], np.array([scale]), np.array([shape]), scales)
    fitted, converged = refit(start, values[None], covariates, np.ones((1, len(values))))
    return fitted if converged[0] else None


def refit(
    start: GEV, values: Array, covariates: Array, counts: Array
) -> tuple[GEV, NDArray[np.bool_]]:
    """Fit a batch of records, each starting from one distribution that allows all its values.

    ``values``, and the ``counts`` of how often each year is drawn, are on ``(batch, year)``. Either
    may have one row for all. Also returns whether each fit converged.
    """
    # In standard units, one tolerance and one longest step suit every record.
    centre, spread, scales = covariates.mean(axis=0), covariates.std(axis=0), start.scales
    location = start.moved(start.intercept, centre).item()
    unit = (start.moved(start.scale, centre) if scales else start.scale).item()
    origin, slope_unit = (0, 1 / spread) if scales else (location, unit / spread)
    first = np.array([(location - origin) / unit, *start.slopes[0] / slope_unit, 0, *start.shape])
    parameters = np.tile(first, (max(len(values), len(counts)), 1))
    arrays = ((values - origin) / unit, (covariates - centre) / spread, counts)
    converged = _maximise(parameters, *(np.ascontiguousarray(a, float) for a in arrays), scales)
    parameters[~converged] = first
    slopes, shape = parameters[:, 1:-2] * slope_unit, parameters[:, -1]
    location, scale = origin + unit * parameters[:, 0], unit * np.exp(parameters[:, -2])
    effect = (slopes * centre).sum(axis=1)
    if scales:
        return GEV(
            location / np.exp(effect), slopes, scale / np.exp(effect), shape, True
        ), converged
    return GEV(location - effect, slopes, scale, shape), converged


def _from_l_moments(values: Array) -> tuple[float, float, float]:
    """Return Hosking's estimates, the shape moved towards zero until all values are possible."""
    ordered, count = np.sort(values), len(values)
    rank = np.arange(count)
    b0 = ordered.mean()
    b1 = (ordered * rank / (count - 1)).mean()
    b2 = (ordered * rank * (rank - 1) / ((count - 1) * (count - 2))).mean()
    l2, l3 = 2 * b1 - b0, 6 * b2 - 6 * b1 + b0
    c = 2 / (3 + l3 / l2) - math.log(2) / math.log(3)
    k = min(max(7.859 * c + 2.9554 * c**2, -0.9 * SHAPE_BOUND), 0.9 * SHAPE_BOUND)
    k = k if abs(k) > NEAREST_TO_GUMBEL else NEAREST_TO_GUMBEL
    scale = l2 * k / ((1 - 2**-k) * math.gamma(1 + k))
    location = b0 - scale * (1 - math.gamma(1 + k)) / k
    reach = k * (ordered[-1 if k > 0 else 0] - location) / scale  # 1 at the distribution's bound
    return location, scale, -k / max(reach / 0.9, 1)


@compiled
def _maximise(
    parameters: Array, values: Array, covariates: Array, counts: Array, scales: bool
) -> NDArray[np.bool_]:
    """Move each row of intercept, slopes, log scale and shape to its optimum, in place."""
    size = parameters.shape[1]
    converged = np.zeros(len(parameters), np.bool_)
    gradient, step, trial, work = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    hessian, factor = np.zeros((size, size)), np.zeros((size, size))
    for row in range(len(parameters)):
        x, count, now = values[row % len(values)], counts[row % len(counts)], parameters[row]
        cost = _cost(now, x, covariates, count, scales, gradient, hessian, work)
        for _ in range(_MAX_STEPS):
            gain = _newton_step(now[-1], gradient, hessian, factor, step) if cost < np.inf else cost
            if not gain < np.inf:
                break
            converged[row], lower = gain < _CONVERGED, cost
            for _ in range(_MAX_HALVINGS):
                for i in range(size):
                    trial[i] = now[i] + step[i]
                    step[i] /= 2
                trial[-1] = min(max(trial[-1], -SHAPE_BOUND), SHAPE_BOUND)
                if converged[row]:
                    break
                lower = _cost(trial, x, covariates, count, scales, gradient, hessian, work)
                if lower < cost:
                    break
            for i in range(size):
                now[i] = trial[i]
            if not lower < cost:
                break
            cost = lower
    return converged


@compiled
def _newton_step(
    shape: float, gradient: Array, hessian: Array, factor: Array, step: Array
) -> float:
    """Fill in a step that lowers the cost, and return the gain that it promises."""
    held = abs(shape) >= SHAPE_BOUND and gradient[-1] * shape < 0
    size, damping, row = len(step) - int(held), 0.0, 0
    # Far from the optimum the Hessian may not be positive. Its diagonal is raised until it is.
    while row < size:
        for column in range(row + 1):
            rest = hessian[row, column] + (damping if column == row else 0)
            for k in range(column):
                rest -= factor[row, k] * factor[column, k]
            factor[row, column] = rest / factor[column, column] if column < row else math.sqrt(rest)
        if factor[row, row] > 1e-4:
            row += 1
        elif damping < 1e12:
            damping, row = 4 * damping + 1, 0
        else:
            return np.inf
    gain, longest, step[-1] = 0.0, 1.0, 0.0
    for i in range(size):
        rest = -gradient[i]
        for k in range(i):
            rest -= factor[i, k] * step[k]
        step[i] = rest / factor[i, i]
        gain += step[i] * step[i] / 2
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= factor[k, i] * step[k]
        step[i] /= factor[i, i]
        longest = max(longest, abs(step[i]))
    for i in range(size):
        step[i] /= longest
    return gain


@compiled
def _cost(
    parameters: Array,
    values: Array,
    covariates: Array,
    counts: Array,
    scales: bool,
    gradient: Array,
    hessian: Array,
    falls: Array,
) -> float:
    """Return the negative log-likelihood, and fill in its gradient and lower Hessian.

    With ``z`` the standardised value, ``t = 1 + shape z`` and ``y = log(t) / shape``, a year's
    term is ``log(scale) + f``, where ``f = (1 + shape) y + exp(-y)``. A suffix names a
    derivative: ``_z`` by ``z``, and ``_s`` by the shape. ``falls`` is how far ``z`` falls with the
    intercept, each slope and the log scale.
    """
    last = len(parameters) - 1
    log_scale, shape = parameters[last - 1], parameters[last]
    shape = shape if abs(shape) >= NEAREST_TO_GUMBEL else NEAREST_TO_GUMBEL
    per_scale, per_shape, cost = math.exp(-log_scale), 1 / shape, 0.0
    gradient.fill(0)
    hessian.fill(0)
    for year in range(len(values)):
        count, effect = counts[year], 0.0
        if count == 0:
            continue
        for i in range(1, last - 1):
            effect += parameters[i] * covariates[year, i - 1]
        at_zero = values[year] * math.exp(-effect) if scales else values[year] - effect
        z = (at_zero - parameters[0]) * per_scale
        if not shape * z > -1:
            return np.inf
        per_t, y = 1 / (1 + shape * z), math.log1p(shape * z) * per_shape
        y_s = (z * per_t - y) * per_shape
        y_ss = -(z * per_t * z * per_t + 2 * y_s) * per_shape
        f_yy = math.exp(-y)
        f_y = 1 + shape - f_yy
        f_z = count * f_y * per_t
        f_zz = count * (f_yy - shape * f_y) * per_t * per_t
        f_zs = (count * (1 + f_yy * y_s) - f_z * z) * per_t
        cost += count * (log_scale + (1 + shape) * y + f_yy + (effect if scales else 0))
        falls[0], falls[last - 1] = per_scale, z
        for i in range(1, last - 1):
            falls[i] = covariates[year, i - 1] * per_scale * (at_zero if scales else 1)
        for i in range(last):
            gradient[i] -= f_z * falls[i]
            hessian[last, i] -= f_zs * falls[i]
            hessian[last - 1, i] += f_z * falls[i]
            for j in range(i + 1):
                hessian[i, j] += f_zz * falls[i] * falls[j]
        if scales:
            for i in range(1, last - 1):
                gradient[i] += count * covariates[year, i - 1]
                for j in range(1, i + 1):
                    hessian[i, j] += f_z * falls[i] * covariates[year, j - 1]
        gradient[last - 1] += count
        gradient[last] += count * (y + f_y * y_s)
        hessian[last, last] += count * (2 * y_s + f_yy * y_s * y_s + f_y * y_ss)
    return cost
