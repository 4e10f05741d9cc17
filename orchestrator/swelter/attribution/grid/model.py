"""The classifiers of all a grid's cells, as one saved model."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pandas as pd
import xarray as xr
from scipy.special import expit

from swelter.attribution.grid.attribution import cell_log_odds
from swelter.attribution.grid.cells import each_cell, grid_part
from swelter.attribution.grid.tiles import Tile
from swelter.attribution.model import AttributionModel, read_netcdf, saved_study
from swelter.attribution.samples.circulation import field_inputs
from swelter.attribution.samples.new_days import as_timestamps, read_between, read_fields
from swelter.attribution.samples.scalars import scalar_inputs, standardise
from swelter.attribution.skill import Calibration
from swelter.data.sites import at_site
from swelter.errors import DataError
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
        study = with_data(self.study, data, self.variant)
        raw, days = read_fields(study, start, end)
        sources = {}
        for role, need in study.input_needs(self.site).items():
            read = read_between(study, need, *as_timestamps(start, end))
            sources[role] = (at_site if role == "forcing" else grid_part)(read, need.request)
        fields = field_inputs(raw, self.circulation, days, study, sources.get("forcing"))
        tables = []
        for number, cells in self.cells.groupby("tile"):
            tile = Tile.load(self.designs[number], fields)
            for place, (cell_study, cell) in zip(
                cells.index, each_cell(sources, cells, study), strict=True
            ):
                if isinstance(cell, DataError):
                    continue
                fitted = {name: part.isel(place=place) for name, part in self.fitted.items()}
                value, _ = scalar_inputs(cell, fitted, days, cell_study)
                classifier = fitted["classifier"]
                log_odds = cell_log_odds(classifier, tile, standardise(value, fitted["scaling"]))
                where = cells.loc[place, ["lat", "lon"]]
                table = pd.DataFrame({"date": days, **where, "probability": expit(log_odds)})
                calibrated = Calibration(*classifier["calibration"].to_numpy())(log_odds)
                tables.append(table.assign(calibrated_probability=calibrated).dropna())
        if not any(map(len, tables)):
            raise DataError(
                f"no cell has all its inputs from {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}.",
                f"Give data that cover those days and the {study.memory_days} before them.",
            )
        return pd.concat(tables).sort_values(["date", "lat", "lon"], ignore_index=True)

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
            {int(path.stem): path for path in (folder / "tiles").iterdir()},
            read_netcdf(folder / "cells.nc").to_dataframe(),
            {path.stem: read_netcdf(path) for path in sorted((folder / "fitted").glob("*.nc"))},
        )
