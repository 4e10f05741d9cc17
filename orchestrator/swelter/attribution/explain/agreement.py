"""How closely each variant's explanation agrees with that of its site's first variant."""

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.explain.verdicts import verdicts_table, without_repeats
from swelter.results import Results
from swelter.sweep.estimates import asking_otherwise
from swelter.tables import write_tables

COLUMNS = "site variant against rank_correlation map_correlation largest_difference"


def write_robustness(results: Results) -> None:
    """Judge a folder's claims over its variants, in ``verdicts.csv`` and ``agreement.csv``.

    A variant that asks another question keeps its claims, and has no part in a verdict.
    """
    claims = results.table("claims")
    counted = ~claims["variant"].isin(asking_otherwise(results))
    claims[counted] = without_repeats(claims[counted])
    tables = {"claims": claims, "verdicts": verdicts_table(claims[counted])}
    write_tables(tables | {"agreement": agreement_table(results)}, results.folder)


def agreement_table(results: Results) -> pd.DataFrame:
    """Return the rows of ``agreement.csv``. What two variants cannot be compared by is NaN."""
    rows = []
    for site, shares in results.optional_table("shares").groupby("site", sort=False):
        first, *others = shares.variant.unique()
        features = shares[shares.level == "feature"].pivot(index="name", columns="variant")
        drivers = shares[shares.level == "driver"].pivot(index="name", columns="variant")
        first_map = _importance_map(results, str(site), first) if others else None
        for other in others:
            common = features["share"][[first, other]].dropna()
            ranks = common.corr("spearman").iloc[0, 1] if len(common) > 2 else np.nan
            maps = _correlation(first_map, _importance_map(results, str(site), other))
            gap = (drivers["pooled_share"][first] - drivers["pooled_share"][other]).abs().max()
            rows.append((site, other, first, ranks, maps, gap))
    return pd.DataFrame(rows, columns=COLUMNS.split())


def _importance_map(results: Results, site: str, variant: str) -> xr.DataArray | None:
    with results.shap(site, variant) as shap:
        days = np.flatnonzero(shap.explained)
        if "maps" not in shap or not len(days):
            return None
        return abs(shap.maps.isel(time=days)).mean("time").where(shap.masked == 0).load()


def _correlation(one: xr.DataArray | None, other: xr.DataArray | None) -> float:
    """Return the mean, over common fields, of the correlation across common cells."""
    if one is None or other is None:
        return np.nan
    one, other = xr.align(one, other)
    fields = zip(one.to_numpy(), other.to_numpy(), strict=True)
    pairs = [pd.DataFrame({"one": a.ravel(), "other": b.ravel()}) for a, b in fields]
    return float(
        pd.Series([pair.corr(min_periods=3).iloc[0, 1] for pair in pairs], dtype=float).mean()
    )
