"""The limits of the data that a model was trained on, and refusing new data far beyond them.

A feed that turns to other units, to zeros or to one value is still possible on Earth, so the
readers let it pass. The limits are the training data's records with a wide margin. Those data thus
pass by construction, and so does a heatwave that breaks the record by several degrees.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel, TypeAdapter

from swelter.climate.boxes import box_mean
from swelter.data.reading import read_source
from swelter.data.request import DataRequest, Request
from swelter.data.sites import at_site
from swelter.errors import DataError
from swelter.extension import Source

LEAST_MARGIN = {"degC": 6.0, "K": 6.0, "Pa": 1500.0, "m2 s-2": 1500.0}
"""By their units, the variables that keep close to an annual cycle. Where they hardly vary, as in
the tropics, warming alone is worth many standard deviations."""
MARGIN_SDS = {1: 3.0, 7: 2.5, 30: 2.25}
"""How far the mean of so many days may lie beyond its record, in daily standard deviations."""
HALF_MONTHS = 24
MIN_DAYS = 100
"""The training days that a time of year needs in order to have limits."""
SKEWED_FACTOR = 5
"""How many times its record a variable such as runoff may reach, which one storm can dominate."""
STORM_DAYS = 3
"""The wettest days are left out of a total of rain, so that no one storm can be refused."""
WET_FACTOR, WET_MARGINS = 1.75, {30: 75.0, 90: 100.0, 365: 200.0}
"""The rain of so many days may be this many times its record, and so many mm more."""
DRY_FACTOR = 0.2
"""Of the driest year's rain."""
TRENDING = 0.7
"""A series that correlates this well with time, as CO2 does, is sure to leave its range."""
CHANCE = 1e-7
"""A run of equal values is a stuck feed if it is less likely than this on any one day."""
MIN_STUCK_DAYS = 4
"""ERA5 has kept one sea-surface temperature for three days."""
LATTICE = 5
"""Of a field, the cells along each axis that are watched."""
CELL_SHARE = 0.25
"""The share of a field's watched cells that must be beyond their limits on one day."""

Bounds = list[float | None]


class Repeats(BaseModel):
    """The most days in a row on which values may be the same, and may be zero."""

    same: int
    zero: int

    @classmethod
    def of(cls, values: pd.DataFrame) -> Self:
        """Allow what rounding explains, and more than the longest run: the coarser, the more."""
        same, zero = _run_lengths(values)
        days = max(1, int(values.notna().any(axis="columns").sum()))
        repeat = min(max((same > 1).sum(), 1) / days, 0.99)

        def limit(lengths: pd.Series, first_day: float) -> int:
            by_chance = math.ceil(math.log(CHANCE / first_day) / math.log(repeat))
            return max(by_chance, math.ceil((1.5 + 10 * repeat**2) * lengths.max()))

        return cls(
            same=max(limit(same, 1), MIN_STUCK_DAYS - 1),
            zero=limit(zero, max((zero == 1).sum(), 1) / days),
        )


class SeriesLimits(BaseModel):
    """Of one site or cell."""

    place: str | tuple[float, float]
    """A site's name, or latitude and longitude. Empty for the only series."""
    bounds: dict[int, tuple[Bounds, Bounds]]
    """The least and the greatest mean of so many days, for each half-month or for all the year."""
    repeats: Repeats | None
    wettest: dict[int, float] = {}
    """Of rain, the greatest total of so many days less their storms, in mm."""
    driest_year: float = 0


class TrainingRange(BaseModel):
    """Of one variable of one source."""

    data: str
    variable: str
    months: list[int]
    """Those that the limits come from, and hold for."""
    series: list[SeriesLimits]
    together: Repeats | None
    """Of all the series at once, which a stuck feed betrays much sooner."""


Fault = tuple[pd.Series, str]
"""On which days something is wrong, and a sentence on the first of them."""
LIMITS = TypeAdapter(list[TrainingRange])


