"""A site's labelled days, split into training, validation and test years."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from swelter.attribution.member import Plan
from swelter.attribution.samples.circulation import Fields, prepare_fields, season_fields
from swelter.attribution.samples.labels import (
    counts_table,
    fit_target,
    label_days,
    thresholds_table,
)
from swelter.attribution.samples.notes import gaps_table, remarks
from swelter.attribution.samples.scalars import (
    SiteData,
    fit_land,
    fit_scaling,
    scalar_inputs,
    standardise,
)
from swelter.attribution.samples.splits import check_site_in_domain, check_splits, split_days
from swelter.attribution.study import AttributionStudy
from swelter.climate.boxes import box_mean
from swelter.climate.calendar import season_days, season_year
from swelter.climate.geometry import Site
from swelter.data.reading import TRUTH, read_source
from swelter.data.sites import at_site
from swelter.extension.inputs import Days, Floats, Inputs, Layout
from swelter.util.reductions import numpy_reductions
from swelter.util.seeds import derive_seed
from swelter.util.years import format_years

if TYPE_CHECKING:
    from swelter.attribution.network import Network

SPLITS = ("train", "validation", "test")
DAYS_AT_ONCE = 512


class Dated(NamedTuple):
    """Days to explain: their inputs, their dates, and the driver of each scalar."""

    inputs: Inputs
    time: pd.DatetimeIndex
    drivers: list[str]


@dataclass(frozen=True)
class Samples:
    """Every day of the season in the study's years. Dropped days are there, in no split."""

    days: xr.Dataset
    """On ``time``: ``split``, ``year`` and what `label_days` gives; ``value`` and ``scaled`` on
    ``(time, scalar)``; and for synthetic data ``truth_<feature>``."""
    fields: Fields

    @functools.cached_property
    def inputs(self) -> Inputs:
        """What the networks are given."""
        return Inputs(self.days["scaled"].to_numpy(), self.fields.anomaly)

    @functools.cached_property
    def layout(self) -> Layout:
        """What each input is."""
        site = Site(lat=self.days.attrs["site_lat"], lon=self.days.attrs["site_lon"])
        return layout_of(self.days["scalar"], self.fields, site)

    @property
    def extreme(self) -> NDArray[np.bool_]:
        """The labels."""
        return self.days["extreme"].to_numpy() == 1

    def split(self, *names: str) -> Days:
        """Return the positions of the days in some of ``train``, ``validation`` and ``test``."""
        return np.flatnonzero(np.isin(self.days["split"], names))

    def plan(self, seed: int, member: int) -> Plan:
        """Return the plan of one member of the ensemble."""
        own = derive_seed(seed, "member", member)
        return Plan(own, self.split("train"), self.split("validation"))

    def refit_plan(self, seed: int, refit: int) -> Plan:
        """Return the plan of a further member, on a resample of the training years."""
        own = derive_seed(seed, "refit", refit)
        rng = np.random.default_rng(own)
        train = self.resample("train", rng)
        while len(set(self.extreme[train])) < 2:  # all extremes may lie in a few years
            train = self.resample("train", rng)
        return Plan(own, train, self.split("validation"))

    def resample(self, split: str, rng: np.random.Generator) -> Days:
        """Return a split's days, with its years drawn again with replacement."""
        days = self.split(split)
        years, position = np.unique(self.days["year"].to_numpy()[days], return_inverse=True)
        draws = rng.multinomial(len(years), np.full(len(years), 1 / len(years)))
        return np.repeat(days, draws[position])

    def background(self, size: int, seed: int) -> Inputs:
        """Return non-extreme training and validation days, for explanations to start from."""
        known = self.split("train", "validation")
        ordinary = known[~self.extreme[known]]
        rng = np.random.default_rng(derive_seed(seed, "background"))
        return self.inputs.take(np.sort(rng.permutation(ordinary)[:size]))

    def dated(self, days: Days) -> Dated:
        """Return some days as an explanation takes them."""
        drivers = self.days["driver"].to_numpy().tolist()
        return Dated(self.inputs.take(days), self.days.indexes["time"][days], drivers)

    def log_odds(self, network: "Network", days: Days) -> Floats:
        """Return a network's log-odds of some days, without a copy of all their fields."""
        parts = np.split(days, range(DAYS_AT_ONCE, len(days), DAYS_AT_ONCE))
        return np.concatenate([network.log_odds(self.inputs.take(part)) for part in parts])

    def wetness(self) -> xr.DataArray | None:
        """Return the mean of the standardised land inputs on ``(time)``, if there are any."""
        land = self.days["driver"] == "land"
        return self.days["scaled"].isel(scalar=land).mean("scalar") if land.any() else None

    def describe(self) -> str:
        """Say what would be trained on."""
        layout = self.layout
        lines = [f"{', '.join(layout.fields)} on {len(layout.lat)} x {len(layout.lon)} cells"]
        lines[0] += f"; {', '.join(layout.scalars)}" if layout.scalars else ""
        for split in SPLITS:
            days = self.split(split)
            years = format_years(set(self.days["year"].to_numpy()[days].tolist()))
            lines.append(
                f"{split}: {len(days):,} days, {self.extreme[days].sum()} extreme ({years})"
            )
        return "\n  ".join(lines)

    def truth(self, days: Days) -> xr.DataArray | None:
        """Return a generator's own attribution on ``(time, feature)``, if the data carry one.

        Its log-odds are a sum of terms, so each feature gets its term less the background's mean.
        """
        names = [name for name in map(str, self.days) if name.startswith(TRUTH)]
        if not names:
            return None
        terms = self.days[names].to_dataarray("feature").T
        known = self.split("train", "validation")
        return (terms[days] - terms[known[~self.extreme[known]]].mean("time")).assign_coords(
            feature=[name.removeprefix(TRUTH) for name in names],
            driver=("feature", [self.days[name].attrs["driver"] for name in names]),
        )

    @classmethod
    def load(cls, site_folder: Path, fields_folder: Path) -> "Samples":
        """Read what `Prepared.save` and `Fields.save` wrote."""
        return cls(xr.load_dataset(site_folder / "samples.nc"), Fields.load(fields_folder))


