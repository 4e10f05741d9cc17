"""The fields' principal components, which all cells share, and ridge regression on them."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from swelter.attribution.samples.circulation import Fields
from swelter.attribution.study import AttributionStudy
from swelter.climate.calendar import season_year

Array = NDArray[np.float64]

ALL_COMPONENTS, LEAST_COMPONENTS = 240, 16
"""Shared out among the fields, and the fewest that one gets."""
PENALTIES = np.logspace(-1, -6, 6)
"""For each day, on the squared slopes of a field of unit variance."""


def fit_patterns(fields: Fields, study: AttributionStudy) -> xr.DataArray:
    """Return each field's leading patterns in the training years: ``(field, mode, lat, lon)``."""
    from sklearn.utils.extmath import randomized_svd

    index = fields.index
    year = season_year(index.indexes["time"], study.target.months)
    days = np.flatnonzero(np.isin(year, study.years.train) & ~index["missing"].any("field").values)
    _, count, *grid = fields.anomaly.shape
    area = np.broadcast_to(np.cos(np.radians(index["lat"].to_numpy()))[:, None], grid).ravel()
    root = np.sqrt(area / area.sum()).astype(np.float32)
    modes = min(max(ALL_COMPONENTS // count, LEAST_COMPONENTS), len(root), len(days))
    patterns = []
    for field in range(count):
        weighted = fields.anomaly[days, field].reshape(len(days), -1) * root
        patterns.append(randomized_svd(weighted, modes, n_iter=3, random_state=0)[2] * root)
    coords = {name: index[name] for name in ("field", "lat", "lon")}
    return xr.DataArray(
        np.reshape(patterns, (count, modes, *grid)), coords, ("field", "mode", "lat", "lon")
    )


def project(maps: NDArray[np.floating], patterns: xr.DataArray) -> Array:
    """Turn ``(day, field, lat, lon)`` into ``(day, field, mode)``."""
    scores = [
        maps[:, field].reshape(len(maps), -1) @ own.reshape(len(own), -1).T
        for field, own in enumerate(patterns.to_numpy())
    ]
    return np.stack(scores, axis=1).astype(float)


@dataclass(frozen=True)
class Ridge:
    """A linear model of the anomaly for each fold, fitted on the days of the other folds."""

    modes: Array
    """``(fold, field, mode)``."""
    scalars: Array
    """``(fold, scalar)``. They are not penalised."""

    @classmethod
    def fit(cls, scores: Array, scalars: Array, anomaly: Array, fold: NDArray[np.intp]) -> "Ridge":
        """Fit with the penalty under which the folds predict each other best."""
        flat = scores.reshape(len(scores), -1)
        columns = np.column_stack([flat, scalars, np.ones(len(flat)), anomaly])
        own = np.array([(rows := columns[fold == each]).T @ rows for each in np.unique(fold)])
        others = own.sum(axis=0) - own
        penalised = np.arange(columns.shape[1] - 1) < flat.shape[1]

        def slopes(penalty: float) -> Array:
            """Return ``(fold, column)``, which turn the columns into residuals."""
            ridge = np.diag(np.where(penalised, penalty * len(flat), 1e-6))
            found = [
                cho_solve(cho_factor(each[:-1, :-1] + ridge), each[:-1, -1]) for each in others
            ]
            return np.column_stack([found, -np.ones(len(found))])

        def squares(found: Array) -> float:
            return sum(each @ products @ each for each, products in zip(found, own, strict=True))

        best = min(map(slopes, PENALTIES), key=squares)
        modes = best[:, : flat.shape[1]].reshape(len(best), *scores.shape[1:])
        return cls(modes, best[:, flat.shape[1] : -2])


def by_field(scores: Array, modes: Array) -> Array:
    """Return each field's part ``(day, field)``, given slopes on ``(field, mode)``."""
    return np.einsum("dfm,fm->df", scores, modes)