def measure_limits(data: xr.Dataset, need: DataRequest) -> list[TrainingRange]:
    """Return the limits of each variable, from the training data that answered a request."""
    found = []
    for name, units, whole in _variables(data, need.request):
        asked = whole[whole.index.month.isin(need.request.months or whole.index.month)]
        # Rain in the wrong units shows in the wet season, which may not be the one that is studied.
        for values in (asked, whole) if name == "pr" and len(whole) > len(asked) else (asked,):
            values = values.loc[:, values.count() > values.count().max() / 2]
            if values.empty:
                continue
            months, daily = sorted(set(values.index.month)), _is_daily(values)
            values = values.asfreq("D") if daily else values
            found.append(
                TrainingRange(
                    data=need.data,
                    variable=name,
                    months=months,
                    series=[_measure(values[place], name, units, daily) for place in values],
                    together=Repeats.of(values) if daily and values.shape[1] > 1 else None,
                )
            )
    return found


def screen(source: Source, need: DataRequest, limits: Iterable[TrainingRange]) -> None:
    """Read what a request gives, and refuse it if it is far beyond the training data's limits."""
    try:
        data = read_source(source, need.request, need.data)
    except DataError:  # whatever needs these days will say better what is missing
        return
    check_limits(data, need, limits)


def check_limits(data: xr.Dataset, need: DataRequest, limits: Iterable[TrainingRange]) -> None:
    """Refuse the data that answered a request, if they are far beyond the limits."""
    for own in (e for e in limits if e.data == need.data and e.variable in need.request.variables):
        request = need.request.replace(variables=(own.variable,))
        for _, units, values in _variables(data, request, [each.place for each in own.series]):
            values = values[values.index.month.isin(own.months)]
            if values.empty:
                continue
            for days, what in _faults(values.asfreq("D"), own, units):
                dates = days.index[days]
                span = " to ".join(dates[[0, -1]].strftime("%Y-%m-%d").unique())
                count = f"{len(dates)} days from" if len(dates) > 1 else "the day"
                raise DataError(
                    f"{data.attrs['origin']}: {own.variable} looks corrupt on {count} {span}: "
                    f"{what}.",
                    "Check their units, or mark them as missing. If they are right, add "
                    "--trust-data (in Python, trust_data=True).",
                )


def _measure(values: pd.Series, name: str, units: str, daily: bool) -> SeriesLimits:
    low, high, wettest, driest = values.min(), values.max(), {}, 0.0
    bounds: dict[int, tuple[Bounds, Bounds]] = {}
    if daily and units in LEAST_MARGIN:
        season = _half_month(values.index)
        spread = _pooled_spread(values.to_numpy(), season)
        for days, sds in MARGIN_SDS.items():
            means = _means(values, days).to_numpy()
            margin = (sds * spread).clip(LEAST_MARGIN[units])
            least, most = (_pooled(each, means, season) for each in (np.fmin, np.fmax))
            bounds[days] = _listed(least - margin), _listed(most + margin)
    elif daily and name == "pr":
        for days, margin in WET_MARGINS.items():
            wettest[days] = WET_FACTOR * _wet_spells(values, days).max() + margin
        driest = float(np.nan_to_num(_yearly_totals(values).min()))
    elif high > low and abs(values.corr(values.index.to_series().rank())) < TRENDING:
        margin = max(1.5 * (high - low), 2 * LEAST_MARGIN.get(units, 0))
        skewed = low >= 0 and values.median() < high / 4
        bounds[1] = [low - margin], [SKEWED_FACTOR * high if skewed else high + margin]
    repeats = Repeats.of(values.to_frame()) if daily else None
    return SeriesLimits(
        place=values.name, bounds=bounds, repeats=repeats, wettest=wettest, driest_year=driest
    )


