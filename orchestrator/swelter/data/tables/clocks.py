"""The clock of a table's times, where the table does not name it or leaves the day in doubt."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swelter.climate.geometry import Site
from swelter.data.stamps import DAY, HOUR, clock_time, seconds_of_day, spacing_of
from swelter.data.timing import LOCAL_DAY_OFFSET, Clock, Times, hours_apart
from swelter.errors import DataError

WARMEST_HOUR = 14.5
"""The local time about which the daily wave of air temperature peaks, anywhere on land."""

log = logging.getLogger(__name__)


def _as_utc(times: Times) -> Times:
    return replace(times, offsets=np.zeros(len(times.stamps), np.int64))


def written_in_utc(
    times: Times, temperature: NDArray[np.float32], clock: Clock, origin: str
) -> bool | None:
    """Tell by the warmest hour whether unnamed times are in UTC or local, if it can tell."""
    shift = float(np.median((clock.shows(_as_utc(times), times.stamps) - times.stamps).astype(int)))
    known = np.isfinite(temperature)
    if abs(shift) < LOCAL_DAY_OFFSET or known.sum() < 48:
        return None
    stamps, values = times.stamps[known], pd.Series(temperature[known], dtype=float)
    wave = (values - values.groupby(stamps.astype("M8[D]")).transform("mean")).to_numpy()
    harmonic = np.mean(wave * np.exp(2j * np.pi * seconds_of_day(stamps) / DAY))
    if 2 * abs(harmonic) ** 2 <= 0.2 * wave.var():
        return None
    peak = float(np.angle(harmonic)) * 12 / np.pi % 24
    if_local, if_utc = (hours_apart(peak + s, WARMEST_HOUR) for s in (0, shift / HOUR))
    # A civil clock may be well ahead of the sun: in Chile the warmest hour is after 17:00.
    in_utc = bool(if_utc < if_local) and (clock.zone is not None or not 12 <= peak <= 18)
    if in_utc and clock.zone is None:
        log.info("%s is warmest at %02.0f:00, so its times are taken to be in UTC.", origin, peak)
    return in_utc


def on_named_clock(times: Times, clock: Clock, in_utc: bool | None) -> Times:
    """Name the clock of one site's times. With `timezone` it is UTC, unless they show otherwise."""
    if times.offsets is not None:
        return times
    if times.once_a_day:
        local_midnights = not seconds_of_day(clock.shows(_as_utc(times), times.stamps)).any()
        return _as_utc(times) if clock.zone and local_midnights else times
    if clock.zone and times.first_repeat():
        try:  # an hour that comes twice is the end of summer time
            local = pd.DatetimeIndex(times.stamps).tz_localize(clock.zone, ambiguous="infer")
        except ValueError:
            return times
        offsets = times.stamps - local.tz_convert(None).to_numpy("datetime64[s]")
        return replace(times, offsets=offsets.astype(np.int64))
    return _as_utc(times) if (clock.zone is not None if in_utc is None else in_utc) else times


def refuse_shifted_midnights(times: Times, clock: Clock, site: Site | None, origin: str) -> None:
    """Refuse daily times that may be the next day's midnight, written on another clock."""
    settled = clock.zone or clock.stamped or clock.day_starts is not None
    if settled or times.bounds is not None or times.offsets is None or not times.once_a_day:
        return
    of_day = seconds_of_day(times.stamps)
    late = int(of_day.max())
    if np.mean(of_day > 10 * HOUR) < 0.3 or len(np.unique(of_day)) > 3:
        return
    if times.offsets.any():
        in_doubt = not seconds_of_day(times.in_utc(times.stamps)).any()
        other, zones = "midnight in UTC", "`timezone: UTC` to the source, or the station's own zone"
    else:
        in_doubt = site is None or hours_apart(late / HOUR + site.lon / 15, 0) <= 4
        other = "local midnight written in UTC"
        zones = "the station's `timezone`, such as Asia/Tokyo, to the source, or `timezone: UTC`"
    if in_doubt and spacing_of(np.unique(times.stamps)) == "daily":
        raise DataError(
            f"{origin} has one value a day, at {clock_time(late)}, which may stand for that day, "
            f"or be the next day's {other}.",
            f"Add {zones} if each value is that of the date written.",
        )
