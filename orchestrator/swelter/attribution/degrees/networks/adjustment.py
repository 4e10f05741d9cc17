"""The linear correction of cross-fitted SHAP values, and its refits on resampled years.

Each driver's part is a weighted sum of a few daily series, the terms: the networks' SHAP values,
the scalar inputs, and the products of circulation and soil. Regressing what the networks leave
unexplained on those terms gives the weights. That takes past heat out of the soil's slope, lets
soil matter more under a ridge, and undoes any shrinkage by the architecture.

Being linear, the regression can be repeated on hundreds of resamples of the years. Each resample
also refits the rise of the fields, and moves the circulation's part as far as the networks of the
different folds disagree (a jackknife).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from swelter.attribution.degrees.parts import YEARLY_COEFFICIENTS, Array, Parts, year_weights
from swelter.attribution.explain.shares import by_driver
from swelter.attribution.study import CONTROL_INPUTS, AttributionStudy
from swelter.util.reductions import one_blas_thread
from swelter.util.seeds import derive_seed

PAST_DAYS = (1, 7, 30)
"""Past heat is averaged over the day before, the rest of the week, and the rest of the month."""
PAST_HEAT_STEPS = 25
RIDGE = 1e-6
CIRCULATION, TREND = "shap circulation", "trend"


@dataclass(frozen=True)
class Adjustment:
    """What turns the networks' SHAP values of any days into degrees, with their uncertainty."""

    fitted: xr.Dataset
    """``weight(resample, term, driver)``, where resample 0 is the estimate itself; how much a
    resample counts each year, ``count(resample, year)``; and the terms' ``origin`` and ``offset``,
    which make the reference years' mean zero before and after products are taken."""

    @classmethod
    def fit(cls, days: xr.Dataset, study: AttributionStudy) -> "Adjustment":
        """Fit on all the days of `Folds.join`."""
        reference, raw = days["reference"].to_numpy(), _raw_terms(days)
        origin = raw[reference].mean()
        terms = _with_products(raw - origin, days)
        offset = terms[reference].mean()
        if study.forcing:
            # Where an input begins late, the complete reference days are warmer than the normal.
            warming, trend = ["shap forcing", f"input {study.forcing.variable}"], terms[TREND]
            lateness = origin[TREND] - float(days["normal_trend"])
            offset[warming] -= (terms[warming].apply(trend.cov) / trend.var() * lateness).fillna(0)
        terms -= offset

        rng = np.random.default_rng(derive_seed(study.seed, "degrees resamples"))
        years = np.unique(days["year"])
        count = year_weights(rng, len(years))
        driver_weights = _term_to_driver_weights(days).reindex(terms.columns)
        with one_blas_thread():
            start = _network_weights(terms, days, count, rng)
            weight = start + _corrections(terms, start, days, count, study)
        drivers = driver_weights.columns.drop(list(CONTROL_INPUTS), errors="ignore")
        fitted = {
            "weight": (
                ("resample", "term", "driver"),
                weight[..., None] * driver_weights[drivers].values,
            ),
            "count": (("resample", "year"), count),
            "origin": ("term", origin.reindex(terms.columns, fill_value=0).to_numpy()),
            "offset": ("term", offset.to_numpy()),
        }
        return cls(
            xr.Dataset(fitted, {"term": list(terms), "driver": list(drivers), "year": years})
        )

    def parts(self, days: xr.Dataset) -> Parts:
        """Return the degrees of days with ``totals``, ``flow``, ``scaled`` and ``trend``."""
        raw, fitted = _raw_terms(days), self.fitted
        origin, offset = (fitted[name].to_series() for name in ("origin", "offset"))
        terms = _with_products(raw - origin[raw.columns], days) - offset
        years, folds = fitted.sizes["year"], fitted.indexes["term"].str.startswith("fold ").sum()
        # A day's network learnt from all folds but one, and the resamples hold them all.
        inflation = years / max(years - YEARLY_COEFFICIENTS, 1) * folds / (folds - 1)
        return Parts(
            days.indexes["time"],
            fitted["driver"].to_numpy().tolist(),
            terms[offset.index].to_numpy(),
            fitted["weight"].to_numpy(),
            years,
            inflation=inflation,
        )


