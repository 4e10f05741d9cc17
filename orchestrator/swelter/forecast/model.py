"""The saved forecast model: from raw daily data to forecasts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.calendar import as_day
from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.errors import DataError, RegistryError
from swelter.forecast import format_1
from swelter.forecast.data.reduction import Reduction
from swelter.forecast.data.series import ForecastData
from swelter.forecast.data.trend import Trend
from swelter.forecast.data.values import CALENDAR_PERIODS, SourceValues
from swelter.forecast.fitting.blend import Blend, load_lead_models, save_lead_models
from swelter.forecast.fitting.outside import OutsideFit, read_outside
from swelter.forecast.grid import Grid, long_table
from swelter.forecast.steps import Steps, now
from swelter.forecast.study import ForecastStudy
from swelter.model import Model
from swelter.saved import seal, verify
from swelter.study.new_data import DataOverride, with_data
from swelter.study.saved import load_saved_study, save_study
from swelter.tables import read_table, write_tables
from swelter.util.reductions import numpy_reductions

log = logging.getLogger(__name__)
Day = date | str | None
LEAD_IN_DAYS = 100
"""Read beyond what a forecast needs, so that weekly and monthly values are known as such."""
STALE_DAYS = 7
"""How late the newest data may be, beyond their latency, without a warning."""


@dataclass(frozen=True)
class ForecastModel(Model):
    """One forecaster, or the blend, for one region or grid at every lead."""

    study: ForecastStudy
    variant: str
    blend: Blend
    trend: Trend
    grid: Grid | None
    reductions: Sequence[Reduction]
    """The response's, then the predictors'."""
    skill: pd.DataFrame
    """``skill`` and ``skilful`` in the test years, for each ``lead``, and each cell of a grid."""
    shared: dict[str, tuple[date, SourceValues]] | None = None
    """For models that answer from the same data at one time: what they have read, and from when."""

    @property
    def name(self) -> str:
        """The registered name."""
        return f"{self.study.name}.{self.blend.region}.{self.variant}.{self.blend.name}"

    @property
    def steps(self) -> Steps:
        """The time axis that it learnt on."""
        return self.reductions[0].series.steps

    @numpy_reductions()
    def predict(
        self, data: DataOverride = None, start: Day = None, end: Day = None
    ) -> pd.DataFrame:
        """Forecast the coming weeks from the newest data, or from each of a span of issue days.

        Parameters
        ----------
        data
            A study file whose ``data`` to read; or, by the names under ``data``, Datasets in the
            vocabulary or paths of files. What is not given is read from where it was trained on.
        start, end
            The first and last day of issue. With ``start`` it gives the study's weekly issues
            between them. Without, or if there is none, it gives the latest that the data allow,
            on whatever day. No data from ``end`` onwards are read.

        Returns
        -------
        pandas.DataFrame
            As `forecast`. ``observed`` is empty for weeks to come.
        """
        first, last, today = as_day(start), as_day(end), now().date()
        read = self.read(data, first, last)
        table = self.forecast(read, first)
        issued = self.steps.issued([self._complete(read)[-1]])[0].date()
        if issued < self.steps.issued(read.index[-1:])[0].date():
            lacking = self._needed(read).loc[self.steps.of([issued])[0]].isna().idxmax()
            log.warning("%s stops before %s, so that is the latest issue", lacking, issued)
        if not last and (late := (today - issued).days) > STALE_DAYS + 7 // self.steps.per_week:
            log.warning(
                "The data are stale: they allow no forecast after %s, %d days ago.",
                issued,
                late,
                extra={"stale": True},  # a scheduled run tells its owner
            )
        return table

    def forecast(self, data: ForecastData, start: date | None = None) -> pd.DataFrame:
        """Return the latest issue that some data allow, or the weekly ones from ``start`` on.

        Returns
        -------
        pandas.DataFrame
            As `Blend.forecast`, with ``variant``; ``data_until``, the last day whose temperature
            was used; the intervals' ``level``; and the test years' ``skill`` and ``skilful``.
        """
        complete = self._complete(data)
        data = data.between(complete[0] - self.steps.per_week - data.latency, None)
        steps = complete[-1:]
        if start:
            first = complete[0] + self.blend.history(self.steps) - 1
            span = data.index[self.steps.issued(data.index) >= pd.Timestamp(start)]
            span = span[span >= first]
            weekly = self.steps.regular(span[span <= complete[-1]], self.blend.issue)
            steps = weekly if weekly.size else np.intersect1d(steps, span)
        table, _ = self.blend.forecast(data, steps)
        if table.empty:
            raise DataError(
                "no forecast can be issued in that time: the data allow none after "
                f"{self.steps.issued(complete[-1:])[0].date()}, and the model has learnt from the "
                f"years before {self.blend.first_year}.",
                "Give later data, or other days",
            )
        table.insert(1, "variant", self.variant)
        table["data_until"] = table["issued"] - pd.Timedelta(days=1 + data.latency)
        table["level"] = self.blend.level
        table = table.merge(self.skill, "left", ["lead", *data.where()])
        return table.sort_values(["issued", "lead"], kind="stable", ignore_index=True)

    def observations(self, start: date | None = None) -> pd.DataFrame:
        """Return the mean temperature of each week that has ended, from ``start`` on at least.

        Returns
        -------
        pandas.DataFrame
            ``region, variant, valid``, on a grid ``lat, lon``, and ``observed_temperature`` (degC).
        """
        data = self.read(None, start)
        weeks = data.weekly_temperature[data.cells(self.blend.region)].to_numpy()
        columns = {"valid": self.steps.week_start(data.index).to_numpy()[:, None], **data.where()}
        # The first weeks may have begun before the data, and must not replace whole ones.
        whole = np.isfinite(weeks) & (np.arange(len(weeks)) >= self.steps.per_week)[:, None]
        table = long_table(columns | {"observed_temperature": weeks}, whole)
        return table.assign(region=self.blend.region, variant=self.variant)

    def requests(self, start: date | None, end: date | None) -> list[DataRequest]:
        """Return what the issues from ``start`` to ``end`` read.

        That reaches back to the last error that the model knows, so that the intervals take in
        every one since.
        """
        days = [day for day in (start, end) if day]
        known = [r.errors.index[-1] - r.lead * self.steps.per_week for r in self.blend.lead_models]
        step = min([*self.steps.of(days), *known]) - self.blend.history(self.steps)
        first, requests = self.steps.first_day([step])[0].date(), []
        for each in self.reductions:
            period = CALENDAR_PERIODS.get(next(iter(each.regions.values())).attrs["spacing"], 0)
            lead_in = timedelta(days=LEAD_IN_DAYS + each.series.latency + 3 * period)
            requests.append(each.series.need(first - lead_in, end and end - timedelta(days=1)))
        return requests

    def read(
        self, data: DataOverride = None, start: date | None = None, end: date | None = None
    ) -> ForecastData:
        """Return the data that the issues from ``start`` to ``end`` need."""
        study = with_data(self.study, data, self.variant)
        known = {} if self.shared is None else self.shared

        def values(reduction: Reduction, need: DataRequest) -> SourceValues:
            source, first = study.data[need.data], need.request.start or date.min
            key = repr((source, reduction.series, end))
            if self.shared is None:
                known.clear()  # so that one variable at a time is held
            if key not in known or known[key][0] > first:
                daily = read_source(source, need.request, need.data)
                known[key] = first, SourceValues(daily, reduction.series)
            return known[key][1]

        (response, need), *others = zip(self.reductions, self.requests(start, end), strict=True)
        temperature = response.means(values(response, need))
        series = [each.predictors(values(each, need)) for each, need in others]
        latency = response.series.latency
        read = ForecastData.of(self.steps, latency, self.trend, self.grid, temperature, series)
        newest = self.steps.issued(temperature.index[-1:])[0].date()
        # Data that come sooner than their latency says must not put the issue in the future.
        read = read.between(None, self.steps.of([end or max(now().date(), newest)])[0] - 1)
        outside = []
        for name in dict.fromkeys(f.name for f in self.blend.fits if isinstance(f, OutsideFit)):
            if (table := study.outside[name]).path.exists():
                log.info("Reading outside.%s: %s", name, table.path)
                outside.append(read_outside(name, table, study.leads, read))
            else:
                log.warning("%s is not there, so the blend does without %s.", table.path, name)
        return replace(read, outside=pd.concat([read.outside, *outside], axis="columns"))

    def save(self, folder: Path) -> None:
        """Write the model as safetensors, NetCDF, CSV and text, and seal it."""
        folder.mkdir(parents=True)
        blend, (response, *others) = self.blend, self.reductions
        plugins = save_study(self.study, folder)
        used = [each for other in others if (each := other.subset_for(blend.predictors)).regions]
        for number, reduction in enumerate([response, *used]):
            reduction.save(folder / f"reduction-{number}.nc")
        self.trend.fitted.to_netcdf(folder / "trend.nc")
        if self.grid:
            self.grid.fitted.to_netcdf(folder / "grid.nc")
        write_tables({"skill": self.skill}, folder)
        seal(
            folder,
            "forecaster",
            forecaster=blend.name,
            region=blend.region,
            variant=self.variant,
            recipes=save_lead_models(blend, folder),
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
        reductions = [
            Reduction.load(folder / f"reduction-{n}.nc") for n in range(facts["reductions"])
        ]
        trend = Trend(xr.load_dataset(folder / "trend.nc"))
        if facts["format"] == 1:
            reductions, trend = list(map(format_1.reduction, reductions)), format_1.trend(trend)
            lead_models, skill = (
                format_1.lead_models(folder, facts, study, trend),
                format_1.skill(study),
            )
        else:
            lead_models = load_lead_models(folder, facts["recipes"], study.forecasters)
            skill = read_table(folder / "skill.csv")
        level, first_year = study.intervals.level, study.years.test[0]
        name, region = facts["forecaster"], facts["region"]
        blend = Blend(name, region, lead_models, level, study.issue, first_year)
        return cls(study, facts["variant"], blend, trend, Grid.load(folder), reductions, skill)

    def _needed(self, data: ForecastData) -> pd.DataFrame:
        names = [*data.own_predictors(self.blend.region), *self.blend.predictors]
        return data.predictors[list(dict.fromkeys(names))]

    def _complete(self, data: ForecastData) -> np.ndarray:
        """Return the steps at which all that a forecast needs had arrived."""
        known, history = self._needed(data).notna(), self.blend.history(self.steps)
        has_latest_week = np.isfinite(data.latest_week(self.blend.region, data.index)).any(axis=1)
        complete = data.index[known.all(axis=1) & has_latest_week]
        if not complete.size or complete[-1] - complete[0] + 1 < history:
            unit = "whole weeks" if self.steps.per_week == 1 else "days"
            raise DataError(
                f"the model needs {history} {unit} of all its predictors, and "
                f"'{known.sum().idxmin()}' has {known.sum().min()}, of which {complete.size} are "
                "shared by the others.",
                "Give data that reach further back",
            )
        return complete
