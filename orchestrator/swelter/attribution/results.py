"""The result files of an attribution study. ``docs/results.md`` lists their columns."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.tables import read_table

CELL = ["site", "variant"]


@dataclass(frozen=True)
class Results:
    """A folder of result files."""

    folder: Path

    def table(self, name: str, site: str | None = None, variant: str | None = None) -> pd.DataFrame:
        """Return ``<name>.csv``, or one site's or variant's rows; empty if there is no file."""
        path = self.folder / f"{name}.csv"
        table = read_table(path) if path.exists() else pd.DataFrame(columns=CELL)
        for column, value in zip(CELL, (site, variant), strict=True):
            if value is not None:
                table = table[table[column] == value]
        return table.reset_index(drop=True)

    def cells(self) -> list[tuple[str, str]]:
        """Return each site and variant that has results, in the study's order."""
        return list(self.table("skill")[CELL].drop_duplicates().itertuples(index=False, name=None))

    def shap_path(self, site: str, variant: str) -> Path:
        """Return where one site's and variant's SHAP values are."""
        return self.folder / "shap" / f"{site}.{variant}.nc"

    def shap(self, site: str, variant: str) -> xr.Dataset:
        """Open one site's and variant's SHAP values lazily."""
        return xr.open_dataset(self.shap_path(site, variant))
