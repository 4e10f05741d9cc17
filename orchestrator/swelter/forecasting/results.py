"""The result files of a forecast study. docs/forecast.md describes their columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.forecasting.mixture import Mixture
from swelter.forecasting.refit import Fit
from swelter.forecasting.tuning import format_settings
from swelter.tables import read_table


@dataclass(frozen=True)
class Results:
    """A folder of result files."""

    folder: Path

    def table(self, name: str, variant: str | None = None) -> pd.DataFrame:
        """Return ``<name>.csv``, or one variant's rows; empty if there is no file."""
        path = self.folder / f"{name}.csv"
        table = read_table(path) if path.exists() else pd.DataFrame(columns=["region", "variant"])
        return table if variant is None else table[table["variant"] == variant]

    def patterns(self, variant: str) -> list[xr.Dataset]:
        """Return the maps of a variant's most important EOFs, the most important first."""
        maps = xr.load_datatree(self.folder / "eofs.nc").children.get(variant, xr.DataTree())
        return [maps[str(number)].to_dataset() for number in range(len(maps.children))]


def models_table(fits: Sequence[Fit], blend: Mixture) -> pd.DataFrame:
    """Return ``lead, model, blend_weight, predictors, settings`` of each final fit."""
    weights = {(part.fit.lead, part.fit.forecaster.name): part.weight for part in blend.parts}
    return pd.DataFrame(
        {
            "lead": fit.lead,
            "model": fit.forecaster.name,
            "blend_weight": weights.get((fit.lead, fit.forecaster.name), 0.0),
            "predictors": len(fit.predictors),
            "settings": format_settings(
                {k: v[0] for k, v in fit.forecaster.search_space().items()}
            ),
        }
        for fit in fits
    )
