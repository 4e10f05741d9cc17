"""A forecaster's final fit, and the rolling-origin forecasts that judge it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from swelter.extension.forecaster import Array, Fold, Forecaster, State
from swelter.forecast.data.series import DRIFT_WEEKS, ForecastData
from swelter.forecast.fitting.training_data import TrainingData, checked, scored_rows
from swelter.forecast.lags import LATEST_WEEK, LagSettings
from swelter.forecast.steps import Steps


@dataclass(frozen=True)
class Fit:
    """One forecaster at one lead, fitted on the training and validation years."""

    forecaster: Forecaster
    lead: int
    predictors: tuple[str, ...]
    inputs: LagSettings
    states: tuple[State, ...]
    """One for each start. Their forecasts are averaged."""
    local: Array
    """On a grid, the coefficients of `ForecastData.local_inputs`, which all cells share."""
    hindcast: Array
    """Its standardised forecasts, ``(row, cell)``; NaN in the rows that no fold scores."""

    @property
    def name(self) -> str:
        """The forecaster's."""
        return self.forecaster.name

    def history(self, steps: Steps) -> int:
        """Return how many steps of data a forecast needs."""
        own = (self.forecaster.memory() - 1) * steps.per_week + self.inputs.history(steps)
        return max(own, max(DRIFT_WEEKS) * steps.per_week) if self.local.size else own

    def predict(self, data: ForecastData, place: str, steps: Array) -> Array:
        """Return the standardised forecasts made at the end of some steps, ``(step, cell)``."""
        forecasts = np.empty((len(steps), len(data.cells(place))))
        for weeks in _consecutive_weeks(steps, data.steps.per_week, self.forecaster.memory()):
            _, wanted, rows = np.intersect1d(steps, weeks, return_indices=True)
            forecasts[wanted] = self._predict(data, place, weeks)[rows]
        return forecasts

    def save(self, folder: Path) -> None:
        """Write it as JSON and safetensors, under the forecaster's name and the lead."""
        stem = f"{self.name}.{self.lead}"
        options = self.forecaster.model_dump(mode="json")
        del options["use"]
        facts = {"options": options, "predictors": self.predictors, "starts": len(self.states)}
        facts["inputs"] = self.inputs.model_dump()
        (folder / f"{stem}.json").write_text(json.dumps(facts, indent=2))
        arrays = {
            f"{_prefix(start)}{name}": each
            for start, state in enumerate(self.states)
            for name, each in state.items()
        }
        arrays |= {"local": self.local, "hindcast": self.hindcast}
        save_arrays(arrays, folder / f"{stem}.safetensors")

    @classmethod
    def load(cls, folder: Path, forecaster: Forecaster, lead: int) -> Self:
        """Read what `save` wrote for a forecaster of the study."""
        stem = f"{forecaster.name}.{lead}"
        # The defaults are what format 1 did not have to say.
        facts: dict[str, Any] = {"starts": 1, "inputs": LATEST_WEEK}
        facts |= json.loads((folder / f"{stem}.json").read_text())
        arrays = {"local": np.empty(0)} | load_file(folder / f"{stem}.safetensors")
        states = tuple(
            {name.removeprefix(p): each for name, each in arrays.items() if name.startswith(p)}
            for p in map(_prefix, range(facts["starts"]))
        )
        tuned, inputs = (
            forecaster.replace(**facts["options"]),
            LagSettings.model_validate(facts["inputs"]),
        )
        predictors = tuple(facts["predictors"])
        return cls(tuned, lead, predictors, inputs, states, arrays["local"], arrays["hindcast"])

    def _predict(self, data: ForecastData, place: str, weeks: Array) -> Array:
        if self.forecaster.baseline:
            return _cell_by_cell(self.forecaster, self.states[0], data.latest_week(place, weeks))
        inputs = data.inputs(self.predictors, weeks, self.inputs)
        made = np.mean([predict_targets(self.forecaster, s, inputs, data) for s in self.states], 0)
        return _on_cells(data, made, weeks, self.inputs, self.local)


def save_arrays(arrays: State, path: Path) -> None:
    """Write named arrays as safetensors, which takes only those in C order."""
    save_file({name: np.array(each, order="C") for name, each in arrays.items()}, path)


def fit_targets(
    problem: TrainingData,
    forecaster: Forecaster,
    inputs: Array,
    lead: int,
    stop: int,
    start: int = 0,
) -> State:
    """Learn a region's residual, or a grid's components, from the rows before ``stop``."""
    targets, weights = (each[:stop] for each in problem.targets([lead], start))
    seed = problem.seed_of(forecaster, start)
    if problem.data.grid:
        return forecaster.fit_many(inputs[:stop], targets, weights[:, 0], seed)
    return forecaster.fit(inputs[:stop], targets[:, 0], weights[:, 0], seed)


def predict_targets(
    forecaster: Forecaster, state: State, inputs: Array, data: ForecastData
) -> Array:
    """Return the forecasts of what `fit_targets` learnt, ``(week, target)``."""
    if data.grid:
        shape = (len(inputs), data.grid.fitted.sizes["component"])
        return checked(forecaster.predict_many(state, inputs), shape, forecaster)
    return checked(forecaster.predict(state, inputs), (len(inputs),), forecaster)[:, None]


