"""Maximum likelihood for many GEVs at once, by Newton's method on exact derivatives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gamma

from swelter.extremes.gev import GEV, Array, nonzero

SHAPE_BOUND = 0.5
"""Below -0.5 the likelihood is irregular, and above 0.5 the distribution has no variance."""

_VALUES_AT_ONCE = 50_000  # a batch that stays in the processor's cache
_MAX_STEPS = 100
_MAX_HALVINGS = 40
_CONVERGED = 1e-9  # the gain in log-likelihood that a further step promises
_LEAST_SPREAD = 1e-6  # as a share of the largest value: anything less is rounding


def fit_gev(values: Array, covariates: Array) -> tuple[GEV, NDArray[np.bool_]]:
    """Fit a GEV to each of a batch of records, with the shape held within `SHAPE_BOUND`.

    Parameters
    ----------
    values
        Yearly maxima on ``(batch, year)``, none missing.
    covariates
        On ``(batch, year, covariate)``, or on ``(year, covariate)`` if the records share them.

    Returns
    -------
    GEV
        One for each record.
    numpy.ndarray
        Whether each fit converged. One does not if its values lie on a line, or if its covariates
        do not vary independently.
    """
    covariates = np.broadcast_to(covariates, (*values.shape, covariates.shape[-1]))
    batches = -(-values.size // _VALUES_AT_ONCE)
    parts = map(_fit, np.array_split(values, batches), np.array_split(covariates, batches))
    *parameters, converged = map(np.concatenate, zip(*parts, strict=True))
    return GEV(*parameters), converged


def _fit(values: Array, covariates: Array) -> tuple[NDArray[Any], ...]:
    """Return the intercept, slopes, scale and shape of each record, and whether it converged."""
    # In standard units, one tolerance and one longest step suit every record.
    centre, spread = covariates.mean(axis=1), covariates.std(axis=1)
    spread = np.where(spread > _LEAST_SPREAD * np.abs(centre), spread, np.inf)
    standard = (covariates - centre[:, None]) / spread[:, None]
    trend, independent = _least_squares(values, standard)
    residuals = values - values.mean(axis=1, keepdims=True) - (standard * trend[:, None]).sum(-1)
    unit = residuals.std(axis=1)
    usable = independent & (unit > _LEAST_SPREAD * np.abs(values).max(axis=1))

    parameters = np.full((len(values), trend.shape[1] + 3), np.nan)
    converged = np.zeros(len(values), bool)
    scaled = residuals[usable] / unit[usable, None]
    parameters[usable], converged[usable] = _maximise(scaled, standard[usable])

    fitted = _unpack(parameters)
    slopes = (trend + unit[:, None] * fitted.slopes) / spread
    intercept = values.mean(axis=1) + unit * fitted.intercept - (slopes * centre).sum(axis=1)
    return intercept, slopes, unit * fitted.scale, fitted.shape, converged


def _least_squares(values: Array, standard: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Return the slopes on standardised covariates, and whether the covariates determine them."""
    correlation = standard.mT @ standard / values.shape[1]
    independent = np.linalg.det(correlation) > _LEAST_SPREAD
    solvable = np.where(independent[:, None, None], correlation, np.eye(standard.shape[-1]))
    covariance = (standard * values[..., None]).mean(axis=1)
    return np.linalg.solve(solvable, covariance[..., None])[..., 0], independent


def _unpack(parameters: Array) -> GEV:
    """Read rows of intercept, slopes, log scale and shape."""
    return GEV(parameters[:, 0], parameters[:, 1:-2], np.exp(parameters[:, -2]), parameters[:, -1])


def _from_l_moments(residuals: Array, slopes: int) -> Array:
    """Return Hosking's estimates, the shape moved towards zero until all values are possible."""
    ordered, count = np.sort(residuals, axis=1), residuals.shape[1]
    rank = np.arange(count)
    b0 = ordered.mean(axis=1)
    b1 = (ordered * rank / (count - 1)).mean(axis=1)
    b2 = (ordered * rank * (rank - 1) / ((count - 1) * (count - 2))).mean(axis=1)
    l2, l3 = 2 * b1 - b0, 6 * b2 - 6 * b1 + b0
    c = 2 / (3 + l3 / l2) - np.log(2) / np.log(3)
    k = nonzero(np.clip(7.859 * c + 2.9554 * c**2, -0.9 * SHAPE_BOUND, 0.9 * SHAPE_BOUND))
    scale = l2 * k / ((1 - 2**-k) * gamma(1 + k))
    location = b0 - scale * (1 - gamma(1 + k)) / k
    furthest = np.where(k > 0, ordered[:, -1], ordered[:, 0])
    reach = k * (furthest - location) / scale  # 1 at the distribution's bound
    shape = -k / np.maximum(reach / 0.9, 1)
    return np.column_stack([location, np.zeros((len(k), slopes)), np.log(scale), shape])


