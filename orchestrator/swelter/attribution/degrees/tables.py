"""The degrees of each day, of each decade and of an event, and the margins of the claims."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.degrees.adjustment import Adjustment
from swelter.attribution.explain.claims import Margin, Slope, leads, slope_of
from swelter.attribution.study import AttributionStudy
from swelter.util.years import format_years

DECADE = 10
DECADE_COLUMNS = ["years", "days", "count", "quantity", "value", "low", "high", "true_value"]
USUAL_DRIVERS = ("circulation", "land", "forcing")
"""These are in every table of days or of an event, as zero where a study lacks them."""


def with_remainder(parts: xr.DataArray, anomaly: xr.DataArray) -> xr.DataArray:
    """Return, along ``quantity``: the anomaly, each driver's part, and what is unexplained."""
    each = {name: parts.sel(driver=name, drop=True) for name in parts["driver"].values.tolist()}
    each = {"anomaly": anomaly, **each, "unexplained": anomaly - parts.sum("driver", skipna=False)}
    return xr.Dataset(each).reset_coords(drop=True).to_dataarray("quantity")


def _with_usual(parts: xr.DataArray) -> xr.DataArray:
    drivers = dict.fromkeys([*USUAL_DRIVERS, *parts["driver"].to_numpy().tolist()])
    return parts.reindex(driver=list(drivers), fill_value=0)


def days_table(adjustment: Adjustment, days: xr.Dataset) -> pd.DataFrame:
    """Return the rows of ``degrees.csv``."""
    parts = _with_usual(adjustment.parts(adjustment.terms(days)))
    table = with_remainder(parts, days["anomaly"].reset_coords(drop=True)).T.to_pandas()
    return pd.DataFrame(table).rename_axis(index="date", columns=None).reset_index()


def event_table(adjustment: Adjustment, days: xr.Dataset) -> pd.DataFrame:
    """Return the rows of ``event.csv``: means over the observed days, or over all if none is.

    The days are what they were, so the intervals hold only the uncertainty of the model.
    """
    observed = days["anomaly"].notnull()
    days = days.isel(time=observed.to_numpy()) if observed.any() else days
    parts = _with_usual(adjustment.resampled_parts(adjustment.terms(days).mean("time")))
    anomaly = days["anomaly"].mean(skipna=False)
    table = adjustment.estimate(with_remainder(parts, anomaly)).to_dataframe()
    table.loc["anomaly"] = float(anomaly)
    return table.reset_index()


def latest_decade(decades: pd.DataFrame, days: str) -> pd.DataFrame:
    """Return, by quantity, one case's latest rows of ``decades.csv`` for ``all`` or ``extreme``."""
    decades = decades.reindex(columns=DECADE_COLUMNS)
    latest = decades["years"].isin(decades["years"].tail(1))
    return decades[latest & (decades["days"] == days)].set_index("quantity")


class Decades:
    """Means over decades of studied years, counted back from the last.

    They stand for a decade's climate, so its years and the reference years are resampled too.
    """

    def __init__(self, adjustment: Adjustment, days: xr.Dataset, study: AttributionStudy) -> None:
        self.adjustment, self.days, self.study = adjustment, days, study
        self.terms, self.year = adjustment.terms(days), days["year"].to_numpy()
        self.studied = np.isin(self.year, study.years.studied)
        self.age = (self.year[self.studied].max() - self.year) // DECADE

    def table(self, latest: int | None = None) -> pd.DataFrame:
        """Return the rows of ``decades.csv``, or only those of so many ``latest`` decades."""
        tables = []
        for age in np.unique(self.age[self.studied])[:latest][::-1]:
            years = format_years(np.unique(self.year[self._chosen(age, "all")]).tolist())
            for kind in ("all", "extreme"):
                if not (chosen := self._chosen(age, kind)).any():
                    continue
                table = self.adjustment.estimate(self._means(chosen)).to_dataframe()
                table = table.assign(years=years, days=kind, count=chosen.sum(), true_value=np.nan)
                if "truth" in self.days:
                    truth = self.days["truth"].isel(time=chosen)
                    table["true_value"] = truth.mean("time").to_series()
                tables.append(table)
        return pd.concat(tables).reset_index()[DECADE_COLUMNS]

    def margins(self, slopes: Sequence[Slope]) -> dict[str, Margin]:
        """Return each claim's margin: leads on the latest decade's extremes, slopes on all days."""
        units, sign = self.days.attrs["units"], self.study.target.sign
        means = self._means(self._chosen(0, "extreme")).drop_sel(
            quantity=["anomaly", "unexplained"]
        )
        sizes = abs(means).rename(quantity="feature")
        resamples = {
            claim: (lead, units) for claim, lead in leads(sizes, self.study.forcing).items()
        }
        for claim, driver, against, per in slopes:
            slope = slope_of(self.terms, against, xr.ones_like(self.days["anomaly"]))
            resampled = self.adjustment.resampled_parts(slope).sel(driver=driver, drop=True)
            resamples[claim] = sign * resampled, f"{units} per {per}"
        margins = {}
        for claim, (resampled, unit) in resamples.items():
            value, low, high = map(float, self.adjustment.estimate(resampled).values())
            margins[claim] = Margin(value, low, high, unit)
        return margins

    def _chosen(self, age: int, kind: str) -> np.ndarray:
        extreme = self.days["extreme"].to_numpy() == 1
        return self.studied & (self.age == age) & (extreme | (kind == "all"))

    def _means(self, chosen: np.ndarray) -> xr.DataArray:
        """Return the anomaly and its parts on ``(quantity, resample)``."""
        # Resample years independently of coefficients. Otherwise a warm decade's ridges and the
        # rise that is fitted to them would cancel, and hide that the two are hard to tell apart.
        count = self.adjustment.fitted["count"].to_numpy()
        count = count[-np.arange(len(count))]
        year = np.unique(self.year, return_inverse=True)[1]
        columns = np.column_stack([self.terms, self.days["anomaly"], np.ones(len(year))])

        def mean(days: np.ndarray) -> np.ndarray:
            by_year = np.zeros((count.shape[1], columns.shape[1]))
            np.add.at(by_year, year[days], columns[days])
            sums = np.einsum("ry,yc->rc", count, by_year)
            return sums[:, :-1] / (sums[:, -1:] if days.any() else np.nan)

        normal = mean(self.days["reference"].to_numpy())
        change = mean(chosen) - (normal - normal[0])
        terms = xr.DataArray(change[:, :-1], {"term": self.terms["term"]}, ("resample", "term"))
        anomaly = xr.DataArray(change[:, -1], dims="resample")
        return with_remainder(self.adjustment.resampled_parts(terms), anomaly)


def shap_dataset(adjustment: Adjustment, days: xr.Dataset) -> xr.Dataset:
    """Return the contents of ``shap/<site>.<variant>.degrees.nc``."""
    parts = with_remainder(adjustment.parts(adjustment.terms(days)), days["anomaly"]).T
    described = {
        "totals": (days["totals"], "SHAP value by the network that never saw the day's year"),
        "degrees": (parts, "anomaly from the reference years' normal, and its adjusted parts"),
    }
    units = days.attrs["units"]
    return xr.Dataset(
        {k: v.assign_attrs(long_name=text, units=units) for k, (v, text) in described.items()},
        attrs={"Conventions": "CF-1.10"},
    ).drop_encoding()