def refit(
    problem: TrainingData,
    forecaster: Forecaster,
    lead: int,
    columns: Array | None = None,
    *,
    validated: bool = False,
) -> Fit:
    """Fit on the selected ``columns``, or, as a baseline, on the place's own latest week.

    The training folds choose the swept option. With ``validated``, the fit's hindcast also covers
    the validation years, which may be all that an outside forecast shares with it.
    """
    folds = [*problem.folds(lead), *([problem.validation(lead)] if validated else [])]
    if columns is None:
        return _fit_baseline(problem, forecaster, lead, folds)
    data, settings, stop = problem.data, problem.rules.inputs, problem.final_stop(lead)
    starts = range(problem.starts)
    inputs = [problem.inputs(columns, settings, start) for start in starts]

    def hindcast(start: int) -> Array:
        own, scored = forecaster.for_weekday(start, len(starts)), inputs[0] if start else None
        return np.hstack(list(problem.hindcast(own, inputs[start], [lead], folds, start, scored)))

    swept = np.mean([hindcast(start) for start in starts], axis=0)
    training = scored_rows(problem.folds(lead))
    best = problem.rmse(swept[:, : training.stop - training.start], [lead], training).argmin()
    forecaster = forecaster.sweep()[best]
    states = tuple(
        fit_targets(problem, forecaster.for_weekday(s, len(starts)), inputs[s], lead, stop, s)
        for s in starts
    )
    local = _fit_local(problem, lead, _rows(folds), swept[best])
    made = _on_cells(data, swept[best], problem.steps[_rows(folds)], settings, local)
    predictors = tuple(problem.names[column] for column in columns)
    return Fit(forecaster, lead, predictors, settings, states, local, _placed(problem, folds, made))


def _fit_baseline(
    problem: TrainingData, forecaster: Forecaster, lead: int, folds: list[Fold]
) -> Fit:
    """Fit one start, with a grid's cells laid end to end as one series."""
    latest = problem.data.latest_week(problem.place, problem.steps)
    target = problem.observed(lead) / problem.data.trend.scale(problem.cells)
    weights = problem.weights(lead)[:, None] * np.isfinite(latest + target)

    def fit(candidate: Forecaster, stop: int) -> State:
        x, y, w = (np.nan_to_num(each[:stop]).T.ravel() for each in (latest, target, weights))
        return candidate.fit(x[:, None].astype(np.float32), y, w, problem.seed_of(candidate))

    def hindcast(candidate: Forecaster) -> Array:
        made = [_cell_by_cell(candidate, fit(candidate, f.stop), latest)[f.scored] for f in folds]
        return _placed(problem, folds, np.vstack(made))

    swept, training = list(map(hindcast, forecaster.sweep())), scored_rows(problem.folds(lead))
    best = np.argmin([np.nansum((weights * (each - target) ** 2)[training]) for each in swept])
    forecaster = forecaster.sweep()[best]
    state, own = (
        fit(forecaster, problem.final_stop(lead)),
        problem.data.own_predictors(problem.place),
    )
    return Fit(forecaster, lead, tuple(own), LATEST_WEEK, (state,), np.empty(0), swept[best])


def _cell_by_cell(baseline: Forecaster, state: State, latest: Array) -> Array:
    inputs = np.nan_to_num(latest).T.reshape(-1, 1).astype(np.float32)
    made = checked(baseline.predict(state, inputs), (len(inputs),), baseline)
    return made.reshape(latest.shape[::-1]).T


def _fit_local(problem: TrainingData, lead: int, rows: Array, forecasts: Array) -> Array:
    """Regress the errors of a grid's components on each cell's own past, pooling the cells."""
    if not (grid := problem.data.grid):
        return np.empty(0)
    errors = problem.observed(lead)[rows] - grid.field(forecasts)
    known = np.isfinite(errors) & (problem.weights(lead)[rows, None] > 0)
    inputs = problem.data.local_inputs(problem.steps[rows], problem.rules.inputs)[known]
    return np.linalg.lstsq(inputs.T.astype(float) @ inputs, errors[known] @ inputs)[0]


def _on_cells(
    data: ForecastData, targets: Array, steps: Array, inputs: LagSettings, local: Array
) -> Array:
    """Turn forecasts of the targets into standardised forecasts of the cells."""
    if not data.grid:
        return targets
    field = data.grid.field(targets) + data.local_inputs(steps, inputs) @ local
    return field / data.trend.scale(data.temperature.columns)


def _rows(folds: Sequence[Fold]) -> Array:
    return np.r_[tuple(fold.scored for fold in folds)]


def _placed(problem: TrainingData, folds: Sequence[Fold], forecasts: Array) -> Array:
    hindcast = np.full((len(problem.steps), len(problem.cells)), np.nan)
    hindcast[_rows(folds)] = forecasts
    return hindcast


def _consecutive_weeks(steps: Array, per_week: int, memory: int) -> Iterator[Array]:
    """Yield runs of steps a week apart that hold ``steps``, each with the weeks to remember."""
    if memory == 1:
        yield steps
        return
    for weekday in np.unique(steps % per_week):
        own = steps[steps % per_week == weekday]
        for run in np.split(own, np.flatnonzero(np.diff(own) > memory * per_week) + 1):
            yield np.arange(run[0] - (memory - 1) * per_week, run[-1] + 1, per_week)


def _prefix(start: int) -> str:
    return f"state{start or ''}."