def _scalars(days: xr.Dataset) -> dict[str, str]:
    """Return the driver of each scalar input that is no control."""
    drivers = days["scalar_driver"].to_series()
    return {str(name): driver for name, driver in drivers.items() if driver not in CONTROL_INPUTS}


def _raw_terms(days: xr.Dataset) -> pd.DataFrame:
    shap, flow = by_driver(days["totals"]), days["flow"] - days["flow"].mean("fold")
    columns = {f"shap {name}": shap.sel(feature=name) for name in shap["feature"].to_numpy()}
    columns |= {f"input {name}": days["scaled"].sel(scalar=name) for name in _scalars(days)}
    columns |= {f"fold {number}": departure for number, departure in enumerate(flow)}
    columns[TREND] = days["trend"]
    values = {name: column.to_numpy().astype(float) for name, column in columns.items()}
    return pd.DataFrame(values, days.indexes["time"])


def _with_products(terms: pd.DataFrame, days: xr.Dataset) -> pd.DataFrame:
    land = [name for name, driver in _scalars(days).items() if driver == "land"]
    return terms.assign(**{f"product {n}": terms[CIRCULATION] * terms[f"input {n}"] for n in land})


def _term_to_driver_weights(days: xr.Dataset) -> pd.DataFrame:
    """Return the fraction of each term (a row) that is each driver's. A product is halved."""
    driver_weights = {
        f"shap {driver}": {driver: 1.0} for driver in days["driver"].to_numpy().tolist()
    }
    for name, driver in _scalars(days).items():
        driver_weights[f"input {name}"] = {driver: 1}
        driver_weights[f"product {name}"] = {driver: 0.5, "circulation": 0.5}
    for term in (TREND, *(f"fold {number}" for number in range(days.sizes["fold"]))):
        driver_weights[term] = {"circulation": 1}
    return pd.DataFrame(driver_weights).T.fillna(0)


def _network_weights(
    terms: pd.DataFrame, days: xr.Dataset, count: Array, rng: np.random.Generator
) -> Array:
    """Return ``(resample, term)``: the SHAP values, had networks and rise been fitted again."""
    weight = np.zeros((len(count), terms.shape[1]))
    weight[:, terms.columns.str.startswith("shap ")] = 1
    weight[1:, terms.columns.str.startswith("fold ")] = rng.normal(
        size=(len(count) - 1, len(days.fold))
    )
    if "domain_effect" in days:
        # The rise was fitted on the training years alone. What the other years add is warming too.
        seasons = days[["domain_effect", "trend"]].to_pandas().groupby(days["year"].values).mean()
        trend = seasons["trend"].to_numpy()
        if np.ptp(trend):
            centred = trend - (count @ trend / count.sum(axis=1))[:, None]
            slopes = (count * centred) @ seasons["domain_effect"].to_numpy()
            weight[:, terms.columns.get_loc(TREND)] = -slopes / (count * centred**2).sum(axis=1)
    return weight


