"""Building a model from each forecaster and outside forecast, and one that blends them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from swelter.climate.weekly import in_season
from swelter.extension.forecaster import Array
from swelter.forecast.data.series import ForecastData
from swelter.forecast.fitting.blend import Blend, LeadModel, WeightedFit, blend_of
from swelter.forecast.fitting.distribution import count_weeks, seasonal_moments
from swelter.forecast.fitting.events import EventFit
from swelter.forecast.fitting.outside import AGES, WITHIN_A_WEEK, OutsideFit
from swelter.forecast.fitting.refit import Fit
from swelter.forecast.fitting.training_data import FitSettings, TrainingData
from swelter.forecast.steps import WEEKS
from swelter.forecast.study import BLEND, FORTNIGHT, RAW, ForecastStudy

SUM_TO_ONE = 1e4
"""The weight of the equation that makes the shares sum to 1."""
MIN_SHARED_WEEKS = 50
"""Outside forecasts join the blend at a lead where so many past weeks can weigh them."""
MIN_SEASONAL_WEEKS = 100
"""With fewer past errors, their seasonal cycle is taken to be that of the residuals."""

AnyFit = Fit | OutsideFit


class ModelBuilder:
    """Makes one place's models from its fits, with the data before the test years.

    Weights and first errors come from rolling-origin forecasts of the training years. The
    validation years chose the predictors, so their errors would flatter. They are used only beside
    outside forecasts, whose records are short.
    """

    def __init__(
        self, data: ForecastData, place: str, fits: Sequence[Fit], study: ForecastStudy
    ) -> None:
        self._data, self._place, self._fits, self._study = data, place, fits, study
        self._weekly = TrainingData(data, place, FitSettings.of(study))
        self._events = {n: EventFit.fit(each, self._weekly) for n, each in study.events.items()}
        self._outside_hindcasts: dict[tuple[object, ...], Array] = {}
        # The paper's weeks are too few to tell the days of a week apart.
        self._ages = (WITHIN_A_WEEK,) if data.steps == WEEKS else AGES

    def forecaster(self, name: str) -> Blend:
        """Return one forecaster as a model."""
        alone = [(WeightedFit(fit, 1.0),) for fit in self._fits if fit.name == name]
        return self._model(name, [self._lead_model(each) for each in alone])

    def outside(self, name: str, *, raw: bool = False) -> Blend:
        """Return one outside forecast as a model, so that it is scored as ours are."""
        fits = [self._outside_fit(name, lead, raw=raw) for lead in self._study.leads]
        alone = [(WeightedFit(replace(f, ages=ages), 1.0),) for f in fits for ages in self._ages]
        lead_models = [self._lead_model(each) for each in alone]
        return self._model(name + (RAW if raw else ""), lead_models + self._fortnights(lead_models))

    def blend(self) -> Blend:
        """Return the blend: with outside forecasts of each age if it has them, and without."""
        lead_models: list[LeadModel] = []
        for lead in self._study.leads:
            ours = [fit for fit in self._fits if fit.lead == lead]
            for outside in self._outside_groups(ours):
                by_age = map(self._weighted, self._by_age(ours, *outside))
                # Once an issue earns no weight, an older one must not stand in for it.
                lead_models += map(self._lead_model, takewhile(_outside_of, by_age))
            lead_models.append(self._lead_model(self._weighted(ours)))
        return self._model(BLEND, lead_models + self._fortnights(lead_models))

    def past_weeks(self, name: str) -> int:
        """Return the most weeks before the test years that an outside forecast has at any lead."""
        return max(self._count_weeks([OutsideFit(name, lead)]) for lead in self._study.leads)

    @cached_property
    def _daily(self) -> TrainingData:
        return TrainingData(self._data, self._place, self._weekly.settings, every_step=True)

    def _model(self, name: str, lead_models: Sequence[LeadModel]) -> Blend:
        return blend_of(self._study, name, self._place, lead_models, self._events)

    def _outside_fit(self, name: str, lead: int, *, raw: bool = False) -> OutsideFit:
        fit = OutsideFit(name, lead, raw=raw or not self._study.outside[name].correct)
        return fit if fit.raw or self._study.drift else fit.with_fixed_bias(self._weekly)

    def _outside_groups(self, ours: Sequence[Fit]) -> list[list[OutsideFit]]:
        """Return the outside forecasts that can be weighed: all together, then each, best first."""
        names = [name for name, outside in self._study.outside.items() if outside.blend]
        offered = [self._outside_fit(name, ours[0].lead) for name in names]
        usable = [fit for fit in offered if self._count_weeks([*ours, fit]) >= MIN_SHARED_WEEKS]
        usable.sort(key=lambda fit: np.nanmean(self._errors([WeightedFit(fit, 1.0)])[1] ** 2))
        return ([usable] if len(usable) > 1 else []) + [[fit] for fit in usable]

    def _by_age(
        self, ours: Sequence[Fit], first: OutsideFit, *others: OutsideFit
    ) -> Iterator[list[AnyFit]]:
        """Yield the fits with the ``first`` at each age. Ages with too few weeks join the next."""
        youngest = 0
        for _, oldest in self._ages:
            fits: list[AnyFit] = [*ours, replace(first, ages=(youngest, oldest)), *others]
            if self._count_weeks(fits) >= MIN_SHARED_WEEKS:
                youngest = oldest + 1
                yield fits

    def _fortnights(self, lead_models: Sequence[LeadModel]) -> list[LeadModel]:
        """Return a model of the two weeks' mean for each set of outside forecasts that one has."""
        third, fourth = (
            {_outside_of(model.fits): model for model in lead_models if model.lead == lead}
            for lead in FORTNIGHT
        )
        fortnights = []
        for key in sorted(third | fourth, key=lambda key: (-len(key), [ages for _, ages in key])):
            pair = [models.get(key, models.get(())) for models in (third, fourth)]
            if all(pair):
                halves = [replace(w, weight=w.weight / 2) for m in pair if m for w in m.fits]
                fortnights.append(self._lead_model(halves))
        return fortnights

    def _hindcasts(self, fits: Sequence[AnyFit]) -> tuple[TrainingData, Array, Array]:
        """Return the rows that all of some fits forecast, and those ``(fit, row, cell)``."""
        daily = any(isinstance(fit, OutsideFit) for fit in fits)
        training, lead = self._daily if daily else self._weekly, max(fit.lead for fit in fits)
        hindcasts = [self._hindcast(fit, daily=daily) for fit in fits]
        usable = (training.weights(lead) > 0) & training.arrived_before_test(lead)
        for each in hindcasts:
            usable &= np.isfinite(each).any(axis=1)
        return training, np.flatnonzero(usable), np.stack([each[usable] for each in hindcasts])

    def _hindcast(self, fit: AnyFit, *, daily: bool) -> Array:
        if isinstance(fit, Fit):
            return fit.daily_hindcast if daily else fit.hindcast
        key = (fit.name, fit.lead, fit.ages, fit.raw, fit.bias.size)
        if key not in self._outside_hindcasts:
            made = fit.predict(self._daily.data, self._place, self._daily.steps)
            self._outside_hindcasts[key] = made.astype(np.float32)
        return self._outside_hindcasts[key]

    def _count_weeks(self, fits: Sequence[AnyFit]) -> int:
        training, rows, _ = self._hindcasts(fits)
        return count_weeks(training.data.steps.issued(training.steps[rows]))

    def _weighted(self, fits: Sequence[AnyFit]) -> tuple[WeightedFit, ...]:
        training, rows, hindcasts = self._hindcasts(fits)
        lead, scale = fits[0].lead, training.data.trend.scale(training.cells)
        target = training.observed(lead)[rows] / scale
        known = np.isfinite(target) & np.isfinite(hindcasts).all(axis=0)
        weights = np.broadcast_to(training.weights(lead)[rows, None], known.shape)[known]
        learners = np.array([isinstance(f, Fit) and not f.forecaster.baseline for f in fits])
        # Our forecasters share their data, so together they count as much as one outside centre.
        prior = learners / max(learners.sum(), 1) + [isinstance(f, OutsideFit) for f in fits]
        prior /= max(round(prior.sum()), 1)
        pull = prior.any() * self._study.blend_shrinkage / self._count_weeks(fits)
        shares = blend_weights(hindcasts[:, known].T, target[known], weights, prior, pull)
        return tuple(WeightedFit(f, float(s)) for f, s in zip(fits, shares, strict=True) if s > 0)

    def _errors(self, weighted: Sequence[WeightedFit]) -> tuple[Array, Array]:
        """Return the last step of each past forecast's weeks, and its errors in K."""
        training, rows, hindcasts = self._hindcasts([each.fit for each in weighted])
        leads = {each.fit.lead for each in weighted}
        mixed = sum(each.weight * made for each, made in zip(weighted, hindcasts, strict=True))
        ends, data = training.valid(max(leads))[rows], training.data
        observed = data.observed(self._place, ends, len(leads))
        return ends, observed - mixed * data.trend.scale(training.cells)

    def _lead_model(self, weighted: Sequence[WeightedFit]) -> LeadModel:
        (ends, errors), leads = self._errors(weighted), {each.fit.lead for each in weighted}
        days, spread = (
            self._data.steps.week_start(ends),
            self._data.trend.spread(self._weekly.cells),
        )
        moments = np.stack([0 * spread, spread])
        if self._study.intervals.scale == "errors" and count_weeks(days) >= MIN_SEASONAL_WEEKS:
            moments = seasonal_moments(errors, days, spread)
        centre, width = (in_season(each, days) for each in moments)
        standardised = pd.DataFrame((errors - centre) / width, ends)
        every_step = bool(_outside_of(weighted))
        return LeadModel(min(leads), tuple(weighted), moments, standardised, len(leads), every_step)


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


def _outside_of(weighted: Sequence[WeightedFit]) -> tuple[tuple[str, tuple[int, int]], ...]:
    """Return the names and ages of the outside forecasts among some fits."""
    return tuple((w.fit.name, w.fit.ages) for w in weighted if isinstance(w.fit, OutsideFit))
