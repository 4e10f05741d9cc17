"""A trained ensemble with everything that was fitted: from raw daily data to probabilities."""

import dataclasses
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.degrees.networks.model import NetworkDegrees
from swelter.attribution.degrees.regression import Regression
from swelter.attribution.samples.daily import WINDOW
from swelter.attribution.samples.new_days import NewDays, lead_in, prepare_new_days
from swelter.attribution.scoring import ensemble_probability
from swelter.attribution.skill import Calibration, log_odds_of
from swelter.attribution.study import AttributionStudy
from swelter.climate.calendar import season_days
from swelter.data.request import DataRequest
from swelter.errors import RegistryError
from swelter.extension.inputs import Inputs
from swelter.extension.networks.member import Member
from swelter.extension.networks.network import Network
from swelter.model import Model
from swelter.saved import seal, verify
from swelter.study.new_data import DataOverride, with_data
from swelter.study.saved import load_saved_study, save_study
from swelter.util.reductions import numpy_reductions

FITTED_PARTS = ("circulation", "target", "land", "drivers", "scaling", "daily", f"{WINDOW}*")


@dataclass(frozen=True)
class AttributionModel(Model):
    """What the model of a site and that of a grid have in common."""

    study: AttributionStudy
    site: str
    variant: str

    @property
    def name(self) -> str:
        """The registered name."""
        return f"{self.study.name}.{self.site}.{self.variant}"

    def requests(
        self, start: date | None, end: date | None, *, observed: bool = False
    ) -> list[DataRequest]:
        """Return what predicting some days reads, and if ``observed`` their target too."""
        study = self.study
        memory = study.degrees_memory_days if observed else study.memory_days
        first = start or self.search_from(end)
        local = study.input_needs(self.site, observed=observed).values()
        return [
            DataRequest(
                need.data, need.request.replace(start=first - lead_in(need, memory), end=end)
            )
            if need.request.start
            else need
            for need in (study.circulation_need(), *local)
        ]

    def search_from(self, end: date | None) -> date:
        """Return the day from which to look for the latest that the data allow, up to ``end``."""
        year = min(self.study.years.test[-1], end.year - 1 if end else date.max.year)
        return season_days([year], self.study.target.months)[0].date()


