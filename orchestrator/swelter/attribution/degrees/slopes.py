"""The slopes of the soil and of the user's drivers, among days that follow equally hot weeks.

Heat lasts, and it dries the soil, so dry soil foretells heat even where it causes none. So does any
other series that heat moves. Their slopes are therefore fitted to the part of each day's heat that
the unexplained heat of the weeks before does not foretell (Cochrane and Orcutt's method). The past
anomaly as a whole is not held fixed, as that would hide a true effect.

For the same reason the slopes are found with the soil of the day before. But soil may act at once.
The same day's soil may therefore move the effect up to a day earlier, which cannot create one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swelter.attribution.analogues.evidence import Group, Prior, fit_linear
from swelter.attribution.degrees.flow import WHITENING
from swelter.attribution.degrees.inputs import CIRCULATION, Daily, Terms
from swelter.attribution.degrees.parts import Array
from swelter.attribution.study import CONTROL_INPUTS, PAST_HEAT_DAYS
from swelter.climate.timeline import Timeline

PAST_DAYS = (0, 1, 7, 30, PAST_HEAT_DAYS)
"""Past heat is averaged between these: yesterday, the week, the month and the month before."""
LAND_PRIOR, FREE_PRIOR = (0.25, 1), (10, 1e9)
WINDOW_PRIOR, CURVE_PRIOR = (0.05, 0.2), (0.015, 0.2)
"""The spread of a slope in standard deviations of the target, and that guess's weight."""
STEPS = 3
RIDGE, TINY = 10, 1e-12
MIN_SOIL_PERSISTENCE = 0.8
MAX_YEARLY_PERSISTENCE = 0.6


class Slopes(NamedTuple):
    """The slope of each term."""

    value: Array
    by_season: Array
    """``(season, term)``: what each season adds to the value."""
    covariance: Array
    timing: Array
    """The weights of the day before and of the same day in the land's terms."""


def timed(before: Array, today: Array, timing: Array, terms: Terms) -> Array:
    """Return the terms ``(day, term)``, with the land's between the day before and the same day."""
    return np.where(
        terms.shares(["land"])[:, 0] > 0, timing[0] * before + timing[1] * today, before
    )


