"""From one daily variable to a few weekly series for each region: its mean and its components."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter, ValidationError

from swelter.climate.annual_cycle import Array, origin_of
from swelter.climate.axes import TOLERANCE, Axis, as_indexer, extent, format_area
from swelter.climate.calendar import calendar_of
from swelter.climate.eofs import fit_eofs, project
from swelter.climate.grids import on_grid
from swelter.climate.regions import region_shares
from swelter.climate.weekly import WEEKS_A_YEAR, weekly_means
from swelter.errors import DataError
from swelter.forecasting.regions import BUILT_IN, AnyRegion, box_of, shape_of, unknown_region
from swelter.forecasting.size import check_field
from swelter.forecasting.study import Series
from swelter.study.blocks import Name

MIN_COVERED = 0.25
"""The least share of a region that must have data."""
WELL_COVERED = 0.9


def predictor_name(variable: str, region: str, component: int | str) -> str:
    """Return a name such as ``g500.arctic.pc3``. Component 0 is the region's mean."""
    if not isinstance(component, str):
        component = f"pc{component}" if component else "mean"
    return f"{variable}.{region}.{component}"


def weekly_values(daily: xr.Dataset, series: Series) -> xr.DataArray:
    """Return weekly means on ``(week, lat, lon)``, ``(week, site)`` or ``(week)``."""
    if "lat" in daily[series.variable].dims:
        check_field(daily, series.resolution)
        if series.resolution:
            lazy = daily if daily.chunks else daily.chunk(time=364)
            daily = on_grid(lazy[[series.variable]], None, series.resolution)
    weekly = weekly_means(daily[series.variable], calendar_of(daily))
    weekly = weekly.transpose("week", "lat", "lon", ..., missing_dims="ignore")
    return weekly.assign_attrs(origin=origin_of(daily))


