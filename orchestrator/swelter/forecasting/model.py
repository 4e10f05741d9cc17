"""A mixture with everything that was fitted before it: from raw daily data to forecasts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from swelter.climate.calendar import as_day
from swelter.climate.weekly import first_day, week_of
from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.errors import DataError, RegistryError
from swelter.forecasting.mixture import Mixture, Part
from swelter.forecasting.reduction import Reduction, weekly_values
from swelter.forecasting.refit import Fit
from swelter.forecasting.study import ForecastStudy
from swelter.forecasting.trend import Trend
from swelter.forecasting.weekly_data import WeeklyData
from swelter.model import Model
from swelter.saved import seal, verify
from swelter.study.new_data import DataOverride, with_data
from swelter.study.saved import load_saved_study, save_study
from swelter.tables import read_table
from swelter.util.reductions import numpy_reductions

log = logging.getLogger(__name__)
Day = date | str | None
# A forecast reads back beyond its test years by its memory and its leads.
LEAD_IN = timedelta(weeks=52)


@dataclass(frozen=True)
class ForecastModel(Model):
    """One forecaster, or the blend, for one region at every lead."""

    study: ForecastStudy
    variant: str
    mixture: Mixture
    trend: Trend
    reductions: Sequence[Reduction]
    """The response's, then the predictors'."""
    shared: dict[str, tuple[int, xr.DataArray]] | None = None
    """For models that answer from the same data at one time: what they have read, and from when."""

    @property
    def name(self) -> str:
        """The registered name."""
        return f"{self.study.name}.{self.mixture.region}.{self.variant}.{self.mixture.name}"

    @numpy_reductions()
    def predict(
        self, data: DataOverride = None, start: Day = None, end: Day = None
    ) -> pd.DataFrame:
        """Forecast the coming weeks from the latest data, or from each of a span of issue days.

        Parameters
        ----------
        data
            A study file whose ``data`` to read; or, by the names under ``data``, Datasets in the
            vocabulary or paths of files. What is not given is read from where it was trained on.
        start, end
            The first and last day of issue. Without ``start`` there is one issue, the latest.
            No data from ``end`` onwards are read.

        Returns
        -------
        pandas.DataFrame
            As `Mixture.forecast`, with ``variant``. ``observed`` is empty for weeks to come.
        """
        first, last = as_day(start), as_day(end)
        record = self.read(data, first, last)
        known = record.predictors[self.mixture.predictors].notna()
        complete = record.weeks[known.all(axis=1)]
        if not complete.size or complete[-1] - complete[0] + 1 < self.mixture.memory:
            raise DataError(
                f"the model needs {self.mixture.memory} whole weeks of all its predictors, and "
                f"'{known.sum().idxmin()}' has {known.sum().min()}, of which {complete.size} are "
                "shared by the others.",
                "Give data that reach further back",
            )
        issued = first_day(complete[-1:] + 1)[0]
        if complete[-1] < record.weeks[-1]:
            late = known.loc[complete[-1] + 1].idxmin()
            log.warning("%s stops before %s, so that is the latest issue", late, issued.date())
        table = self.mixture.forecast(record.at(record.weeks >= complete[0]))
        table = table[table["issued"].between(pd.Timestamp(first or issued), issued)]
        if table.empty:
            raise DataError(
                "no forecast can be issued in that time: the data allow none after "
                f"{issued.date()}, and the model has learnt from the years before "
                f"{self.mixture.first_year}.",
                "Give later data, or other days",
            )
        table.insert(1, "variant", self.variant)
        return table.sort_values(["issued", "lead"], ignore_index=True)

    def requests(self, start: date | None, end: date | None) -> list[DataRequest]:
        """Return what the issues from ``start`` to ``end`` read."""
        earliest = min(filter(None, (start, end, date(self.study.years.test[-1], 12, 31))))
        return [each.series.need(earliest - LEAD_IN, end) for each in self.reductions]

    def read(
        self, data: DataOverride = None, start: date | None = None, end: date | None = None
    ) -> WeeklyData:
        """Return the weekly record that issues from ``start`` to ``end`` need.

        It reaches back to the last error that the model knows, so that the intervals take in
        every one since.
        """
        study, errors = with_data(self.study, data, self.variant), self.mixture.errors
        days = pd.DatetimeIndex([day for day in (start, end) if day])
        earliest = min([*week_of(days), *(each.index[-1] - lead for lead, each in errors.items())])
        first, last = earliest - self.mixture.memory - 1, end and end - timedelta(days=1)
        known = {} if self.shared is None else self.shared

        def weekly(reduction: Reduction) -> xr.DataArray:
            series = reduction.series
            source = study.data[series.data]
            key = repr((source, series, last))
            if self.shared is None:
                known.clear()  # so that one variable at a time is held
            if key not in known or known[key][0] > first:
                need = series.need(first_day([first])[0].date(), last)
                daily = read_source(source, need.request, need.data)
                known[key] = first, weekly_values(daily, series)
            return known[key][1].sel(week=slice(first, None))

        response, *others = self.reductions
        series = [each.predictors(weekly(each)) for each in others]
        return WeeklyData.of(self.trend, response.means(weekly(response)), series)

    def save(self, folder: Path) -> None:
        """Write the model as safetensors, NetCDF, CSV and text, and seal it."""
        (folder / "fits").mkdir(parents=True)
        mixture, (response, *others) = self.mixture, self.reductions
        plugins = save_study(self.study, folder)
        used = [each for other in others if (each := other.behind(mixture.predictors)).eofs]
        for number, reduction in enumerate([response, *used]):
            reduction.save(folder / f"reduction-{number}.nc")
        self.trend.fitted.to_netcdf(folder / "trend.nc")
        for part in mixture.parts:
            part.fit.save(folder / "fits")
        pd.concat(mixture.errors, names=["lead", "week"]).rename("error").to_csv(
            folder / "errors.csv"
        )
        seal(
            folder,
            "forecaster",
            forecaster=mixture.name,
            region=mixture.region,
            variant=self.variant,
            parts=[(p.fit.forecaster.name, p.fit.lead, p.weight) for p in mixture.parts],
            reductions=1 + len(used),
            plugins=plugins,
        )

    @classmethod
    def load(cls, folder: Path) -> "ForecastModel":
        """Rebuild what `save` wrote, after checking that it is undamaged."""
        facts: dict[str, Any] = verify(folder)
        study = load_saved_study(folder, facts)
        if not isinstance(study, ForecastStudy):
            raise RegistryError(f"{folder}: this is not the model of a forecast study.")
        forecasters = {each.name: each for each in study.forecasters}
        errors = read_table(folder / "errors.csv").set_index("week")
        mixture = Mixture(
            facts["forecaster"],
            facts["region"],
            tuple(
                Part(Fit.load(folder / "fits", forecasters[name], lead), weight)
                for name, lead, weight in facts["parts"]
            ),
            {lead: errors["error"][errors["lead"] == lead] for lead in study.leads},
            study.intervals.level,
            study.years.test[0],
        )
        reductions = [
            Reduction.load(folder / f"reduction-{n}.nc") for n in range(facts["reductions"])
        ]
        trend = Trend(xr.load_dataset(folder / "trend.nc"))
        return cls(study, facts["variant"], mixture, trend, reductions)