def _faults(values: pd.DataFrame, limits: TrainingRange, units: str) -> Iterator[Fault]:
    series = [each for each in limits.series if each.place in values]
    if limits.together and len(series) == len(limits.series):
        yield from _stuck(values, limits.together, " everywhere")
    each_own = [list(_series_faults(values[each.place], each, units)) for each in series]
    faults = [fault for own in each_own for fault in own]
    if faults and isinstance(series[0].place, tuple):  # one cell may freeze over, or be revised
        cells = sum(pd.concat([d for d, _ in own], axis=1).any(axis=1) for own in each_own if own)
        widespread = pd.Series(cells >= CELL_SHARE * len(series))
        faults = [(days & widespread, what) for days, what in faults if (days & widespread).any()]
    yield from faults


def _series_faults(values: pd.Series, limits: SeriesLimits, units: str) -> Iterator[Fault]:
    place = limits.place
    at = f" at {place[0]:g}, {place[1]:g}" if isinstance(place, tuple) else place and f" at {place}"
    units = "" if units == "unknown" else f" {units}"
    if limits.repeats:
        yield from _stuck(values.to_frame(), limits.repeats, at)
    season = _half_month(values.index)
    for days, bounds in limits.bounds.items():
        means = _means(values, days)
        least, most = (np.array(each, float)[season % len(each)] for each in bounds)
        if (beyond := (means.to_numpy() < least) | (means.to_numpy() > most)).any():
            first = int(beyond.argmax())
            yield (
                pd.Series(beyond, values.index),
                f"{'it' if days == 1 else f'its mean over {days} days'} is {means.iloc[first]:.5g}"
                f"{units}{at}, where the training data, with room for any record, allow "
                f"{least[first]:.5g} to {most[first]:.5g}",
            )
    for days, most in limits.wettest.items():
        if (wet := (spells := _wet_spells(values, days)) > most).any():
            yield (
                wet,
                f"{days} days bring {spells.max():.0f} mm{at} without their {STORM_DAYS} wettest, "
                f"where the training data, with room for any record, allow {most:.0f} mm",
            )
    if not limits.driest_year:
        return
    totals = _yearly_totals(values)
    if (dry := totals < DRY_FACTOR * limits.driest_year).any():
        yield (
            dry,
            f"a year brings {totals.min():.0f} mm{at}, where the driest of the training data had "
            f"{limits.driest_year:.0f} mm",
        )


def _stuck(values: pd.DataFrame, repeats: Repeats, at: str) -> Iterator[Fault]:
    same, zero = _run_lengths(values)
    for lengths, most, what in ((zero, repeats.zero, "zero"), (same, repeats.same, "the same")):
        if lengths.max() > most:
            whole_runs = lengths.groupby((lengths <= 1).cumsum()).transform("max") > most
            yield (
                whole_runs,
                f"it is {what}{at} for {lengths.max()} days, as if the feed were stuck",
            )