@dataclass(frozen=True)
class Reduction:
    """What was fitted to one variable on the training years."""

    series: Series
    eofs: dict[str, xr.Dataset]
    """By region, as `swelter.climate.eofs.fit_eofs` gives them."""

    @classmethod
    def fit(cls, weekly: xr.DataArray, series: Series, years: tuple[int, ...]) -> Self:
        """Fit each region's climatology and EOFs to `weekly_values`."""
        eofs = {}
        for name, region in _regions(weekly, series).items():
            cells = _region_cells(weekly, name, region)
            fitted = fit_eofs(cells, years, series.components)
            covered = float(cells["area"].to_numpy()[fitted["cell"]].sum())
            _check_covered(weekly, name, region, covered)
            eofs[name] = fitted.drop_vars("cell").assign_attrs(
                units=weekly.attrs.get("units", ""), covered=covered, site=cells.attrs["site"]
            )
        return cls(series.without_files(), eofs)

    def means(self, weekly: xr.DataArray) -> pd.DataFrame:
        """Return each region's weekly mean, in the variable's units."""
        weeks = weekly["week"].to_numpy()
        means = {
            region: self._scores(weekly, region)[:, 0]
            + (eofs["climatology"].to_numpy() @ eofs["area"].to_numpy())[weeks % WEEKS_A_YEAR]
            for region, eofs in self.eofs.items()
        }
        return pd.DataFrame(means, index=weeks)

    def predictors(self, weekly: xr.DataArray) -> pd.DataFrame:
        """Return the standardised series, but for any that never varied in the training years."""
        columns = {}
        for region, eofs in self.eofs.items():
            scores, spread = self._scores(weekly, region), np.sqrt(eofs["variance"].to_numpy())
            for component in np.flatnonzero(spread).tolist():
                name = predictor_name(self.series.variable, region, component)
                columns[name] = scores[:, component] / spread[component]
        return pd.DataFrame(columns, index=weekly["week"].to_numpy())

    def remarks(self) -> list[str]:
        """Return a sentence on each region that the data cover only in part."""
        return [
            f"{self.series.variable} covers {eofs.attrs['covered']:.0%} of {region}, and stands "
            "for all of it."
            for region, eofs in self.eofs.items()
            if eofs.attrs["covered"] < WELL_COVERED
        ]

    def behind(self, predictors: Collection[str]) -> Self:
        """Return the reduction with only those regions that some predictors come from."""
        used = {name.rpartition(".")[0] for name in predictors}
        eofs = {r: each for r, each in self.eofs.items() if f"{self.series.variable}.{r}" in used}
        return type(self)(self.series, eofs)

    def save(self, path: Path) -> None:
        """Write it as NetCDF, with a group for each region."""
        groups = {str(n): e.assign_attrs(region=r) for n, (r, e) in enumerate(self.eofs.items())}
        root = xr.Dataset(attrs={"series": self.series.model_dump_json()})
        xr.DataTree.from_dict({"/": root, **groups}).to_netcdf(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        tree = xr.load_datatree(path)
        groups = (tree[str(number)].to_dataset() for number in range(len(tree.children)))
        series = Series.model_validate_json(tree.attrs["series"])
        return cls(series, {each.attrs["region"]: each for each in groups})

    def _scores(self, weekly: xr.DataArray, region: str) -> Array:
        eofs = self.eofs[region]
        if weekly.attrs.get("units", "") != eofs.attrs["units"]:
            raise DataError(
                f"{origin_of(weekly)}: {weekly.name} is in '{weekly.attrs.get('units')}', and the "
                f"model learnt it in '{eofs.attrs['units']}'.",
                "Give data in the same units",
            )
        if ("lat" in eofs.coords) != ("lat" in weekly.dims):
            raise DataError(
                f"{origin_of(weekly)}: the model learnt {weekly.name} from "
                f"{'a grid' if 'lat' in eofs.coords else 'a table'}.",
                "Give data of that kind",
            )
        if "lat" in eofs.coords:
            rows, columns = _positions(weekly, eofs, "lat"), _positions(weekly, eofs, "lon")
            cells = rows * weekly.sizes["lon"] + columns
        else:
            cells = np.array([_site_position(weekly, eofs.attrs["site"])])
        return project(eofs.assign_coords(cell=cells), _flat(weekly)).to_numpy()


def _flat(weekly: xr.DataArray) -> xr.DataArray:
    values = weekly.to_numpy().reshape(weekly.sizes["week"], int(np.prod(weekly.shape[1:])))
    return xr.DataArray(
        values, {"week": weekly["week"]}, ("week", "cell"), weekly.name, weekly.attrs
    )


def _regions(weekly: xr.DataArray, series: Series) -> dict[str, AnyRegion]:
    if series.regions:
        return dict(series.regions)
    if "lat" in weekly.dims:
        return {name: name for name in series.default_regions}
    sites = _sites(weekly) if "site" in weekly.dims else [series.data]
    for site in sites:
        try:
            TypeAdapter(Name).validate_python(site)
        except ValidationError:
            raise DataError(
                f"{origin_of(weekly)}: the site {site!r} cannot name files and models.",
                f"Give it a plain name under `regions`, as in {{plain-name: {site!r}}}",
            ) from None
    return {site: site for site in sites}


def _region_cells(weekly: xr.DataArray, name: str, region: AnyRegion) -> xr.DataArray:
    """Return ``(week, cell)``, with each cell's share of the region as ``area``."""
    if "lat" not in weekly.dims:
        if not isinstance(region, str):
            raise DataError(
                f"{origin_of(weekly)}: region '{name}' is an area, but {weekly.name} is not "
                "gridded.",
                "Remove `regions`, or list the table's sites there",
            )
        cells = _flat(weekly).isel(cell=[_site_position(weekly, region)])
        return cells.assign_coords(area=("cell", [1.0])).assign_attrs(site=region)
    if isinstance(region, str) and region not in BUILT_IN:
        raise DataError(f"{origin_of(weekly)}: regions: {unknown_region(region)}")
    shares = region_shares(weekly.to_dataset(), shape_of(region))
    _check_covered(weekly, name, region, shares.sum())
    rows, columns = np.nonzero(shares)
    where = {"lat": weekly["lat"].to_numpy()[rows], "lon": weekly["lon"].to_numpy()[columns]}
    coords = {key: ("cell", each) for key, each in (where | {"area": shares[shares > 0]}).items()}
    cells = _flat(weekly).isel(cell=as_indexer(np.flatnonzero(shares)))
    return cells.assign_coords(coords).assign_attrs(site="")


def _check_covered(weekly: xr.DataArray, name: str, region: AnyRegion, covered: float) -> None:
    if covered < MIN_COVERED:
        raise DataError(
            f"{origin_of(weekly)}: {weekly.name} covers {covered:.0%} of region '{name}' "
            f"({format_area(box_of(region))}), and {MIN_COVERED:.0%} is needed; the data span "
            f"{format_area(extent(weekly.to_dataset()))}.",
            "Name `regions` within the data",
        )


def _sites(weekly: xr.DataArray) -> list[str]:
    return [str(site) for site in weekly["site"].to_numpy()]


def _site_position(weekly: xr.DataArray, site: str) -> int:
    if "site" not in weekly.dims:
        return 0
    if site not in (sites := _sites(weekly)):
        raise DataError(
            f"{origin_of(weekly)}: there is no site '{site}', only {', '.join(sites[:20])}.",
            "Check `regions`",
        )
    return sites.index(site)


def _positions(weekly: xr.DataArray, eofs: xr.Dataset, name: str) -> Array:
    """Return where the fitted cells lie along an axis, in whatever longitude convention."""
    axis, wanted = Axis.of(weekly.to_dataset(), name), eofs[name].to_numpy()
    found = pd.Index(axis.centre).get_indexer(wanted, method="nearest", tolerance=10 * TOLERANCE)
    if (found < 0).any():
        raise DataError(
            f"{origin_of(weekly)}: {weekly.name} has no cell at {name} {wanted[found.argmin()]:g}.",
            "Give data on the grid that the model was trained on",
        )
    return axis.index[found]
