"""The stages that turn sources into samples."""

from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from swelter.attribution.circulation import Fields, prepare_fields, season_fields
from swelter.attribution.labels import in_reference
from swelter.attribution.samples import prepare_site
from swelter.attribution.scalars import at_site
from swelter.attribution.soil_correlation import soil_correlations
from swelter.climate.boxes import box_mean
from swelter.errors import DataError
from swelter.study.attribution import AttributionStudy
from swelter.tables import write_tables
from swelter_flows.stages import Reading, Stored, stage


@stage
def make_fields(out: Path, reading: Reading, study: AttributionStudy) -> None:
    """Fit the circulation's climatology, and store every day's lagged anomalies."""
    fitted, fields = prepare_fields(season_fields(reading.read(), reading.request), study)
    fields.save(out)
    fitted.to_netcdf(out / "circulation.nc")


@stage
def read_site(out: Path, reading: Reading) -> None:
    """Store the little that a site needs of a source, which may be large."""
    at_site(reading.read(), reading.request).to_netcdf(out / "cells.nc")


@stage
def make_samples(
    out: Path, data: Mapping[str, Stored], fields: Stored, site: str, study: AttributionStudy
) -> None:
    """Label a site's days, make their scalar inputs, and split them."""
    cells = {role: xr.load_dataset(stored / "cells.nc") for role, stored in data.items()}
    prepared = prepare_site(cells, Fields.load(fields.path), site, study)
    prepared.save(out)
    write_tables(prepared.tables, out)


@stage
def correlate_soil(
    out: Path, soil: Reading, weather: Reading, study: AttributionStudy, *, required: bool
) -> None:
    """Correlate drought indices with soil layers. Unless required, only if the data have both."""
    try:
        layers, cells = (at_site(each.read(), each.request) for each in (soil, weather))
    except DataError:
        if required:
            raise
        return
    for name in soil.request.variables:
        cells[name] = box_mean(layers[name]).reindex(time=cells.time).broadcast_like(cells["pr"])
    table = soil_correlations(cells, in_reference(cells, study).to_numpy(), study.target.months)
    write_tables({"correlations": table}, out)
