"""The stages that read a study's series, and fit each site's."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from swelter.extremes.analysis import analyse
from swelter.extremes.preparation import ObservedEvent, PreparedSite
from swelter.extremes.reading import covariate_series, target_series, with_values
from swelter.extremes.study import ExtremesStudy
from swelter.results import Case
from swelter.saved import seal
from swelter.tables import write_tables
from swelter_flows.engine.stages import Reading, Stored, stage

SERIES = "series.nc"


@dataclass(frozen=True)
class SiteData:
    """The stored series that one case rests on."""

    target: Stored
    covariates: Mapping[str, Stored]

    def prepare(
        self, study: ExtremesStudy, site: str, observed: ObservedEvent | None
    ) -> PreparedSite:
        """Return the site's record of yearly extremes."""
        with xr.open_dataarray(self.target / SERIES) as every:
            series = with_values(every.sel(site=site, drop=True).load())
        others = {name: xr.load_dataarray(each / SERIES) for name, each in self.covariates.items()}
        return PreparedSite.of(study, site, series, others, observed)


@stage("prepare", "Reading")
def read_target(out: Path, reading: Reading, study_name: str) -> None:
    """Store the target of the site that is asked for, or of all a table's sites."""
    target_series(reading.read(), reading.request, study_name).to_netcdf(out / SERIES)


@stage("prepare", "Reading")
def read_covariate(out: Path, reading: Reading) -> None:
    """Store the global mean or a further covariate."""
    covariate_series(reading.read(), reading.request).to_netcdf(out / SERIES)


@stage("fit", "Fitting")
def fit(
    out: Path, case: Case, study: ExtremesStudy, data: SiteData, observed: ObservedEvent | None
) -> None:
    """Fit a site's record and its resamples, and write ``model`` and ``tables``."""
    prepared = data.prepare(study, case.place, observed)
    model, tables = analyse(study, case.place, case.variant, prepared, observed)
    model.save(out / "model")
    write_tables(tables, out / "tables", site=case.place, variant=case.variant)
    seal(out / "tables", "extremes-results", site=case.place, variant=case.variant)


def sites_in(target: Stored) -> list[str]:
    """Return the sites that `read_target` found."""
    with xr.open_dataarray(target / SERIES) as every:
        return [str(site) for site in every.indexes["site"]]