@dataclass(frozen=True)
class Prepared:
    """A site's samples, what was fitted to make them, and tables that describe them."""

    samples: Samples
    fitted: Mapping[str, xr.Dataset]
    tables: Mapping[str, pd.DataFrame]

    def save(self, folder: Path) -> None:
        """Write the samples, less their fields, and each fitted part into ``fitted/``."""
        self.samples.days.to_netcdf(folder / "samples.nc")
        (folder / "fitted").mkdir()
        for name, part in self.fitted.items():
            part.to_netcdf(folder / "fitted" / f"{name}.nc")


def layout_of(scalars: xr.DataArray, fields: Fields, site: Site) -> Layout:
    """Return the layout of some inputs, with the site's longitude in the grid's convention."""
    names, lat, lon = (tuple(fields.index[d].to_numpy().tolist()) for d in ("field", "lat", "lon"))
    turns = round((float(np.mean(lon)) - site.lon) / 360)
    return Layout(
        tuple(scalars.to_numpy().tolist()), names, lat, lon, (site.lat, site.lon + 360 * turns)
    )


def prepare_site(data: SiteData, fields: Fields, name: str, study: AttributionStudy) -> Prepared:
    """Label a site's days, make their scalar inputs, and split them."""
    site = study.sites[name]
    check_site_in_domain(fields, site, name)
    time, months = fields.index.indexes["time"], study.target.months
    tasmax = box_mean(data["target"]["tasmax"])
    fitted = {"target": fit_target(tasmax, study)}
    if study.land:
        fitted["land"] = fit_land(study.land, data["land"], study)
    every_year = season_days({*study.years.reference, *study.years.studied}, months)
    labels = label_days(tasmax, fitted["target"], every_year, study)
    value, notes = scalar_inputs(data, fitted, time, study)

    days = labels.sel(time=time).assign(value=value, year=("time", season_year(time, months)))
    missing = pd.concat(
        [
            days["extreme"].isnull().to_series().rename("tasmax"),
            fields.index["missing"].to_pandas(),
            value.isnull().to_pandas(),
        ],
        axis="columns",
        sort=True,
    )
    days["split"] = "time", split_days(missing, study)
    check_splits(days, missing, data, study)
    fitted["scaling"] = fit_scaling(value[days["split"] == "train"])
    days["scaled"] = value.dims, standardise(value, fitted["scaling"])
    for key, term in data["target"].items():
        if str(key).startswith(TRUTH):
            days[key] = box_mean(term).reindex(time=time).drop_attrs()
            days[key].attrs["driver"] = term.attrs["driver"]
    days.attrs = {"site_lat": site.lat, "site_lon": site.lon}

    counts = counts_table(labels, study)
    notes += remarks(days, missing, counts, fitted["scaling"], data, fields)
    tables = {
        "thresholds": thresholds_table(tasmax, fitted["target"], study),
        "counts": counts,
        "gaps": gaps_table(missing, days["year"]),
        "notes": pd.DataFrame(notes, columns=["topic", "note"]),
    }
    return Prepared(Samples(days, fields), fitted, tables)


@numpy_reductions()
def read_samples(study: AttributionStudy, site: str) -> Samples:
    """Read and prepare one site in this process, with no cache or server, as for a notebook."""
    need = study.circulation_need()
    raw = read_source(study.data[need.data], need.request, need.data)
    _, fields = prepare_fields(season_fields(raw, need.request), study)
    data = {
        role: at_site(read_source(study.data[need.data], need.request, need.data), need.request)
        for role, need in study.site_needs(site).items()
    }
    return prepare_site(data, fields, site, study).samples