@dataclass(frozen=True)
class SlopeProblem:
    """A place's heat and its terms, on the used days."""

    terms: Terms
    before: Array
    """``(day, term)``, with the land of the day before."""
    today: Array
    """The same with that day's land."""
    daily: Daily
    heat: Array
    """The standardised anomaly on all days of `daily`; NaN where it is unknown."""
    used: NDArray[np.bool_]
    flow_days: int
    """How many days of flow the circulation's part holds."""

    def fit(self) -> Slopes:
        """Fit the guarded slopes, and then the others to what those leave."""
        year = self.daily["year"][self.used]
        seasons = np.split(np.arange(len(year)), np.flatnonzero(np.diff(year)) + 1)
        groups = self._guarded_groups()
        guarded = np.concatenate([columns for columns, _ in groups])
        others = np.setdiff1d(np.arange(self.before.shape[1]), guarded)
        value, timing = np.zeros(self.before.shape[1]), np.array([1.0, 0.0])
        errors = np.zeros((len(seasons) + len(guarded), len(value)))
        if len(guarded):
            value[guarded], errors[:, guarded], timing = self._guarded(groups, others, seasons)

        # Refit the other slopes without lagged controls.
        terms = timed(self.before, self.today, timing, self.terms)
        design = np.column_stack([terms[:, others], np.ones(len(terms))])
        left, penalty = self.heat[self.used] - terms @ value, np.full(design.shape[1], 1e-6)
        inverse = np.linalg.inv(design.T @ design + np.diag(penalty))
        refitted = inverse @ (left @ design)
        residual = left - design @ refitted
        value[others] = refitted[:-1]
        errors[:, others] = (-errors @ (terms.T @ design) @ inverse)[:, :-1]
        refit_errors = np.zeros((len(seasons), len(value)))
        refit_errors[:, others] = _jackknife(design, residual, penalty, seasons)[:, :-1]
        by_season = errors[: len(seasons)] + refit_errors
        yearly = np.array([residual[days].mean() for days in seasons])
        errors[: len(seasons)] += _persistence_factor(yearly) * refit_errors
        return Slopes(value, by_season, errors.T @ errors, timing)

    def _guarded_groups(self) -> list[tuple[np.ndarray, tuple[float, float]]]:
        """Return the terms that heat can move, in groups that share a prior."""
        land, count = self.terms.is_land, len(self.terms.inputs)
        inputs, curves = 2 + np.arange(count), np.arange(2 + count, self.before.shape[1])
        drivers = inputs[~land & ~np.isin(self.terms.drivers, CONTROL_INPUTS)]
        # Each window has its own prior, so that the evidence can silence those that add nothing.
        windows = [(np.array([term]), WINDOW_PRIOR) for term in inputs[land]]
        return [*windows, *((np.array([t]), CURVE_PRIOR) for t in curves), (drivers, FREE_PRIOR)]

    def _guarded(
        self,
        groups: list[tuple[np.ndarray, tuple[float, float]]],
        others: np.ndarray,
        seasons: list[np.ndarray],
    ) -> tuple[Array, Array, Array]:
        """Return the groups' slopes; rows whose products sum to their covariance; the timing."""
        guarded, used = np.concatenate([columns for columns, _ in groups]), self.used
        size, timeline = len(guarded), Timeline(self.daily["step"][used])
        columns = self.before[:, [*guarded, *others]]
        present = np.column_stack([columns, np.ones(len(columns)), self.heat[used]])
        past = np.array(timeline.window_means(present, PAST_DAYS))
        # On days outside the samples, as before the season, only the whole anomaly is known. The
        # flow of past weeks is beyond the circulation's memory, but within that of a drought index.
        outside = np.where(used, 0, np.nan_to_num(self.heat))
        controls = [means[used] for means in self.daily.timeline.window_means(outside, PAST_DAYS)]
        controls += list(past[np.greater(PAST_DAYS[1:], self.flow_days), :, size + CIRCULATION])

        products = present.T @ present + RIDGE * np.eye(present.shape[1])
        residual = np.append(-np.linalg.solve(products[:-1, :-1], products[-1, :-1]), 1)
        lagged = np.column_stack([*(past @ residual), *controls])
        memory = np.linalg.lstsq(lagged.T @ lagged, present @ residual @ lagged)[0][: len(past)]
        for _ in range(STEPS):  # Gauss-Newton, for the slopes and the memory together
            innovations = present - np.tensordot(memory, past, 1)
            design = np.column_stack(
                [innovations[:, :-1], *(past @ residual), *controls, innovations[:, -1]]
            )
            priors = [Group(self.before[:0, each], *prior) for each, prior in groups]
            prior = Prior([*priors, Group(design[:0, size:-1], *FREE_PRIOR)])
            slopes, penalty = fit_linear(prior, design.T @ design, len(design))
            residual[:-1] = -slopes[: len(residual) - 1]
            memory = memory + slopes[len(residual) - 1 :][: len(past)]
        design, left = design[:, :-1], design[:, -1] - design[:, :-1] @ slopes
        # The prior pulls the slopes towards zero, which leaving out a year does not show.
        shrinkage = np.linalg.inv(design.T @ design + np.diag(penalty))[:size]
        shrinkage *= np.sqrt(penalty[:size] * left.var())[:, None]
        errors = np.vstack([_jackknife(design, left, penalty, seasons), shrinkage])[:, :size]

        of_land = slopes[:size] * (self.terms.shares(["land"])[guarded, 0] > 0)
        before, today = (each[:, guarded] @ of_land for each in (self.before, self.today))
        return slopes[:size], errors, _timing(before, today, left, memory, timeline)


def _timing(before: Array, today: Array, left: Array, memory: Array, timeline: Timeline) -> Array:
    """Return `Slopes.timing`, from the land's effect by either day and the innovations ``left``.

    If soil acts at once, the day before shows only the share of its effect that persists for a day.
    """
    news = np.column_stack([before, today])
    news = np.nan_to_num(news - WHITENING * timeline.lagged(news, 1))
    if not news.any():
        return np.array([1.0, 0.0])
    persistence = np.clip(
        news[:, 0] @ news[:, 1] / (news[:, 0] @ news[:, 0]), MIN_SOIL_PERSISTENCE, 1
    )
    advance = today / persistence - before
    advance -= memory @ np.array(timeline.window_means(advance, PAST_DAYS))
    share = np.clip(advance @ left / (advance @ advance + TINY), 0, 1)
    return np.array([1 - share, share / persistence])


def _jackknife(design: Array, residual: Array, penalty: Array, seasons: list[np.ndarray]) -> Array:
    """Return ``(season, column)``: what each season adds to the slopes of the others."""
    each = np.array([part.T @ part for part in (design[days] for days in seasons)])
    scores = np.array([residual[days] @ design[days] for days in seasons])
    others = each.sum(axis=0) - each + np.diag(penalty)
    return np.linalg.solve(others, scores[..., None])[..., 0]


def _persistence_factor(yearly: Array) -> float:
    """Return by how much a trend's error grows as one year's residual resembles the next one's."""
    correlation = yearly[1:] @ yearly[:-1] / (yearly @ yearly + TINY)
    correlation = np.clip(correlation, 0, MAX_YEARLY_PERSISTENCE)
    return float(np.sqrt((1 + correlation) / (1 - correlation)))
