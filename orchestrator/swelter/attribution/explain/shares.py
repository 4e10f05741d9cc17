"""Each feature's and each driver's share in the log-odds of the likeliest extreme days."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import stdtrit

from swelter.attribution.skill import CUT, most_confident
from swelter.tables import INTERVAL_QUANTILES

CONFIDENT_PERCENT = 50


def explained_days(probability: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Mark the quarter of the test days with the highest probability, as far as it passes `CUT`."""
    return most_confident(probability, CONFIDENT_PERCENT) & (probability > CUT)


def feature_shares(totals: xr.DataArray, weight: xr.DataArray) -> xr.DataArray:
    """Return percent on ``(member, feature)``: the mean absolute total, as a part of all.

    ``totals`` is in log-odds on ``(member, time, feature)``, each field already summed over its
    cells. ``weight`` says how often each day counts.
    """
    size = abs(totals).weighted(weight).mean("time")
    return 100 * size / size.sum("feature")


def by_driver(values: xr.DataArray) -> xr.DataArray:
    """Sum features by their coordinate ``driver``, which then names the features."""
    drivers = list(dict.fromkeys(values.driver.to_numpy().tolist()))
    sums = [values.isel(feature=values.driver == d).sum("feature", skipna=False) for d in drivers]
    return xr.concat(sums, "feature").assign_coords(feature=drivers, driver=("feature", drivers))


def interval(members: xr.DataArray, refits: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the 90% interval of the members' mean, whose standard error is the refits' spread.

    It is Student's interval. Percentiles of twenty refits would be too narrow, and could never
    reach a share of zero. A few refits may agree by luck, so the error is at least the SEM.
    """
    floor = _variance(members).fillna(0) / members.sizes["member"]
    error = _variance(refits).clip(min=floor) ** 0.5
    half = stdtrit(refits.count("member") - 1, INTERVAL_QUANTILES[1]) * error
    estimate = members.mean("member", skipna=False)
    return estimate - half, estimate + half


def _variance(values: xr.DataArray) -> xr.DataArray:
    """Return the variance over the networks that have a value; NaN, quietly, if under two do."""
    count = values.count("member")
    squares = ((values - values.sum("member") / count) ** 2).sum("member")
    return squares / (count - 1).where(count > 1)


def shares_table(
    totals: xr.DataArray,
    explained: xr.DataArray,
    refits: xr.Dataset | None = None,
    truth: xr.DataArray | None = None,
) -> pd.DataFrame:
    """Return the rows of ``shares.csv``.

    Parameters
    ----------
    totals
        Log-odds on ``(member, time, feature)`` for all test days, with ``driver(feature)``.
    explained
        Whether each of those days counts.
    refits
        The refits' ``totals``, and the ``weight(member, time)`` of a day in each one's resample.
    truth
        The generator's own totals on ``(time, feature)``, for synthetic data.
    """
    weight = explained.astype(float)
    members = feature_shares(totals, weight)
    size = abs(totals).weighted(weight).mean("time").sum("feature")
    signed = 100 * totals.weighted(weight).mean("time") / size
    all_days = feature_shares(totals, xr.ones_like(weight))
    pooled = feature_shares(by_driver(totals), weight).mean("member", skipna=False)

    tables = []
    for level, at_level in (("driver", by_driver), ("feature", lambda values: values)):
        share = at_level(members)
        count = share.sizes["member"]
        columns = {
            "driver": share.driver,
            "share": share.mean("member", skipna=False),
            "signed_share": at_level(signed).mean("member", skipna=False),
            "all_days_share": at_level(all_days).mean("member", skipna=False),
        }
        if count > 1:
            columns["sem"] = share.std("member", ddof=1, skipna=False) / np.sqrt(count)
        if level == "driver":
            columns["pooled_share"] = pooled
        if refits is not None:
            resampled = at_level(feature_shares(refits.totals, refits.weight))
            low, high = interval(share, resampled)
            columns |= {"low": low.clip(0, 100), "high": high.clip(0, 100)}
        if truth is not None:
            columns["true_share"] = _true_shares(at_level(feature_shares(truth, weight)), share)
        table = pd.DataFrame({name: column.to_series() for name, column in columns.items()})
        tables.append(table.rename_axis("name").reset_index().assign(level=level))
    order = "level name share sem low high driver signed_share all_days_share pooled_share"
    table = pd.concat(tables, ignore_index=True).reindex(columns=[*order.split(), "true_share"])
    return table.assign(days=int(explained.sum()))


def _true_shares(true: xr.DataArray, estimated: xr.DataArray) -> xr.DataArray:
    """Return the planted share of each input: zero if it is unused, and NaN if it is a stand-in.

    SPI may stand in for the planted soil moisture, or the pooled circulation for a planted field.
    """
    stood_in_for = true.driver[~true.feature.isin(estimated.feature)]
    shares = true.drop_vars("driver").reindex(feature=estimated.feature, fill_value=0)
    return shares.where(~estimated.driver.isin(stood_in_for))