def _maximise(values: Array, covariates: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Return the parameters and whether they converged. Only unfinished records take a step."""
    parameters = _from_l_moments(values, covariates.shape[-1])
    likelihood = _unpack(parameters).log_likelihood(values, covariates)
    converged = np.zeros(len(values), bool)
    active = np.flatnonzero(np.isfinite(likelihood))
    for _ in range(_MAX_STEPS):
        if not len(active):
            break
        step, gain = _newton_step(parameters[active], values[active], covariates[active])
        converged[active] = gain < _CONVERGED
        active, step = active[gain >= _CONVERGED], step[gain >= _CONVERGED]
        waiting = active
        for _ in range(_MAX_HALVINGS):
            if not len(waiting):
                break
            trial = parameters[waiting] + step
            trial[:, -1] = np.clip(trial[:, -1], -SHAPE_BOUND, SHAPE_BOUND)
            tried = _unpack(trial).log_likelihood(values[waiting], covariates[waiting])
            better = tried > likelihood[waiting]
            parameters[waiting[better]], likelihood[waiting[better]] = trial[better], tried[better]
            waiting, step = waiting[~better], step[~better] / 2
        active = np.setdiff1d(active, waiting)
    return parameters, converged


def _newton_step(parameters: Array, values: Array, covariates: Array) -> tuple[Array, Array]:
    """Return a step that raises each likelihood, and the gain that it promises."""
    gradient, hessian = _derivatives(_unpack(parameters), values, covariates)
    shape = parameters[:, -1]
    held = (np.abs(shape) >= SHAPE_BOUND) & (gradient[:, -1] * shape < 0)
    gradient[held, -1] = hessian[held, -1, :] = hessian[held, :, -1] = 0
    # Far from the optimum a curvature may have the wrong sign. Its size still gives a good step.
    curvature, axes = np.linalg.eigh(hessian)
    along = (axes * gradient[..., None]).sum(axis=1) / np.maximum(np.abs(curvature), 1e-3)
    step = -(axes * along[:, None, :]).sum(axis=2)
    step[held, -1] = 0
    gain = -(step * gradient).sum(axis=1) / 2
    return step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1), gain


def _derivatives(gev: GEV, values: Array, covariates: Array) -> tuple[Array, Array]:
    """Return the gradient and Hessian of the negative log-likelihood, in `_unpack`'s order.

    With ``z`` the standardised value, ``t = 1 + shape z`` and ``y = log(t) / shape``, a year's
    term is ``log(scale) + f``, where ``f = (1 + shape) y + exp(-y)``. A suffix names a
    derivative: ``_z`` by ``z``, and ``_s`` by the shape.
    """
    scale, shape = gev.scale[:, None], nonzero(gev.shape)[:, None]
    z = (values - gev.location(covariates)) / scale
    t, y = 1 + shape * z, np.log1p(shape * z) / shape
    y_s = (z / t - y) / shape
    y_ss = -((z / t) ** 2 + 2 * y_s) / shape
    f_yy = np.exp(-y)
    f_y = 1 + shape - f_yy
    f_z, f_s = f_y / t, y + f_y * y_s
    f_zz = (f_yy - shape * f_y) / t**2
    f_zs = (1 + f_yy * y_s - f_z * z) / t
    f_ss = 2 * y_s + f_yy * y_s**2 + f_y * y_ss

    # How far z falls with the intercept, each slope and the log scale.
    design = np.dstack([np.ones_like(z), covariates]) / scale[..., None]
    falls = np.dstack([design, z])
    first = -(f_z[:, None, :] @ falls)[:, 0]
    hessian = np.empty((len(z), falls.shape[-1] + 1, falls.shape[-1] + 1))
    hessian[:, :-1, :-1] = (falls * f_zz[..., None]).mT @ falls
    hessian[:, -2, :-1] -= first
    hessian[:, :-2, -2] -= first[:, :-1]
    hessian[:, -1, :-1] = hessian[:, :-1, -1] = -(f_zs[:, None, :] @ falls)[:, 0]
    hessian[:, -1, -1] = f_ss.sum(axis=1)
    first[:, -1] += z.shape[1]
    return np.column_stack([first, f_s.sum(axis=1)]), hessian
