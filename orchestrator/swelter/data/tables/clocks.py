"""The clock of a table's times, where the table does not name it or leaves the day in doubt."""

from dataclasses import replace

import numpy as np
import pandas as pd

from swelter.climate.geometry import Site
from swelter.data.stamps import (
    HOUR,
    clock_time,
    distinct,
    resolves_extremes,
    seconds_of_day,
    spacing_of,
)
from swelter.data.timing import LOCAL_DAY_OFFSET, Clock, Times, hours_apart
from swelter.errors import DataError


def _as_utc(times: Times) -> Times:
    return replace(times, offsets=np.zeros(len(times.stamps), np.int64))


def require_named_clock(times: Times, clock: Clock, origin: str) -> None:
    """Refuse hourly temperature on an unnamed clock, where UTC and local time give other days."""
    if times.offsets is not None or (clock.zone is None and not clock.site_offset):
        return
    ahead = np.median((clock.shows(_as_utc(times), times.stamps) - times.stamps).astype(int))
    if abs(ahead) >= LOCAL_DAY_OFFSET and resolves_extremes(distinct(times.stamps)):
        raise DataError(
            f"{origin} does not say whether its hours are in UTC or in local time, which is "
            f"{abs(ahead) / HOUR:g} hours from UTC.",
            "Add `written_in: utc` or `written_in: local` to the source.",
        )


def on_named_clock(times: Times, clock: Clock, written_in: str | None) -> Times:
    """Name the clock of one site's times: as stated, or else UTC if `timezone` is given."""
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
    in_utc = written_in == "utc" if written_in else clock.zone is not None
    return _as_utc(times) if in_utc else times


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
