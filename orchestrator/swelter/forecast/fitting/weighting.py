"""Building a model from each fitted forecaster, and one that blends them all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from swelter.climate.weekly import in_season
from swelter.extension.forecaster import Array
from swelter.forecast.fitting.blend import Blend, LeadModel, WeightedFit
from swelter.forecast.fitting.distribution import seasonal_moments
from swelter.forecast.fitting.outside import OutsideFit
from swelter.forecast.fitting.refit import Fit
from swelter.forecast.fitting.training_data import TrainingData, scored_rows
from swelter.forecast.study import BLEND, ForecastStudy

SUM_TO_ONE = 1e4
"""The weight of the equation that makes the shares sum to 1."""
MIN_SHARED_WEEKS = 100
"""Outside forecasts join the blend at a lead where so many past weeks can weigh them."""


def build_models(
    training: TrainingData,
    fits: Sequence[Fit],
    study: ForecastStudy,
    offered: Sequence[OutsideFit] = (),
) -> list[Blend]:
    """Return the blend, then a model of each forecaster, each for all leads.

    Weights and first errors come from rolling-origin forecasts of the training years. The
    validation years chose the predictors, so their errors would flatter. They are used only to
    weigh the outside forecasts that are ``offered``, whose records are short.
    """
    blend = _lead_models(training, fits, study)
    assisted = [
        lead_model
        for plain in blend
        if (lead_model := _assisted(training, plain.lead, fits, offered, study))
    ]
    alone = {
        name: _lead_models(training, [fit for fit in fits if fit.name == name], study)
        for name in dict.fromkeys(fit.name for fit in fits)
    }
    named = {BLEND: [*assisted, *blend]} | alone
    return [_model(training, name, lead_models, study) for name, lead_models in named.items()]


def outside_model(training: TrainingData, name: str, study: ForecastStudy) -> Blend:
    """Return one outside forecast as a model, so that it is scored as ours are."""
    correct = study.outside[name].correct
    fits = [OutsideFit.fit(training, name, lead, correct=correct) for lead in study.leads]
    lead_models = [
        _lead_model(training, (WeightedFit(f, 1.0),), _shared_rows(training, [f]), study)
        for f in fits
    ]
    return _model(training, name, lead_models, study)


def blend_weights(
    forecasts: Array, target: Array, weights: Array, prior: Array, pull: float
) -> Array:
    """Return the shares, at least 0 and summing to 1, that best mix ``(week, forecaster)``.

    Forecasters are so alike that their best shares are mostly noise. So the squared distance from
    the ``prior`` shares, times ``pull``, counts as that much more relative squared error.
    """
    root = np.sqrt(weights / weights.sum())
    pull = np.sqrt(pull) * np.linalg.norm((target - forecasts @ prior) * root)
    system = [forecasts * root[:, None], pull * np.eye(len(prior)), np.full(len(prior), SUM_TO_ONE)]
    shares = nnls(np.vstack(system), np.r_[target * root, pull * prior, SUM_TO_ONE])[0]
    return shares / shares.sum()


def _model(
    training: TrainingData, name: str, lead_models: Sequence[LeadModel], study: ForecastStudy
) -> Blend:
    issue, first_year = training.settings.issue, training.years.test[0]
    return Blend(name, training.place, tuple(lead_models), study.intervals.level, issue, first_year)


def _lead_models(
    training: TrainingData, fits: Sequence[Fit], study: ForecastStudy
) -> list[LeadModel]:
    lead_models = []
    for lead in sorted({fit.lead for fit in fits}):
        rows = np.r_[scored_rows(training.folds(lead))]
        rows = rows[training.weights(lead)[rows] > 0]
        weighted = _weighted_fits(training, [fit for fit in fits if fit.lead == lead], rows, study)
        lead_models.append(_lead_model(training, weighted, rows, study))
    return lead_models


def _assisted(
    training: TrainingData,
    lead: int,
    fits: Sequence[Fit],
    offered: Sequence[OutsideFit],
    study: ForecastStudy,
) -> LeadModel | None:
    """Return the blend with outside forecasts, if any of them earns a weight."""
    chosen: list[Fit | OutsideFit] = [fit for fit in fits if fit.lead == lead]
    for fit in (fit for fit in offered if fit.lead == lead):
        if len(_shared_rows(training, [*chosen, fit])) >= MIN_SHARED_WEEKS:
            chosen.append(fit)
    if not isinstance(chosen[-1], OutsideFit):
        return None
    rows = _shared_rows(training, chosen)
    weighted = _weighted_fits(training, chosen, rows, study)
    weighed = any(isinstance(each.fit, OutsideFit) for each in weighted)
    return _lead_model(training, weighted, rows, study) if weighed else None


def _shared_rows(training: TrainingData, fits: Sequence[Fit | OutsideFit]) -> Array:
    known = np.isfinite([fit.hindcast[:, 0] for fit in fits]).all(axis=0)
    return np.flatnonzero(known & (training.weights(fits[0].lead) > 0))


def _weighted_fits(
    training: TrainingData, fits: Sequence[Fit | OutsideFit], rows: Array, study: ForecastStudy
) -> tuple[WeightedFit, ...]:
    if len(fits) == 1:
        return (WeightedFit(fits[0], 1.0),)
    lead = fits[0].lead
    target = training.observed(lead)[rows] / training.data.trend.scale(training.cells)
    known = np.isfinite(target)
    weights = np.broadcast_to(training.weights(lead)[rows, None], known.shape)
    hindcasts = np.column_stack([fit.hindcast[rows][known] for fit in fits])
    learners = np.array([not (isinstance(fit, Fit) and fit.forecaster.baseline) for fit in fits])
    prior, pull = learners / max(learners.sum(), 1), study.blend_shrinkage / len(rows)
    shares = blend_weights(hindcasts, target[known], weights[known], prior, pull * learners.any())
    return tuple(WeightedFit(fit, float(s)) for fit, s in zip(fits, shares, strict=True) if s > 0)


def _lead_model(
    training: TrainingData, weighted: tuple[WeightedFit, ...], rows: Array, study: ForecastStudy
) -> LeadModel:
    lead, trend = weighted[0].fit.lead, training.data.trend
    mixed = sum(each.weight * each.fit.hindcast[rows] for each in weighted)
    errors = training.observed(lead)[rows] - mixed * trend.scale(training.cells)
    valid, spread = training.valid(lead)[rows], trend.spread(training.cells)
    days, moments = training.data.steps.week_start(valid), np.stack([0 * spread, spread])
    if study.intervals.scale == "errors" and len(rows) >= MIN_SHARED_WEEKS:
        moments = seasonal_moments(errors, days, spread)
    centre, width = (in_season(each, days) for each in moments)
    return LeadModel(lead, weighted, moments, pd.DataFrame((errors - centre) / width, valid))
