"""One site's and variant's part of the result files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.degrees.tables import latest_decade
from swelter.attribution.explain.verdicts import skill_warning
from swelter.attribution.report.words import Target, counted
from swelter.results import Results


class Tables:
    """The tables of a folder, each read and split by case only once."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._read: dict[str, tuple[pd.DataFrame, dict[Any, Any]]] = {}

    def rows(self, name: str, site: str, variant: str) -> pd.DataFrame:
        """Return one case's rows of ``<name>.csv``."""
        if name not in self._read:
            table = self.results.optional_table(name)
            self._read[name] = table, table.groupby(["site", "variant"]).indices
        table, positions = self._read[name]
        return table.iloc[positions.get((site, variant), [])]


@dataclass(frozen=True)
class CaseResults:
    """The results of one site under one variant."""

    site: str
    variant: str
    tables: Tables

    def table(self, name: str) -> pd.DataFrame:
        """Return this case's rows of ``<name>.csv``."""
        return self.tables.rows(name, self.site, self.variant)

    def figure_name(self, subject: str) -> str:
        """Return what one of this case's figures is called."""
        return f"{self.site}.{self.variant}.{subject}"

    @property
    def shap_path(self) -> Path:
        """Where the SHAP values are."""
        return self.tables.results.shap_path(self.site, self.variant)

    @cached_property
    def about(self) -> dict[str, Any]:
        """The SHAP file's attributes, with its ``members``, ``lat``, ``lon`` and ``has_maps``."""
        with self.tables.results.shap(self.site, self.variant) as shap:
            grid = {name: shap[name].to_numpy() for name in ("lat", "lon")}
            return shap.attrs | grid | {"members": shap.sizes["member"], "has_maps": "maps" in shap}

    @cached_property
    def target(self) -> Target:
        """The words for what is extreme."""
        return Target.of(self.about)

    def latest(self, days: str) -> pd.DataFrame:
        """Return the latest decade's degrees by quantity, on ``all`` or on ``extreme`` days."""
        return latest_decade(self.table("decades"), days)

    @property
    def months(self) -> list[int]:
        """The season."""
        return np.atleast_1d(self.about["months"]).tolist()

    @cached_property
    def test_days(self) -> pd.DataFrame:
        """The test rows of ``days.csv``."""
        days = self.table("days")
        return days[days["split"] == "test"]

    def shares(self, level: str) -> pd.DataFrame:
        """Return the shares of each ``driver`` or ``feature``, by name."""
        shares = self.table("shares")
        return shares[shares["level"] == level].set_index("name")

    def skill(self, model: str = "ensemble", coverage: int = 100) -> pd.Series:
        """Return one row of ``skill.csv``."""
        skill = self.table("skill")
        return skill[(skill["model"] == model) & (skill["coverage"] == coverage)].iloc[0]

    @property
    def baselines(self) -> list[str]:
        """The models that the ensemble is set beside."""
        return [model for model in self.table("skill")["model"].unique() if model != "ensemble"]

    def model_name(self, model: str) -> str:
        """Return a model's name in running text. ``logistic`` is whichever baseline was used."""
        if model != "logistic":
            return model
        used = self.about.get("baseline", model)
        return "logistic regression" if used == model else f"the {used} baseline"

    @property
    def explained_days(self) -> int:
        """How many test days the shares rest on."""
        return int(self.table("shares")["days"].iloc[0])

    @property
    def averaged_over(self) -> str:
        """What a mean SHAP value is a mean of, for a caption."""
        networks = counted(self.about["members"], "network")
        days = counted(self.explained_days, "test day")
        return f"averaged over {networks} and the {days} ranked likeliest to be extreme"

    @cached_property
    def skill_warning(self) -> str | None:
        """Why the explanation should not be interpreted, if it should not."""
        return skill_warning(self.table("skill"), self.table("shares"))


def mean_totals(shap: xr.Dataset) -> pd.DataFrame:
    """Return the networks' mean SHAP value, with a row a day and a column a feature."""
    return shap["totals"].reduce(np.mean, "member").transpose("time", "feature").to_pandas()


def read_sites(results: Results) -> dict[str, list[CaseResults]]:
    """Return each site's cases in the study's order."""
    tables = Tables(results)
    sites: dict[str, list[CaseResults]] = {}
    cases = results.optional_table("skill")[["site", "variant"]].drop_duplicates()
    for site, variant in cases.itertuples(index=False):
        sites.setdefault(site, []).append(CaseResults(site, variant, tables))
    return sites
