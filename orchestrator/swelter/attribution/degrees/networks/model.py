"""The cross-fitted networks with their adjustment: degrees for any days, without training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from swelter.attribution.degrees.networks.adjustment import Adjustment
from swelter.attribution.degrees.networks.folds import Folds, flow_output, shap_values
from swelter.attribution.degrees.parts import Parts
from swelter.attribution.samples import Dated
from swelter.attribution.samples.new_days import NewDays
from swelter.attribution.study import AttributionStudy
from swelter.climate.calendar import season_year
from swelter.extension.inputs import Inputs
from swelter.extension.networks.member import Member
from swelter.extension.networks.network import Network


@dataclass(frozen=True)
class NetworkDegrees:
    """One network for each fold, and all that turns their SHAP values into degrees."""

    members: Sequence[Member]
    fitted: xr.Dataset
    """What `Adjustment` fitted; ``fold(year)``; the ``scale`` of the networks' output; and the
    background's ``scalars`` and ``fields``."""

    @classmethod
    def of(
        cls,
        members: Sequence[Member],
        folds: Folds,
        adjustment: Adjustment,
        study: AttributionStudy,
    ) -> "NetworkDegrees":
        """Gather what was fitted."""
        background = folds.background(study.explainer)
        fitted = adjustment.fitted.assign(
            fold=("year", folds.of_year.to_numpy()),
            scale=folds.scale,
            scalars=(("day", "scalar"), background.scalars),
            fields=(("day", "field", "lat", "lon"), background.fields),
        )
        return cls(members, fitted)

    def parts(self, days: NewDays) -> Parts:
        """Return the degrees of some days.

        A year that was studied is explained by the network that never saw it, and any other year
        by the mean of them all.
        """
        study, scale = days.study, float(self.fitted["scale"])
        background = Inputs(self.fitted["scalars"].to_numpy(), self.fitted["fields"].to_numpy())
        folds = self.fitted["fold"].to_series().reindex(season_year(days.time, study.target.months))
        drivers, totals, flow = days.value["driver"].to_numpy().tolist(), [], []
        for fold, member in enumerate(self.members):
            network = Network.restore(study.architecture, days.layout, member.weights)
            flow.append(flow_output(network, days.inputs, np.arange(len(days.time))))
            if len(unseen := np.flatnonzero((folds == fold) | folds.isna())):
                dated = Dated(days.inputs.take(unseen), days.time[unseen], drivers)
                totals.append(shap_values(study.explainer, network, dated, background, study.seed))
        explained = xr.Dataset(
            {
                "totals": scale
                * xr.concat(totals, "fold", join="outer").astype(float).mean("fold"),
                "flow": (("fold", "time"), scale * np.array(flow, float)),
                "scaled": days.value.copy(data=days.inputs.scalars).rename(driver="scalar_driver"),
                "trend": ("time", days.trend),
            }
        )
        return Adjustment(self.fitted).parts(explained)

    def save(self, folder: Path) -> None:
        """Write the networks as safetensors, and the rest as NetCDF."""
        for fold, member in enumerate(self.members):
            member.save(folder / str(fold))
        self.fitted.drop_encoding().to_netcdf(folder / "fitted.nc")

    @classmethod
    def load(cls, folder: Path) -> "NetworkDegrees":
        """Read what `save` wrote."""
        fitted = xr.load_dataset(folder / "fitted.nc", engine="netcdf4")
        folds = range(int(fitted["fold"].max()) + 1)
        return cls([Member.load(folder / str(fold)) for fold in folds], fitted)
