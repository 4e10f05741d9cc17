"""One cell's degrees, shares and skill. Its model is linear, so its SHAP values are its terms."""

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
from swelter.attribution.grid.patterns import Array, Ridge, by_field
from swelter.attribution.samples import Samples, prepare_site
from swelter.attribution.samples.circulation import Fields
from swelter.attribution.samples.scalars import SiteData
from swelter.attribution.skill import Calibration, auc
from swelter.attribution.study import AttributionStudy

RESAMPLES = 100


@dataclass(frozen=True)
class SharedFields:
    """The fields as every cell sees them."""

    fields: Fields
    scores: Array
    """``(day, field, mode)``."""
    unit_rise: Array | None
    """``(1, field, mode)``: the scores of a rise by one of each field's units, if it is removed."""


@dataclass(frozen=True)
class CellResult:
    """What one cell gives."""

    tables: dict[str, pd.DataFrame]
    """Its rows of ``decades`` (the latest only), ``shares``, ``skill`` and ``claims``."""
    fitted: dict[str, xr.Dataset]
    """Its preprocessing, and its ``classifier``."""


def attribute_cell(data: SiteData, shared: SharedFields, study: AttributionStudy) -> CellResult:
    """Prepare a cell as a site, and attribute its extremes and its anomalies."""
    prepared = prepare_site(data, shared.fields, CELL, study, tables=False)
    samples, test = prepared.samples, prepared.samples.split("test")
    classifier = _classifier(samples, shared.scores, study)
    terms = log_odds_terms(classifier, shared.scores, samples.inputs.scalars)
    log_odds = terms.sum(axis=1) + float(classifier["intercept"])
    validation, extreme = samples.split("validation"), samples.extreme
    curve = Calibration.fit(log_odds[validation], extreme[validation])
    classifier["calibration"] = "coefficient", [curve.slope, curve.intercept]

    known, chosen = (
        samples.split("train", "validation"),
        test[explained_days(expit(log_odds[test]))],
    )
    size = pd.DataFrame(abs(terms[chosen] - terms[known[~extreme[known]]].mean(axis=0))).mean()
    share = 100 * size.groupby(_drivers(samples), sort=False).sum(min_count=1) / size.sum()
    persistence = study.target.sign * samples.days["persistence"].to_numpy()
    scores = {"ensemble": log_odds, "persistence": persistence}
    areas = {model: float(auc(score[test], extreme[test])) for model, score in scores.items()}

    decades = _degrees(samples, shared, study)
    warning = too_little_skill(areas["ensemble"], np.nan, len(chosen))
    tables = {
        "decades": decades.table(latest=1),
        "shares": pd.DataFrame({"level": "driver", "name": share.index, "share": share.to_numpy()}),
        "skill": pd.DataFrame({"model": list(areas), "coverage": 100, "auc": list(areas.values())}),
        "claims": claims_table(decades.margins(slopes_of(samples.days, study)), warning),
    }
    return CellResult(tables, {**prepared.fitted, "classifier": classifier})


def log_odds_terms(classifier: xr.Dataset, scores: Array, scalars: np.ndarray) -> Array:
    """Return ``(day, feature)``: each field's, then each scalar's, term in the log-odds."""
    fields = by_field(scores, classifier["modes"].to_numpy())
    return np.hstack([fields, scalars * classifier["scalars"].to_numpy()])


def _drivers(samples: Samples) -> list[str]:
    return ["circulation"] * len(samples.layout.fields) + samples.days["driver"].values.tolist()


def _ridge(
    samples: Samples, scores: Array, days: np.ndarray, folds: int
) -> tuple[Ridge, np.ndarray]:
    """Return the models of some days' anomaly, and each of those days' fold."""
    fold = np.unique(samples.days["year"].to_numpy()[days], return_inverse=True)[1] % folds
    scalars, anomaly = samples.inputs.scalars[days], samples.days["anomaly"].to_numpy()[days]
    return Ridge.fit(scores[days], scalars.astype(float), anomaly, fold), fold


def _classifier(samples: Samples, scores: Array, study: AttributionStudy) -> xr.Dataset:
    """Fit logistic regression on the scalars, and on the anomaly that the fields give."""
    from sklearn.linear_model import LogisticRegression

    train = samples.split("train")
    ridge, fold = _ridge(samples, scores, train, study.training.folds)
    # From folds that never saw the day, so that the circulation seems no better than it is.
    flow = np.einsum("dfm,kfm->dk", scores[train], ridge.modes)[np.arange(len(train)), fold]
    extreme = samples.extreme[train]
    weight = np.sqrt(study.training.multiplier * (~extreme).sum() / extreme.sum())
    curve = LogisticRegression(solver="newton-cholesky", class_weight={False: 1, True: weight})
    curve.fit(np.column_stack([flow, samples.inputs.scalars[train]]), extreme)
    return xr.Dataset(
        {
            "modes": (("field", "mode"), curve.coef_[0, 0] * ridge.modes.mean(axis=0)),
            "scalars": ("scalar", curve.coef_[0, 1:]),
            "intercept": curve.intercept_[0],
        }
    )


def _degrees(samples: Samples, shared: SharedFields, study: AttributionStudy) -> Decades:
    folds = Folds(samples, study.training.folds, study.seed)
    ridge, fold = _ridge(samples, shared.scores, folds.days, len(folds))
    scores, scalars = shared.scores[folds.days], samples.inputs.scalars[folds.days]
    time, reference = samples.days.indexes["time"][folds.days], np.isin(folds.days, folds.reference)
    features = {"feature": [*samples.layout.fields, *samples.layout.scalars]}
    parts = []
    for number, (modes, slopes) in enumerate(zip(ridge.modes, ridge.scalars, strict=True)):
        fields, own = by_field(scores, modes), fold == number
        terms = np.hstack([fields, scalars * slopes])
        part = {
            "totals": (("time", "feature"), terms[own] - terms[reference].mean(axis=0)),
            "flow": ("day", fields.sum(axis=1)),
        }
        if shared.unit_rise is not None:
            part["response"] = "field", by_field(shared.unit_rise, modes)[0]
        coords = features | {"time": time[own], "driver": ("feature", _drivers(samples))}
        parts.append(xr.Dataset(part, coords))
    days = folds.join(parts)
    return Decades(Adjustment.fit(days, study, RESAMPLES), days, study)
