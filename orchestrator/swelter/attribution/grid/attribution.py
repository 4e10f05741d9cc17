"""One cell's degrees, shares and skill. Its model is a sum of terms, which are its SHAP values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from swelter.attribution.degrees.adjustment import Adjustment
from swelter.attribution.degrees.folds import Folds
from swelter.attribution.degrees.tables import Decades
from swelter.attribution.explain.claims import claims_table, slopes_of
from swelter.attribution.explain.shares import explained_days
from swelter.attribution.explain.verdicts import too_little_skill
from swelter.attribution.grid.cells import CELL
from swelter.attribution.grid.tiles import Regression, Tile
from swelter.attribution.samples import Samples, prepare_site
from swelter.attribution.samples.scalars import SiteData
from swelter.attribution.skill import Calibration, auc, logistic_regression
from swelter.attribution.study import AttributionStudy

RESAMPLES = 100


@dataclass(frozen=True)
class CellResult:
    """What one cell gives."""

    tables: dict[str, pd.DataFrame]
    """Its rows of ``decades`` (the latest only), ``shares``, ``skill`` and ``claims``."""
    fitted: dict[str, xr.Dataset]
    """Its preprocessing, and its ``classifier``."""


def attribute_cell(data: SiteData, tile: Tile, study: AttributionStudy) -> CellResult:
    """Prepare a cell as a site, and attribute its extremes and its anomalies."""
    prepared = prepare_site(data, tile.fields, CELL, study, tables=False)
    samples, test = prepared.samples, prepared.samples.split("test")
    scalars, anomaly = samples.inputs.scalars, samples.days["anomaly"].to_numpy()
    regression = Regression.of(tile, scalars, anomaly, samples.split("train"))
    classifier = _classifier(samples, regression, study)
    log_odds = cell_log_odds(classifier, tile, scalars)
    by_scalar = scalars * classifier["scalars"].to_numpy()
    terms = np.hstack([tile.by_field(classifier["flow"].to_numpy()[: tile.width]), by_scalar])
    validation, extreme = samples.split("validation"), samples.extreme
    curve = Calibration.fit(log_odds[validation], extreme[validation])
    classifier["calibration"] = "coefficient", [curve.slope, curve.intercept]

    known, chosen = (
        samples.split("train", "validation"),
        test[explained_days(expit(log_odds[test]))],
    )
    size = pd.DataFrame(abs(terms[chosen] - terms[known[~extreme[known]]].mean(axis=0))).mean()
    drivers = ["circulation"] * len(samples.layout.fields) + samples.days["driver"].values.tolist()
    share = 100 * size.groupby(drivers, sort=False).sum(min_count=1) / size.sum()
    persistence = study.target.sign * samples.days["persistence"].to_numpy()
    scores = {"ensemble": log_odds, "persistence": persistence}
    areas = {model: float(auc(score[test], extreme[test])) for model, score in scores.items()}

    decades = _degrees(samples, regression, study)
    warning = too_little_skill(areas["ensemble"], np.nan, len(chosen))
    tables = {
        "decades": decades.table(latest=1),
        "shares": pd.DataFrame({"level": "driver", "name": share.index, "share": share.to_numpy()}),
        "skill": pd.DataFrame({"model": list(areas), "coverage": 100, "auc": list(areas.values())}),
        "claims": claims_table(decades.margins(slopes_of(samples.days, study)), warning),
    }
    return CellResult(tables, {**prepared.fitted, "classifier": classifier})


def cell_log_odds(classifier: xr.Dataset, tile: Tile, scalars: np.ndarray) -> np.ndarray:
    """Return the log-odds ``(day)`` of a cell's extremes; NaN where an input is missing."""
    flow = np.where(tile.known, tile.columns @ classifier["flow"].to_numpy()[: tile.width], np.nan)
    return flow + scalars @ classifier["scalars"].to_numpy() + float(classifier["intercept"])


def _classifier(samples: Samples, regression: Regression, study: AttributionStudy) -> xr.Dataset:
    """Fit logistic regression on the scalars, and on the anomaly that the fields give."""
    train, tile = samples.split("train"), regression.tile
    years = np.unique(samples.days["year"].to_numpy()[train], return_inverse=True)[1]
    fold = years % study.training.folds
    coefficients, _ = regression.cross_fit(train, fold)
    # From folds that never saw the day, so that the circulation seems no better than it is.
    flow = (tile.columns @ coefficients.T)[train, fold]
    extreme = samples.extreme[train]
    weight = np.sqrt(study.training.multiplier * (~extreme).sum() / extreme.sum())
    columns = np.column_stack([flow, samples.inputs.scalars[train]])
    slope, *scalars, intercept = logistic_regression(columns, weight * extreme, ~extreme, 1)
    return xr.Dataset(
        {
            # Tiles may differ in their number of columns.
            "flow": ("column", np.pad(slope * coefficients.mean(axis=0), (0, tile.padding))),
            "scalars": ("scalar", np.array(scalars)),
            "intercept": intercept,
        }
    )


def _degrees(samples: Samples, regression: Regression, study: AttributionStudy) -> Decades:
    folds, tile = Folds(samples, study.training.folds, study.seed), regression.tile
    fold = folds.of_year[samples.days["year"].to_numpy()[folds.days]].to_numpy()
    coefficients, slopes = regression.cross_fit(folds.days, fold)
    flows, scalars = (
        (coefficients @ tile.columns.T)[:, folds.days],
        samples.inputs.scalars[folds.days],
    )
    time, reference = samples.days.indexes["time"][folds.days], np.isin(folds.days, folds.reference)
    features = {
        "feature": ["circulation", *samples.layout.scalars],
        "driver": ("feature", ["circulation", *samples.days["driver"].values.tolist()]),
    }
    parts = []
    for number, flow in enumerate(flows):
        terms, held_out = np.column_stack([flow, scalars * slopes[number]]), fold == number
        part = {
            "totals": (("time", "feature"), terms[held_out] - terms[reference].mean(axis=0)),
            "flow": ("day", flow),
        }
        if "unit_rise" in tile.fields.index:
            part["response"] = "field", tile.rise @ coefficients[number]
        parts.append(xr.Dataset(part, features | {"time": time[held_out]}))
    days = folds.join(parts)
    return Decades(Adjustment.fit(days, study, RESAMPLES), days, study)