def _corrections(
    terms: pd.DataFrame, start: Array, days: xr.Dataset, count: Array, study: AttributionStudy
) -> Array:
    """Return ``(resample, term)``: the slopes of what the ``start`` weights leave unexplained."""
    # Every series below is a combination of these columns, so the days are summed only once.
    present = terms.assign(constant=1.0, anomaly=days["anomaly"].to_numpy())
    names = present.columns
    free = names.str.match("input |product ") | names.isin([CIRCULATION, "constant"])
    soil = [name for name, driver in _scalars(days).items() if driver == "land"]
    land = names.isin([f"{kind} {name}" for kind in ("input", "product") for name in soil])
    residual = np.column_stack([-start, np.zeros(len(start)), np.ones(len(start))])
    slopes, identity = np.zeros_like(residual), np.eye(len(names))
    if study.land:
        slopes[:, free] = _soil_slopes_controlling_for_lagged_heat(
            present, free, residual, days, count, study
        )
        slopes[:, ~land] = 0
    # Refit the other slopes without lagged controls.
    products = _products(present.to_numpy(), days, count)
    slopes[:, free & ~land] = _regress(products, identity[:, free & ~land], residual - slopes)
    return slopes[:, : terms.shape[1]]


def _soil_slopes_controlling_for_lagged_heat(
    present: pd.DataFrame,
    free: NDArray[np.bool_],
    residual: Array,
    days: xr.Dataset,
    count: Array,
    study: AttributionStudy,
) -> Array:
    """Return the slopes on the ``free`` columns, among days that follow equally hot weeks.

    Heat lasts, and it dries the soil, so dry soil foretells heat even where it causes none. The
    past circulation, the past unexplained heat, and the anomaly of days outside the samples (as
    before the season) are therefore held fixed. The past anomaly as a whole is not, as that would
    hide the soil's true effect. What is unexplained depends on the slopes, so they are iterated:
    extended least squares.
    """
    memory = study.land.memory_days if study.land else 0
    ends = [0, *PAST_DAYS, *[memory] * (memory > PAST_DAYS[-1])]
    windows = list(pairwise(end + study.target.days - 1 for end in ends))
    outside = days["record"].to_series().drop(present.index, errors="ignore").fillna(0).to_frame()
    past = [_window_means(present, present.index, *window) for window in windows]
    unsampled = [_window_means(outside, present.index, *window) for window in windows]
    products = _products(np.hstack([present, *past, *unsampled]), days, count)

    width, identity = present.shape[1], np.eye(products.shape[1])
    starts = width * np.arange(1, 1 + len(windows))
    fixed = [*np.flatnonzero(free), *(starts + present.columns.get_loc(CIRCULATION))]
    fixed += range(len(identity) - len(windows), len(identity))
    regressors = np.zeros((len(count), len(identity), len(fixed) + len(windows)))
    regressors[..., : len(fixed)] = identity[:, fixed]
    target = np.pad(residual, ((0, 0), (0, len(identity) - width)))
    for _ in range(PAST_HEAT_STEPS):
        slopes = _regress(products, regressors, target)[:, : free.sum()]
        unexplained = residual.copy()
        unexplained[:, free] -= slopes
        for column, first in enumerate(starts, len(fixed)):
            regressors[:, first : first + width, column] = unexplained
    return slopes


def _window_means(values: pd.DataFrame, days: pd.Index, after: int, until: int) -> Array:
    """Return the mean from ``after + 1`` to ``until`` days before each day; a gap counts as 0."""
    every_day = pd.date_range(days[0] - pd.Timedelta(days=until), days[-1], unit="ns")
    means = values.reindex(every_day, fill_value=0).rolling(until - after).mean()
    return means.shift(after + 1).loc[days].to_numpy()


def _products(columns: Array, days: xr.Dataset, count: Array) -> Array:
    """Return ``(resample, column, column)``: the sums of products over each resample's years."""
    year = days["year"].to_numpy()
    by_year = [columns[year == each].T @ columns[year == each] for each in np.unique(year)]
    return np.tensordot(count, by_year, 1)


def _regress(products: Array, regressors: Array, target: Array) -> Array:
    """Return least-squares slopes. Regressors and target are combinations of the columns."""
    moments = (products @ regressors).swapaxes(-1, -2)
    normal = moments @ regressors + RIDGE * np.eye(regressors.shape[-1])
    return np.linalg.solve(normal, moments @ target[..., None])[..., 0].astype(float)
