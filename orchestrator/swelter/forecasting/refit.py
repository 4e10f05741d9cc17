"""Step 5: a forecaster's final fit, and the rolling-origin forecasts that judge it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from swelter.extension.forecaster import Array, Forecaster, State
from swelter.forecasting.problem import Problem, scored_rows
from swelter.forecasting.weekly_data import WeeklyData, own_predictor

STATE = "state."


@dataclass(frozen=True)
class Fit:
    """One forecaster at one lead, fitted on the training and validation years."""

    forecaster: Forecaster
    lead: int
    predictors: tuple[str, ...]
    state: State
    hindcast: Array
    """Its standardised forecasts for the rows that the training folds score."""

    def predict(self, record: WeeklyData) -> Array:
        """Return the standardised forecast made in each week of a record."""
        return self.forecaster.predict(self.state, record.inputs(self.predictors))

    def save(self, folder: Path) -> None:
        """Write it as JSON and safetensors, under the forecaster's name and the lead."""
        stem = f"{self.forecaster.name}.{self.lead}"
        options = self.forecaster.model_dump(mode="json")
        del options["use"]
        facts = {"options": options, "predictors": self.predictors}
        (folder / f"{stem}.json").write_text(json.dumps(facts, indent=2))
        arrays = {f"{STATE}{name}": each for name, each in self.state.items()}
        save_arrays(arrays | {"hindcast": self.hindcast}, folder / f"{stem}.safetensors")

    @classmethod
    def load(cls, folder: Path, forecaster: Forecaster, lead: int) -> Self:
        """Read what `save` wrote for a forecaster of the study."""
        stem = f"{forecaster.name}.{lead}"
        facts = json.loads((folder / f"{stem}.json").read_text())
        arrays = load_file(folder / f"{stem}.safetensors")
        hindcast = arrays.pop("hindcast")
        state = {name.removeprefix(STATE): each for name, each in arrays.items()}
        tuned = forecaster.replace(**facts["options"])
        return cls(tuned, lead, tuple(facts["predictors"]), state, hindcast)


def save_arrays(arrays: State, path: Path) -> None:
    """Write named arrays as safetensors, which takes only those in C order."""
    save_file({name: np.array(each, order="C") for name, each in arrays.items()}, path)


def refit(problem: Problem, forecaster: Forecaster, lead: int, columns: Array | None = None) -> Fit:
    """Fit on the selected ``columns``, or, as a baseline, on the region's own residual."""
    if columns is None:
        columns = np.array([problem.names.index(own_predictor(problem.region))])
    folds = problem.folds(lead)
    hindcasts = np.hstack(list(problem.hindcast(forecaster, columns, [lead], folds)))
    best = int(problem.rmse(hindcasts, [lead], scored_rows(folds)).argmin())
    forecaster, past = forecaster.sweep()[best], slice(problem.final_stop(lead))
    target, weights = (each[past, 0] for each in problem.targets([lead]))
    inputs = np.ascontiguousarray(problem.inputs[past, columns])
    state = forecaster.fit(inputs, target, weights, problem.seed_of(forecaster))
    predictors = tuple(problem.names[column] for column in columns)
    return Fit(forecaster, lead, predictors, state, hindcasts[best, :, 0])