@dataclass(frozen=True)
class Ensemble(AttributionModel):
    """One site's members, and the preprocessing that they were trained behind."""

    members: Sequence[Member]
    fitted: Mapping[str, xr.Dataset]
    """Climatologies, thresholds, the land proxy's parameters and the scalars' scaling."""
    background: Inputs
    calibration: Calibration | None
    """Fitted on the validation years. A single member has none."""
    degrees: Regression | NetworkDegrees | None = None
    """What gives the degrees, if the study has them."""

    @property
    def units(self) -> str:
        """Those of the target."""
        return str(self.fitted["target"]["mean"].attrs.get("units", "degC"))

    @numpy_reductions()
    def predict(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> pd.DataFrame:
        """Return the probability of each day of the season for which the inputs are known.

        Parameters
        ----------
        data
            A study file whose ``data`` to read; or, by the names under ``data``, Datasets in the
            vocabulary or paths of files. What is not given is read from where it was trained on.
        start, end
            The first and last day. By default, as far as the data reach.

        Returns
        -------
        pandas.DataFrame
            ``date``, ``probability`` and, for an ensemble, ``calibrated_probability``.
        """
        days = self.prepare(data, start, end)
        log_odds = [network.log_odds(days.inputs) for network in self.networks(days)]
        return self.probabilities(np.array(log_odds), days)

    def prepare(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> NewDays:
        """Return the network inputs of the days that `predict` answers for."""
        study = with_data(self.study, data, self.variant)
        return prepare_new_days(study, self.site, self.fitted, start, end)

    def networks(self, days: NewDays) -> Iterable[Network]:
        """Yield each member, ready for use. Its ``module`` is the plain torch module."""
        for member in self.members:
            yield Network.restore(self.study.architecture, days.layout, member.weights)

    def probabilities(self, log_odds: np.ndarray, days: NewDays) -> pd.DataFrame:
        """Return the table of `predict` from the members' log-odds on ``(member, day)``."""
        probability = ensemble_probability(log_odds)
        table = pd.DataFrame({"date": days.time, "probability": probability})
        if self.calibration:
            table["calibrated_probability"] = self.calibration(log_odds_of(probability))
        return table

    def with_member(self, folder: Path) -> "Ensemble":
        """Return one saved member, behind this ensemble's preprocessing."""
        alone = dataclasses.replace(self, members=[Member.load(folder)], calibration=None)
        if "fold" in verify(folder):
            return DegreesMember(**vars(alone))
        return dataclasses.replace(alone, degrees=None)

    def save(self, folder: Path) -> None:
        """Write the ensemble as safetensors, NetCDF, CSV and text, and seal it."""
        folder.mkdir(parents=True)
        plugins = save_study(self.study, folder)
        for number, member in enumerate(self.members):
            member.save(folder / "members" / str(number))
        for name, part in self.fitted.items():
            packed = {v: {"zlib": True, "complevel": 1} for v in part if part[v].size > 1e5}
            part.drop_encoding().to_netcdf(folder / f"{name}.nc", encoding=packed)
        background = {
            "scalars": (("day", "scalar"), self.background.scalars),
            "fields": (("day", "field", "lat", "lon"), self.background.fields),
        }
        xr.Dataset(background).to_netcdf(folder / "background.nc")
        if self.degrees:
            self.degrees.save(folder / "degrees")
        seal(
            folder,
            "ensemble",
            site=self.site,
            variant=self.variant,
            members=len(self.members),
            calibration=self.calibration and dataclasses.asdict(self.calibration),
            plugins=plugins,
        )

    @classmethod
    def load(cls, folder: Path) -> "Ensemble":
        """Rebuild what `save` wrote, after checking that it is undamaged."""
        facts: dict[str, Any] = verify(folder)
        study = saved_study(folder, facts)
        parts = [path for name in FITTED_PARTS for path in sorted(folder.glob(f"{name}.nc"))]
        degrees = Regression if study.has_regression else NetworkDegrees
        background = read_netcdf(folder / "background.nc")
        return cls(
            study,
            facts["site"],
            facts["variant"],
            [Member.load(folder / "members" / str(n)) for n in range(facts["members"])],
            {path.stem: read_netcdf(path) for path in parts},
            Inputs(background["scalars"].to_numpy(), background["fields"].to_numpy()),
            facts["calibration"] and Calibration(**facts["calibration"]),
            degrees.load(folder / "degrees") if study.degrees else None,
        )


@dataclass(frozen=True)
class DegreesMember(Ensemble):
    """One fold's network, which predicts the anomaly and no probability."""

    @numpy_reductions()
    def predict(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> pd.DataFrame:
        """Return ``date`` and the ``anomaly`` that the network expects, before any adjustment."""
        assert isinstance(self.degrees, NetworkDegrees)
        days = self.prepare(data, start, end)
        (network,) = self.networks(days)
        anomaly = float(self.degrees.fitted["scale"]) * network.log_odds(days.inputs)
        return pd.DataFrame({"date": days.time, "anomaly": anomaly})


def saved_study(folder: Path, manifest: Mapping[str, Any]) -> AttributionStudy:
    """Return the study that is saved with a model."""
    study = load_saved_study(folder, manifest)
    if not isinstance(study, AttributionStudy):
        raise RegistryError(f"{folder}: this is not the model of an attribution study.")
    return study


def read_netcdf(path: Path) -> xr.Dataset:
    """Load one file of a saved model."""
    # Left to guess, xarray would import every backend and let the file's content choose one.
    return xr.load_dataset(path, engine="netcdf4")


def save_member(source: Path, folder: Path, ensemble_digest: str, **facts: int) -> None:
    """Seal a copy of a saved member as a model of its own, which refers to its ensemble."""
    shutil.copytree(source, folder)
    seal(folder, "member", ensemble=ensemble_digest, **facts)