def _run_lengths(values: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return for how many days so far all the known values have been the same, and zero."""
    array, day = values.to_numpy(), np.arange(len(values))
    steps = np.fmax.reduce(abs(np.diff(array, axis=0, prepend=np.nan)), axis=1)
    largest = np.fmax.reduce(abs(array), axis=1)
    began = np.maximum.accumulate(np.where(steps == 0, 0, day))
    same = np.where(np.isnan(largest), 0, day - began + 1)
    return pd.Series(same, values.index), pd.Series(same * (largest == 0), values.index)


def _means(values: pd.Series, days: int) -> pd.Series:
    return values.rolling(days, min_periods=math.ceil(0.8 * days)).mean()


def _wet_spells(rain: pd.Series, days: int) -> pd.Series:
    """Return the total of so many days up to each, less the wettest of them."""
    windows = pd.Series(np.r_[np.zeros(days - 1), rain.fillna(0)]).rolling(days)
    storms = sum(windows.quantile(1 - rank / (days - 1), "nearest") for rank in range(STORM_DAYS))
    return pd.Series((windows.sum() - storms).to_numpy()[days - 1 :], rain.index)


def _yearly_totals(rain: pd.Series) -> pd.Series:
    return 365 * rain.rolling(365, min_periods=350).mean()


def _half_month(days: pd.Index) -> np.ndarray:
    dates = pd.DatetimeIndex(days)
    return 2 * (dates.month.to_numpy() - 1) + (dates.day.to_numpy() > 15)


def _pooled(reduction: np.ufunc, values: np.ndarray, season: np.ndarray) -> np.ndarray:
    """Reduce the values of each half-month together with its two neighbours."""
    own = np.full(HALF_MONTHS, np.nan if reduction.identity is None else reduction.identity, float)
    with np.errstate(invalid="ignore"):
        reduction.at(own, season, values)
    return reduction.reduce([np.roll(own, shift) for shift in (-1, 0, 1)])


def _pooled_spread(values: np.ndarray, season: np.ndarray) -> np.ndarray:
    """Return the `_pooled` standard deviation; NaN where there are too few days."""
    known = np.isfinite(values)
    departure = values[known] - values[known].mean()
    count, first, second = (_pooled(np.add, departure**n, season[known]) for n in range(3))
    count[count < MIN_DAYS] = np.nan
    return np.sqrt(((second - first**2 / count) / (count - 1)).clip(0))


def _listed(bounds: np.ndarray) -> Bounds:
    return [None if np.isnan(value) else round(value, 1) for value in bounds.tolist()]


def _is_daily(values: pd.DataFrame) -> bool:
    return len(values) > 1 and np.median(np.diff(values.index)) == np.timedelta64(1, "D")


def _variables(
    data: xr.Dataset, request: Request, places: Sequence[str | tuple[float, float]] | None = None
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each variable's name, units and watched series."""
    for name in request.variables:
        array = data[name]
        if request.site:
            array = box_mean(at_site(data, request.replace(variables=(name,)))[name])
        if "lat" in array.dims:
            values = _cells(array, request, places)
        elif "site" in array.dims:
            values = array.transpose("time", "site").to_pandas().rename(columns=str)
        else:
            values = array.to_series().to_frame("")
        yield name, data[name].attrs["units"], values.astype(float).dropna(how="all")


def _cells(
    field: xr.DataArray, request: Request, places: Sequence[str | tuple[float, float]] | None
) -> pd.DataFrame:
    """Return the series of the cells at some places, or else of a lattice over the area."""
    lat, lon = field["lat"].to_numpy().astype(float), field["lon"].to_numpy().astype(float)
    if places is None:
        rows, columns = lat, lon
        if area := request.area:
            rows = lat[(lat >= area.south) & (lat <= area.north)]
            columns = lon[(lon - area.west) % 360 <= area.east - area.west]
        places = [(y, x) for y in _spread(rows, lat) for x in _spread(columns, lon)]
    reach = max(np.diff(lat).max(initial=0.01), np.diff(lon).min(initial=360) % 360)
    nearest = {}
    for place in (place for place in places if isinstance(place, tuple)):
        north, east = abs(lat - place[0]), abs((lon - place[1] + 180) % 360 - 180)
        if max(north.min(), east.min()) <= reach:
            nearest[place] = north.argmin(), east.argmin()
    rows, columns = np.array([*nearest.values()], int).reshape(-1, 2).T
    (ys, row), (xs, column) = (np.unique(each, return_inverse=True) for each in (rows, columns))
    values = field.isel(lat=ys, lon=xs).transpose("time", "lat", "lon").to_numpy()[:, row, column]
    return pd.DataFrame(values, field.indexes["time"], pd.Index([*nearest], tupleize_cols=False))


def _spread(inside: np.ndarray, whole: np.ndarray) -> list[float]:
    """Return a few coordinates spread evenly over those inside an area, or else over all."""
    axis = inside if inside.size else whole
    positions = ((np.arange(LATTICE) + 0.5) * axis.size / LATTICE).astype(int)
    return axis[np.unique(positions)].tolist()
