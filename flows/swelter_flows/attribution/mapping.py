"""The stages that attribute every cell of a grid."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import safetensors.numpy
import xarray as xr

from swelter.attribution.explain.values import study_attributes
from swelter.attribution.grid.attribution import attribute_cell
from swelter.attribution.grid.cells import each_cell, find_cells, grid_part
from swelter.attribution.grid.model import GridModel
from swelter.attribution.grid.tiles import Tile, draw_design
from swelter.attribution.places import as_maps, by_place, claim_counts, maps_name
from swelter.attribution.samples.circulation import Fields
from swelter.attribution.study import AttributionStudy
from swelter.climate.calendar import DJF, JJA
from swelter.data.reading import TRUTH
from swelter.errors import DataError
from swelter.results import Case
from swelter.saved import seal
from swelter.tables import read_table, write_tables
from swelter_flows.engine.stages import Reading, Stored, stage

DESIGN = "design.safetensors"
PLACE = ["lat", "lon"]
TABLES = ("decades", "shares", "skill", "claims")


@dataclass(frozen=True)
class Grid:
    """What a grid's cells share."""

    fields: Stored
    sources: Mapping[str, Stored]
    """By role: see `AttributionStudy.site_needs`."""

    @contextmanager
    def data(self) -> Iterator[dict[str, xr.Dataset]]:
        """Open the sources lazily."""
        with ExitStack() as stack:
            yield {
                role: stack.enter_context(xr.open_dataset(stored / "cells.nc"))
                for role, stored in self.sources.items()
            }


@stage("prepare", "Reading")
def read_grid(out: Path, reading: Reading) -> None:
    """Store the months and the area that the cells need of a source."""
    data = reading.read()
    part = grid_part(data, reading.request)
    part.assign_attrs(synthetic=int(any(str(n).startswith(TRUTH) for n in data))).to_netcdf(
        out / "cells.nc"
    )


@stage("prepare", "Finding the cells")
def list_cells(out: Path, grid: Grid, study: AttributionStudy) -> None:
    """List the cells, tile by tile."""
    fields = Fields.load(grid.fields.path)
    with grid.data() as data:
        cells, outside = find_cells(data, fields)
    northern_season = study.target.months == (JJA if study.target.tail == "hot" else DJF)
    if northern_season and cells["lat"].mean() < 0 and not study.circulation.domain:
        raise DataError(
            "the grid lies south of the equator, and the study has the northern season.",
            "Name the `target.months`, or a `circulation.domain`, which tells the hemisphere.",
        )
    cells.to_xarray().assign_attrs(outside=outside).to_netcdf(out / "cells.nc")


def cells_in(listed: Stored) -> pd.DataFrame:
    """Return the ``lat, lon, tile`` of the cells that `list_cells` found."""
    return xr.load_dataset(listed / "cells.nc").to_dataframe()


@stage("train", "Describing the flow")
def design(out: Path, fields: Stored, listed: Stored, tile: int, study: AttributionStudy) -> None:
    """Draw a tile's design. Another processor might turn its components, so it is drawn once."""
    cells = cells_in(listed)
    drawn = draw_design(Fields.load(fields.path), cells[cells["tile"] == tile], study)
    (out / DESIGN).write_bytes(safetensors.numpy.save(drawn.arrays()))


@stage("degrees", "Attributing cells")
def attribute(
    out: Path, grid: Grid, listed: Stored, drawn: Stored, numbers: range, study: AttributionStudy
) -> None:
    """Attribute some cells of one tile. One whose data cannot answer is left out, with why."""
    cells, attributed, errors = cells_in(listed).iloc[numbers], {}, []
    tile = Tile.load(drawn / DESIGN, Fields.load(grid.fields.path))
    with grid.data() as data:
        for number, (cell_study, cell) in zip(numbers, each_cell(data, cells, study), strict=True):
            try:
                if isinstance(cell, DataError):
                    raise cell
                attributed[number] = attribute_cell(cell, tile, cell_study)
            except DataError as error:
                errors.append([number, error.cause, error.remedy])
    (out / "errors.json").write_text(json.dumps(errors))
    if attributed:
        tables = {name: {n: each.tables[name] for n, each in attributed.items()} for name in TABLES}
        write_tables(
            {k: pd.concat(v, names=["place"]).reset_index("place") for k, v in tables.items()}, out
        )
        for name in next(iter(attributed.values())).fitted:
            _stacked([each.fitted[name] for each in attributed.values()]).to_netcdf(
                out / f"{name}.nc"
            )


@stage("report", "Summarising")
def summarise(
    out: Path,
    case: Case,
    study: AttributionStudy,
    grid: Grid,
    listed: Stored,
    drawn: Sequence[Stored],
    parts: Sequence[Stored],
) -> None:
    """Write a grid's result files into ``results``, and its model into ``model``."""
    cells, done = cells_in(listed), [part for part in parts if (part / "skill.csv").exists()]
    errors = [each for part in parts for each in json.loads((part / "errors.json").read_text())]
    if not done:
        raise DataError(
            f"no cell of the grid can be studied. The first: {errors[0][1]}", errors[0][2]
        )
    tables = {
        name: pd.concat(read_table(part / f"{name}.csv") for part in done).join(cells, on="place")
        for name in TABLES
    }
    results = out / "results"
    with grid.data() as data:
        units = data["target"][study.target.variable].attrs.get("units", "")
        maps = as_maps(by_place(tables, PLACE), data["target"], units)
        outside = xr.load_dataset(listed / "cells.nc").attrs["outside"]
        notes = list(_notes(data["target"], cells, outside, errors))
    summary = {
        "skill": tables["skill"].groupby(["model", "coverage"])["auc"].mean().reset_index(),
        "shares": tables["shares"]
        .groupby(["level", "name"], sort=False)["share"]
        .mean()
        .reset_index(),
        "cell_claims": claim_counts(tables["claims"]),
        "notes": pd.DataFrame(notes, columns=["topic", "note"]),
    }
    write_tables(summary, results, site=case.place, variant=case.variant)
    years = str(tables["decades"]["years"].mode()[0])
    maps = maps.assign_attrs(study_attributes(study, *case), target_units=units, years=years)
    maps.to_netcdf(results / maps_name(case.variant))
    seal(results, "attribution-results", site=case.place, variant=case.variant)

    circulation = xr.load_dataset(grid.fields / "circulation.nc")
    designs = {tile: each / DESIGN for tile, each in enumerate(drawn)}
    names = sorted(path.stem for path in done[0].path.glob("*.nc"))
    fitted = {name: _stacked([xr.load_dataset(p / f"{name}.nc") for p in done]) for name in names}
    kept = cells.loc[tables["skill"]["place"].unique()].reset_index(drop=True)
    GridModel(study, *case, circulation, designs, kept, fitted).save(out / "model")


def _stacked(parts: list[xr.Dataset]) -> xr.Dataset:
    return xr.concat(
        parts, "place", data_vars="all", coords="different", compat="equals", join="exact"
    )


def _notes(
    target: xr.Dataset, cells: pd.DataFrame, outside: int, errors: list[list]
) -> Iterator[tuple[str, str]]:
    if target.attrs["synthetic"]:
        yield "synthetic", "These data are synthetic: a generator made them, with planted drivers."
    if outside:
        yield "cells", f"{outside:,} cells lie outside the circulation data, and are left out."
    if errors:
        number, cause, _ = errors[0]
        lat, lon = cells.loc[number, PLACE]
        first = f"The first, at lat {lat:g}, lon {lon:g}: {cause}"
        yield "cells", f"{len(errors):,} of {len(cells):,} cells could not be studied. {first}"
