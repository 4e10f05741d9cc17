"""How many days each variable lacks, year by year."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.calendar import calendar_days, calendar_of, season_year
from swelter.data.stamps import spacing_of

COLUMNS = ["variable", "site", "year", "days", "missing", "partial"]


def gaps(
    dataset: xr.Dataset,
    months: Collection[int] | None = None,
    years: Collection[int] | None = None,
) -> pd.DataFrame:
    """Count the missing days of each variable, site and year. Lazy data are read once.

    Parameters
    ----------
    dataset
        As `swelter.data.reading.read_source` returns it.
    months
        Count only these. A season that crosses New Year belongs to the year in which it ends.
    years
        Count these, whole, whether or not the record reaches them. By default the count runs from
        the record's first day to its last.

    Returns
    -------
    pandas.DataFrame
        ``variable``; ``site``, empty unless the variable has sites; ``year``; ``days`` in the
        source's calendar; ``missing``, the days that are absent or have no value at all; and
        ``partial``, those on which a field has fewer cells than on its fullest day. A monthly
        value covers every day of its month.
    """
    months = months or range(1, 13)
    names = [str(name) for name in dataset.data_vars if not str(name).startswith("truth_")]
    present = dataset[names].notnull().sum({"lat", "lon"} & set(dataset.dims)).compute()
    time = dataset.indexes["time"]
    tables = []
    for name in names:
        counts = present[name].astype(int).to_pandas()
        counts = counts if isinstance(counts, pd.DataFrame) else counts.to_frame("")
        monthly = (dataset[name].attrs.get("spacing") or spacing_of(time.values)) == "monthly"
        first, last = time[0], time[-1] + pd.offsets.MonthEnd(0) if monthly else time[-1]
        if years:
            first, last = pd.Timestamp(min(years) - 1, 1, 1), pd.Timestamp(max(years), 12, 31)
        days = calendar_days(first, last, calendar_of(dataset))
        days = days[days.month.isin(months)]
        if years:
            days = days[np.isin(season_year(days, months), list(years))]
        stamps = days.values.astype("datetime64[M]").astype(days.dtype) if monthly else days
        for site, count in counts.reindex(stamps, fill_value=0).items():
            partial = (count > 0) & (count < counts[site].max())
            table = pd.DataFrame({"days": 1, "missing": count == 0, "partial": partial})
            table = table.groupby(season_year(days, months)).sum().reset_index(names="year")
            tables.append(table.assign(variable=name, site=site))
    return pd.concat(tables, ignore_index=True)[COLUMNS]
