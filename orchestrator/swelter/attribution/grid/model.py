"""The classifiers and the degrees of all a grid's cells, as one saved model."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from swelter.attribution.degrees.inputs import Daily
from swelter.attribution.degrees.parts import Parts
from swelter.attribution.degrees.regression import Regression
from swelter.attribution.grid.attribution import cell_log_odds
from swelter.attribution.grid.cells import each_cell, grid_part
from swelter.attribution.grid.tiles import Tile, TileFlow
from swelter.attribution.model import AttributionModel, read_netcdf, saved_study
from swelter.attribution.samples.circulation import field_inputs
from swelter.attribution.samples.daily import daily_inputs
from swelter.attribution.samples.labels import target_series
from swelter.attribution.samples.new_days import (
    as_timestamps,
    read_between,
    read_daily_fields,
    read_fields,
)
from swelter.attribution.samples.scalars import SiteData, scalar_inputs, standardise
from swelter.attribution.skill import Calibration
from swelter.attribution.study import AttributionStudy
from swelter.climate.annual_cycle import on_dates
from swelter.data.sites import at_site
from swelter.errors import DataError, RegistryError
from swelter.saved import seal, verify
from swelter.study.new_data import DataOverride, with_data
from swelter.study.saved import save_study
from swelter.util.reductions import numpy_reductions, one_blas_thread


@dataclass(frozen=True)
class GridModel(AttributionModel):
    """The design of each tile of a grid, and what was fitted for each cell."""

    circulation: xr.Dataset
    """The fields' climatology and rise."""
    designs: Mapping[int, Path]
    """The file with each tile's `Design.arrays`. Together they may not fit in memory."""
    patterns: Mapping[int, Path]
    """The file with each tile's `Patterns`. A model of format 2 has none, and gives no degrees."""
    cells: pd.DataFrame
    """``lat, lon, tile``, a tile's cells together."""
    fitted: Mapping[str, xr.Dataset]
    """Each part of `CellResult.fitted`, along ``place`` in the order of the cells."""

    @numpy_reductions()
    @one_blas_thread()
    def predict(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> pd.DataFrame:
        """Return ``date, lat, lon, probability, calibrated_probability`` where inputs are known.

        The parameters are those of `swelter.model.Model.predict`.
        """
        return self.replay(with_data(self.study, data, self.variant), start, end, observed=False)

    def replay(
        self,
        study: AttributionStudy,
        start: date | str | None,
        end: date | str | None,
        *,
        observed: bool,
    ) -> pd.DataFrame:
        """Return `predict`'s table from a study's sources; if ``observed``, with ``anomaly``."""
        raw, days = read_fields(study, start, end)
        sources = self._read(study, *as_timestamps(start, end), observed=observed)
        fields = field_inputs(raw, self.circulation, days, study, sources.get("forcing"))
        tables = []
        for number, cells in self.cells.groupby("tile"):
            tile = Tile.load(self.designs[number], fields)
            for where, cell_study, cell, fitted in self._each(cells, sources, study):
                value, _ = scalar_inputs(cell, fitted, days, cell_study)
                classifier = fitted["classifier"]
                log_odds = cell_log_odds(classifier, tile, standardise(value, fitted["scaling"]))
                calibrated = Calibration(*classifier["calibration"].to_numpy())(log_odds)
                table = pd.DataFrame({"date": days, **where, "probability": expit(log_odds)})
                table["calibrated_probability"] = calibrated
                if observed:
                    table["anomaly"] = _anomaly(cell, fitted, days, study)
                tables.append(table.dropna())
        if not any(map(len, tables)):
            raise DataError(
                f"no cell has all its inputs from {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}.",
                f"Give data that cover those days and the {study.memory_days} before them.",
            )
        return pd.concat(tables).sort_values(["date", "lat", "lon"], ignore_index=True)

    @one_blas_thread()
    def degrees(
        self, study: AttributionStudy, days: pd.DatetimeIndex
    ) -> Iterator[tuple[dict[str, float], Parts, np.ndarray]]:
        """Yield each cell's ``lat`` and ``lon``, the degrees of some days, and their anomaly."""
        if not self.patterns:
            raise RegistryError(
                f"{self.name} was saved before a grid's model kept its degrees.",
                "Run its study again, and `swelter models promote` the new version.",
            )
        memory = study.degrees_memory_days
        sources = self._read(study, days[0], days[-1], observed=True, memory_days=memory)
        fields = read_daily_fields(study, self.circulation, days, sources.get("forcing"))
        for number, cells in self.cells.groupby("tile"):
            flow = TileFlow.load(self.patterns[number], fields)
            for where, cell_study, cell, fitted in self._each(cells, sources, study):
                daily = Daily.of(daily_inputs(cell, fitted, days, cell_study), flow.scores)
                parts = Regression.of(flow.patterns, fitted["degrees"]).parts(daily, cell_study)
                yield where, parts, _anomaly(cell, fitted, parts.time, study)

    def _read(
        self,
        study: AttributionStudy,
        start: pd.Timestamp | None,
        end: pd.Timestamp | None,
        *,
        observed: bool,
        memory_days: int | None = None,
    ) -> dict[str, xr.Dataset]:
        return {
            role: (at_site if role == "forcing" else grid_part)(
                read_between(study, need, start, end, memory_days), need.request
            )
            for role, need in study.input_needs(self.site, observed=observed).items()
        }

    def _each(
        self, cells: pd.DataFrame, sources: Mapping[str, xr.Dataset], study: AttributionStudy
    ) -> Iterator[tuple[dict[str, float], AttributionStudy, SiteData, dict[str, xr.Dataset]]]:
        """Yield the place, study, data and fitted parts of each of some cells that has data."""
        each = each_cell(sources, cells, study)
        for (place, lat, lon, _), (cell_study, cell) in zip(cells.itertuples(), each, strict=True):
            if not isinstance(cell, DataError):
                fitted = {name: part.isel(place=place) for name, part in self.fitted.items()}
                yield {"lat": lat, "lon": lon}, cell_study, cell, fitted

    def save(self, folder: Path) -> None:
        """Write the model as NetCDF and text, and seal it."""
        (folder / "fitted").mkdir(parents=True)
        plugins = save_study(self.study, folder)
        files = {"circulation": self.circulation, "cells": self.cells.to_xarray()}
        for name, part in (files | {f"fitted/{k}": v for k, v in self.fitted.items()}).items():
            packed = {v: {"zlib": True, "complevel": 1} for v in part if part[v].size > 1e4}
            part.drop_encoding().to_netcdf(folder / f"{name}.nc", encoding=packed)
        (folder / "tiles").mkdir()
        for number, path in self.designs.items():
            shutil.copyfile(path, folder / "tiles" / f"{number}.safetensors")
            shutil.copyfile(self.patterns[number], folder / "tiles" / f"{number}.nc")
        facts = {"site": self.site, "variant": self.variant, "cells": len(self.cells)}
        seal(folder, "ensemble", **facts, plugins=plugins)

    @classmethod
    def load(cls, folder: Path) -> "GridModel":
        """Rebuild what `save` wrote, after checking that it is undamaged."""
        facts = verify(folder)
        return cls(
            saved_study(folder, facts),
            facts["site"],
            facts["variant"],
            read_netcdf(folder / "circulation.nc"),
            {int(path.stem): path for path in (folder / "tiles").glob("*.safetensors")},
            {int(path.stem): path for path in (folder / "tiles").glob("*.nc")},
            read_netcdf(folder / "cells.nc").to_dataframe()[["lat", "lon", "tile"]],
            {path.stem: read_netcdf(path) for path in sorted((folder / "fitted").glob("*.nc"))},
        )


def _anomaly(
    cell: SiteData,
    fitted: Mapping[str, xr.Dataset],
    days: pd.DatetimeIndex,
    study: AttributionStudy,
) -> np.ndarray:
    observed = target_series(cell["target"], study).to_series().reindex(days).to_numpy()
    return observed - on_dates(fitted["target"]["mean"], days).to_numpy()
