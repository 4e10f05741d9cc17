"""The saved model of one site and variant, which rates new values and new days."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from safetensors.numpy import load_file, save_file

from swelter.climate.annual_cycle import origin_of
from swelter.climate.calendar import as_day
from swelter.data.request import DataRequest
from swelter.errors import DataError, RegistryError, StudyError
from swelter.extremes import wording
from swelter.extremes.fit import Fit
from swelter.extremes.gev import GEV, Array
from swelter.extremes.maxima import Season
from swelter.extremes.preparation import Seasons, covariates_for, extremes_of
from swelter.extremes.reading import read_covariates, read_target
from swelter.extremes.study import ExtremesStudy
from swelter.extremes.yearly_record import shows_its_extreme
from swelter.model import Model
from swelter.options import one_or_many
from swelter.saved import seal, verify
from swelter.study.new_data import DataOverride, with_data
from swelter.study.saved import load_saved_study, save_study
from swelter.util.reductions import numpy_reductions

MODEL_TYPE = "gev"
_ARRAYS = "gev.safetensors"
_FACTS = ("site", "variant", "event", "change", "years", "units")


@dataclass(frozen=True)
class ExtremesModel(Model):
    """A fitted distribution of yearly extremes, with its resamples."""

    study: ExtremesStudy
    site: str
    variant: str
    fit: Fit
    seasons: Seasons
    event: int
    """The year in whose climate the covariates are zero."""
    change: float
    """By how many degC the cooler climate lies below that year."""
    years: int
    """How many years were fitted."""
    units: str

    @property
    def name(self) -> str:
        """The registered name."""
        return f"{self.study.name}.{self.site}.{self.variant}"

    def requests(
        self, start: date | None, end: date | None, value: Sequence[float] | float | None = None
    ) -> list[DataRequest]:
        """Return what `predict` reads."""
        if value is not None and not (start or end):
            return []
        return [
            *([self._target_need(start, end)] if value is None else []),
            *self.study.covariate_needs().values(),
        ]

    @numpy_reductions()
    def predict(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
        value: Sequence[float] | float | None = None,
    ) -> pd.DataFrame:
        """Say how rare some values are, or the most extreme spell in some days.

        Nothing is fitted anew, so a new record may lie beyond the fit's ceiling.

        Parameters
        ----------
        data
            As for `swelter.model.Model.predict`.
        start, end
            Each year's most extreme spell between these days is rated, in that year's climate.
            Without ``start``, only the latest year's.
        value
            Rate these values in place of any data, in the target's units. The climate is that of
            the study's event, or of the day that ``start`` or ``end`` names.

        Returns
        -------
        pandas.DataFrame
            A row for each value or year: ``year, start, end, magnitude``; ``change``, that year's
            degC above the cooler climate; ``return_period``, ``probability_ratio`` and
            ``intensity_change``, each with ``_low`` and ``_high``; and a ``sentence``.
        """
        model = dataclasses.replace(self, study=with_data(self.study, data, self.variant))
        first, last = as_day(start), as_day(end)
        if value is None:
            events = model._spells(first, last)
        else:
            values = np.array(one_or_many(np.asarray(value).tolist()), float)
            if not (values.size and np.isfinite(values).all()):
                raise StudyError(f"{value} cannot be rated.", "Give a finite number.")
            day = pd.Timestamp(last or first or pd.NaT)
            year = (
                self.event
                if pd.isna(day)
                else self.seasons.searched.years(pd.DatetimeIndex([day]))[0]
            )
            events = pd.DataFrame({"year": year, "start": day, "end": day, "value": values})
        others = read_covariates(model.study) if model.requests(first, last, value) else {}
        return pd.DataFrame([model._rate(event, others) for event in events.itertuples()])

    def save(self, folder: Path) -> None:
        """Write the parameters as safetensors beside the study, and seal the folder."""
        folder.mkdir(parents=True)
        plugins = save_study(self.study, folder)
        arrays = {
            f"{part}.{name}": np.ascontiguousarray(array)
            for part in ("best", "resampled")
            for name, array in vars(getattr(self.fit, part)).items()
        }
        save_file(arrays, folder / _ARRAYS)
        facts = {key: getattr(self, key) for key in _FACTS}
        seasons = dataclasses.asdict(self.seasons)
        seal(folder, MODEL_TYPE, **facts, seasons=seasons, failed=self.fit.failed, plugins=plugins)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Rebuild what `save` wrote, after checking that it is undamaged."""
        facts = verify(folder)
        study, arrays = load_saved_study(folder, facts), load_file(folder / _ARRAYS)
        if not isinstance(study, ExtremesStudy):
            raise RegistryError(f"{folder}: this is not the model of an extremes study.")
        best, resampled = (
            GEV(*(arrays[f"{part}.{field.name}"] for field in dataclasses.fields(GEV)))
            for part in ("best", "resampled")
        )
        fit = Fit(
            study.target.tail, tuple(study.covariate_needs()), best, resampled, facts["failed"]
        )
        seasons = {
            k: Season(tuple(s["months"]), s["first_month"]) for k, s in facts["seasons"].items()
        }
        return cls(
            study, fit=fit, seasons=Seasons(**seasons), **{key: facts[key] for key in _FACTS}
        )

    def _target_need(self, start: date | None, end: date | None) -> DataRequest:
        """Without a start, ask for the whole record: it tells whether the latest year is whole."""
        need = self.study.target_need(self.site)
        return DataRequest(
            need.data, need.request.replace(start=start or need.request.start, end=end)
        )

    def _spells(self, start: date | None, end: date | None) -> pd.DataFrame:
        series = read_target(self.study, self.site, self._target_need(start, end))
        if series.attrs["units"] != self.units:
            raise DataError(
                f"{origin_of(series)} is in {series.attrs['units']}, the model in {self.units}.",
                "State the units under `variables`.",
            )
        extremes = extremes_of(self.study, series, self.seasons.searched).dropna(subset="value")
        if not start:
            shown = [y for y in extremes.index if shows_its_extreme(extremes, y, self.fit.tail)]
            extremes = extremes.loc[shown[-1:] or extremes.index[-1:]]
        return extremes.reset_index()

    def _rate(self, event: Any, others: Mapping[str, xr.DataArray]) -> dict[str, Any]:
        climate = self._climate(event, others) if others else self.fit.climate()
        change = self.change + climate[0]
        numbers = self.fit.numbers(event.value, change, climate)
        row = {"year": event.year, "start": event.start, "end": event.end, "magnitude": event.value}
        row["change"] = change
        for name, estimate in list(vars(numbers).items())[1:]:
            row |= estimate.named(name)
        subject = f"{wording.degrees(event.value, self.units)} in the climate of {event.year}"
        words = wording.sentence(subject, numbers, change, self.years, self.fit.tail, self.units)
        return row | {"sentence": words}

    def _climate(self, event: Any, others: Mapping[str, xr.DataArray]) -> Array:
        """Return a year's covariates less the fitted event's, both from today's edition."""
        ended = None if pd.isna(event.end) else event.end
        then = covariates_for(self.study, others, self.seasons.peak, self.event)
        now = covariates_for(self.study, others, self.seasons.peak, event.year, ended)
        return np.array(
            [now[name][event.year] - then[name][self.event] for name in self.fit.covariates]
        )
