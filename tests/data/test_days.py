"""Each value lands on the day of its weather, by bounds, steps, stamps and time zones."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pydantic import ValidationError

from data_files import corner, days, field, hours, read_grids, read_text
from swelter.climate.geometry import Area, Site
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter_plugins.sources.gridded import Gridded
from swelter_plugins.sources.open_meteo import OpenMeteo

DAYS = days(6, "2000-02-26")
HEAT = np.array([21.0, 24, 35, 22, 20, 27])
RAIN = np.array([0.0, 3, 0, 12, 1, 0])
DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)


def series(array):
    return (array.isel(lat=0, lon=0) if "lat" in array.dims else array).to_series().dropna()


def assert_days(array, values, index=DAYS):
    found = series(array)
    assert list(found.index) == list(index)
    np.testing.assert_allclose(found, values, atol=2e-3)


def csv(**columns):
    return pd.DataFrame(columns).rename(columns=lambda c: TITLES.get(c, c)).to_csv(index=False)


TITLES = {"tasmax": "tmax (C)", "tasmin": "tmin (C)", "tas": "tas (C)", "pr": "pr (mm)"}


def numbered(values, time, units, name="tasmax", bounds=None, **attrs):
    """Return a field whose time is written as numbers, as a model writes it."""
    data = field(name, "degC", np.asarray(time, float), values, cell_methods="time: maximum")
    data.time.attrs = {"units": units, **attrs}
    if bounds is not None:
        data["time_bnds"] = ("time", "bnds"), np.asarray(bounds, float)
        data.time.attrs["bounds"] = "time_bnds"
    return data


class TestBounds:
    def test_a_step_that_covers_no_time_is_dropped_and_the_other_bounds_hold(self, tmp_path):
        ends = np.arange(7)
        bounds = np.c_[(ends - 1).clip(0), ends]
        data = numbered([5, *HEAT], ends, "days since 2000-02-26", bounds=bounds)
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    def test_a_day_that_was_cut_short_is_missing(self, tmp_path):
        bounds = np.c_[np.arange(7), np.arange(7) + np.r_[[23 / 24] * 6, 5 / 24]]
        data = numbered([*HEAT, 5], bounds.mean(1), "days since 2000-02-26", bounds=bounds)
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    @pytest.mark.parametrize(
        ("calendar", "kept"), [("noleap", "26 27 28 01"), ("360_day", "26 27 28 29")]
    )
    def test_bounds_count_in_the_models_calendar(self, tmp_path, calendar, kept):
        ends = np.arange(1, 5)
        units, bounds = "days since 2000-02-26", np.c_[ends - 1, ends]
        found = series(
            read_grids(
                tmp_path, numbered(HEAT[:4], ends, units, bounds=bounds, calendar=calendar)
            ).tasmax
        )
        assert dict(zip(found.index.strftime("%d"), found, strict=True)) == dict(
            zip(kept.split(), HEAT, strict=False)
        )

    def test_stamped_overrules_bounds(self, tmp_path):
        data = numbered(HEAT, np.arange(6), "days since 2000-02-26", bounds=np.c_[-1:5, 0:6])
        assert_days(read_grids(tmp_path, data, stamped="start").tasmax, HEAT)

    def test_lost_bounds_leave_midnight_in_doubt(self, tmp_path):
        data = numbered(HEAT, np.arange(1, 7), "days since 2000-02-26")
        data.time.attrs["bounds"] = "time_bnds"
        with pytest.raises(DataError, match=r"lost the bounds.*`stamped: end`"):
            read_grids(tmp_path, data)
        assert_days(read_grids(tmp_path, data, stamped="end").tasmax, HEAT)
        assert_days(read_grids(tmp_path, data, stamped="start").tasmax, HEAT, DAYS + DAY)

    @pytest.mark.parametrize(("name", "shift"), [("tasmax", 0), ("tasmin", 1)])
    def test_from_nine_to_nine_holds_one_days_afternoon_and_the_next_ones_dawn(
        self, tmp_path, name, shift
    ):
        bounds = np.c_[np.arange(6), np.arange(1, 7)] + 9 / 24
        data = numbered(HEAT, bounds[:, 1], "days since 2000-02-26", name, bounds)
        assert_days(read_grids(tmp_path, data)[name], HEAT, DAYS + shift * DAY)

    @pytest.mark.parametrize("lon", [-122, 0, 151])
    @pytest.mark.parametrize(("begins", "stamp"), [(-12, 0), (9, 33)], ids=["guessed", "observed"])
    def test_the_site_does_not_move_days_that_are_local_already(self, tmp_path, lon, begins, stamp):
        bounds = np.c_[0:6, 1:7] * 24 + begins
        data = numbered(HEAT, np.arange(6) * 24 + stamp, "hours since 2000-02-26", bounds=bounds)
        request = Request(site=Site(lat=35, lon=lon))
        assert_days(read_grids(tmp_path, data, request=request).tasmax, HEAT)

    @pytest.mark.parametrize(("name", "begins"), [("tasmax", 15), ("tasmin", 8)])
    def test_a_western_day_in_utc_is_counted_on_the_sites_clock(self, tmp_path, name, begins):
        bounds = np.c_[0:6, 1:7] * 24 + begins
        data = numbered(HEAT, bounds[:, 1], "hours since 2000-02-26", name, bounds)
        request = Request(site=Site(lat=47, lon=-122))
        assert_days(read_grids(tmp_path, data, request=request)[name], HEAT)

    def test_bounds_hold_on_an_absolute_axis_and_on_one_of_months(self, tmp_path):
        edges = days(7, DAYS[0]).strftime("%Y%m%d").astype(float)
        data = numbered(HEAT, edges[1:], "day as %Y%m%d.%f", bounds=np.c_[edges[:-1], edges[1:]])
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)
        data = numbered(HEAT, np.arange(1, 7), "months since 2000-01-01", bounds=np.c_[0:6, 1:7])
        months = pd.date_range("2000-01", periods=6, freq="MS")
        assert_days(read_grids(tmp_path, data, request=Request(daily=False)).tasmax, HEAT, months)


class TestTimeAxes:
    @pytest.mark.parametrize("zone", [" 00:00:00 +10:00", "T00:00+1000", " 00:00 -8", " +10:00"])
    def test_a_zone_in_the_units_is_the_files_own_clock(self, tmp_path, zone):
        data = numbered(HEAT, np.arange(6), f"days since 2000-02-26{zone}")
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    def test_a_second_before_midnight_closes_its_day(self, tmp_path):
        data = numbered(HEAT, np.arange(1, 7) * 86400 - 1, "seconds since 2000-02-26")
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    def test_days_written_as_numbers_or_as_text(self, tmp_path):
        data = numbered(HEAT, DAYS.strftime("%Y%m%d.5"), "day as %Y%m%d.%f")
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)
        data = field("tasmax", "degC", DAYS, HEAT).drop_vars("time")
        data["Times"] = "time", DAYS.strftime("%Y-%m-%d_%H:%M:%S").to_numpy("S19")
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    def test_months_and_years(self, tmp_path):
        request = Request(daily=False)
        data = numbered(HEAT, np.arange(6) + 0.5, "months since 1999-11-01")
        expected = pd.date_range("1999-11", periods=6, freq="MS")
        assert_days(read_grids(tmp_path, data, request=request).tasmax, HEAT, expected)
        data = field("tasmax", "degC", np.arange(1990, 1996), HEAT).rename(time="year")
        expected = pd.date_range("1990", periods=6, freq="YS")
        assert_days(read_grids(tmp_path, data, request=request).tasmax, HEAT, expected)

    def test_unknown_time_units_are_not_blamed_on_damage(self, tmp_path):
        with pytest.raises(DataError, match=r"cannot be decoded.*fortnights") as refusal:
            read_grids(tmp_path, numbered(HEAT, np.arange(6), "fortnights since 2000-01-01"))
        assert "damaged" not in str(refusal.value)


def forecasts(name, units, values, starts, leads, valid_time=True, **attrs):
    """Return forecasts on (time, step), as cfgrib lays them out."""
    flat = field(name, units, np.arange(np.size(values)), np.ravel(values), **attrs)[name]
    shaped = flat.values.reshape(len(starts), len(leads), *flat.shape[1:])
    coords = {"time": starts, "step": ("step", leads, {"units": "hours"})}
    if valid_time:
        coords["valid_time"] = ("time", "step"), starts.values[:, None] + np.array(leads, "m8[h]")
    data = xr.Dataset({name: (("time", "step", *flat.dims[1:]), shaped, flat.attrs)}, coords)
    return data.assign_coords(latitude=flat.latitude, longitude=flat.longitude)


def write_grib(path, name, step_type, messages):
    """Write a message for each (start of the forecast, first step, last step, value)."""
    import eccodes

    with path.open("wb") as stream:
        for start, first, last, value in messages:
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
            keys = {"shortName": name, "dataDate": int(f"{start:%Y%m%d}"), "dataTime": 0}
            keys |= {"stepType": step_type, "stepRange": f"{first}-{last}"}
            for key, setting in keys.items():
                eccodes.codes_set(message, key, setting)
            eccodes.codes_set_values(
                message, np.full(eccodes.codes_get_size(message, "values"), value, float)
            )
            stream.write(eccodes.codes_get_message(message))
    return read_source(Gridded(path=path), Request(area=Area(lat=(10, 11), lon=(5, 6))), "grib")


class TestForecasts:
    @pytest.mark.parametrize("valid_time", [True, False])
    def test_a_value_is_dated_when_it_is_valid(self, tmp_path, valid_time):
        data = forecasts("tasmax", "degC", HEAT, DAYS - 7 * DAY, [168], valid_time)
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    @pytest.mark.parametrize("lead", [0, 24])
    def test_a_days_maximum_is_not_dated_before_its_forecast_began(self, tmp_path, lead):
        data = forecasts("tasmax", "degC", HEAT, DAYS, [lead], GRIB_stepType="max")
        assert_days(read_grids(tmp_path, data).tasmax, HEAT)

    def test_starts_and_steps_make_one_record(self, tmp_path):
        hourly = np.zeros((6, 24))
        hourly[:, [3, 23]] = RAIN[:, None] / 2
        starts = hours(12, DAYS[0], step=12)
        data = forecasts("tp", "mm", hourly, starts, list(range(1, 13)), GRIB_stepType="accum")
        assert_days(read_grids(tmp_path, data).pr, RAIN)

    def test_leads_that_overlap_are_refused(self, tmp_path):
        data = forecasts("tasmax", "degC", np.tile(HEAT, 2), DAYS, [24, 48])
        with pytest.raises(DataError, match=r"valid at the same time.*one lead"):
            read_grids(tmp_path, data)
        both = [(DAYS[0], 24, 48, 290), (DAYS[1], 0, 24, 295)]
        with pytest.raises(DataError, match="valid at the same time"):
            write_grib(tmp_path / "a.grib", "mx2t24", "max", both)

    def test_totals_since_the_start_are_not_taken_for_each_days(self, tmp_path):
        data = forecasts("tp", "mm/day", RAIN.cumsum(), DAYS[:1], list(range(24, 145, 24)))
        with pytest.raises(DataError, match=r"since the forecast's start.*running_total: true"):
            read_grids(tmp_path, data)
        running = {"pr": {"name": "tp", "running_total": True}}
        assert_days(read_grids(tmp_path, data, variables=running).pr, RAIN)

    def test_gribs_range_of_steps_covers_the_day_before_it_is_valid(self, tmp_path):
        messages = [(day, 0, 24, value + 273.15) for day, value in zip(DAYS, HEAT, strict=True)]
        data = write_grib(tmp_path / "a.grib", "mx2t", "max", messages[::-1])
        assert_days(data.tasmax, HEAT)

    def test_gribs_totals_since_the_start_are_taken_apart(self, tmp_path):
        totals = np.repeat(RAIN / 2000, 2).cumsum()
        messages = [(DAYS[0], 0, 12 * n, total) for n, total in enumerate(totals, 1)]
        assert_days(write_grib(tmp_path / "a.grib", "tp", "accum", messages).pr, RAIN)

    def test_every_sixth_hour_of_grib_is_not_summed(self, tmp_path):
        messages = [(day, n - 1, n, 0.001) for day in DAYS for n in (6, 12, 18, 24)]
        with pytest.raises(DataError, match="covers only 1 of 6 hours"):
            write_grib(tmp_path / "a.grib", "tp", "accum", messages)


class TestReadings:
    MORNINGS = DAYS + DAY + 9 * HOUR

    @pytest.mark.parametrize(("name", "values"), [("tasmax", HEAT), ("pr", RAIN)])
    def test_a_morning_reading_leaves_the_day_in_doubt(self, tmp_path, name, values):
        text = csv(time=self.MORNINGS, **{name: values})
        with pytest.raises(DataError, match=r"at 09:00.*`day_starts: 9`"):
            read_text(tmp_path, text)
        for option in ({"day_starts": 9}, {"stamped": "end"}):
            assert_days(read_text(tmp_path, text, **option)[name], values)
        assert_days(read_text(tmp_path, text, stamped="start")[name], values, DAYS + DAY)

    def test_so_it_does_in_netcdf_and_in_a_column_of_hours(self, tmp_path):
        with pytest.raises(DataError, match="`day_starts: 9`"):
            read_grids(tmp_path, field("tx", "degC", self.MORNINGS, HEAT))
        with pytest.raises(DataError, match="`day_starts: 9`"):
            read_text(tmp_path, csv(date=DAYS + DAY, hour="09:00", tasmax=HEAT))

    @pytest.mark.parametrize(("stamped", "shift"), [("end", 0), ("start", 1)])
    def test_the_advice_holds_far_from_greenwich(self, tmp_path, stamped, shift):
        data, sydney = field("tx", "degC", self.MORNINGS, HEAT), Site(lat=-34, lon=151)
        found = read_grids(tmp_path, data, request=Request(site=sydney), stamped=stamped)
        assert_days(found.tasmax, HEAT, DAYS + shift * DAY)

    def test_a_count_of_hot_days_is_no_period_of_accumulation(self, tmp_path):
        text = csv(date=DAYS, tasmax=HEAT, hot_day_count=[0, 1, 2, 3, 0, 1])
        assert_days(read_text(tmp_path, text).tasmax, HEAT)

    def test_years_that_begin_in_october_are_not_taken_for_calendar_years(self, tmp_path):
        text = "year,Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep\n"
        text += "".join(f"{year}{',1.5' * 12}\n" for year in range(2000, 2006))
        with pytest.raises(DataError, match="years begin in Oct"):
            read_text(tmp_path, text, request=Request(daily=False), variables={"flow": {}})

    def test_dates_alone_are_moved_only_by_stamped(self, tmp_path):
        text = csv(date=DAYS + DAY, pr=RAIN)
        assert_days(read_text(tmp_path, text, stamped="end").pr, RAIN)
        with pytest.raises(DataError, match="without a time of day"):
            read_text(tmp_path, text, day_starts=9)

    def test_two_readings_a_day(self, tmp_path):
        # The evening's reading holds the afternoon; the morning's, the evening before and the dawn.
        time = hours(12, DAYS[0] + 21 * HOUR, step=12)
        highs, lows = np.c_[HEAT, HEAT - 2].ravel(), np.c_[HEAT - 5, HEAT - 20].ravel()
        data = read_text(tmp_path, csv(time=time, tasmax=highs, tasmin=lows))
        assert_days(data.tasmax, HEAT)
        assert_days(data.tasmin, HEAT[:-1] - 20, DAYS[1:])

    def test_a_count_of_hours_says_what_a_reading_covers(self, tmp_path):
        time = [*self.MORNINGS[:4], *hours(4, DAYS[4] + 21 * HOUR, step=12)]
        highs = [*HEAT[:4], HEAT[4], 3, 4, HEAT[5]]
        text = csv(time=time, hour_count=[24] * 4 + [12] * 4, tasmax=highs)
        assert_days(read_text(tmp_path, text).tasmax, HEAT)

    def test_a_value_of_several_days_is_missing(self, tmp_path):
        counts = {"Days of accumulation": [1, 1, 1, 3, 1, 1]}
        text = csv(date=DAYS, tasmax=[21, None, None, 35, 20, 27], **counts)
        assert_days(read_text(tmp_path, text).tasmax, [21, 20, 27], DAYS[[0, 4, 5]])

    @pytest.mark.parametrize("zone", ["Pacific/Auckland", "Europe/Berlin"])
    def test_local_midnights_in_utc_need_their_zone(self, tmp_path, zone):
        index = days(6, "2003-06-01")
        text = csv(time=index.tz_localize(zone).tz_convert("UTC"), tasmax=HEAT)
        with pytest.raises(DataError, match=r"local midnight.*`timezone`"):
            read_text(tmp_path, text)
        assert_days(read_text(tmp_path, text, timezone=zone).tasmax, HEAT, index)

    def test_midnights_in_utc_on_a_western_clock_need_their_zone_too(self, tmp_path):
        text = csv(time=DAYS.tz_localize("UTC").tz_convert("America/New_York"), tasmax=HEAT)
        with pytest.raises(DataError, match="next day's midnight in UTC"):
            read_text(tmp_path, text)
        assert_days(read_text(tmp_path, text, timezone="UTC").tasmax, HEAT)

    def test_noon_in_utc_is_no_midnight_in_europe(self, tmp_path):
        text = csv(time=(DAYS + 12 * HOUR).tz_localize("UTC"), tasmax=HEAT)
        request = Request(site=Site(lat=48, lon=16))
        assert_days(read_text(tmp_path, text, request=request).tasmax, HEAT)


def weather(zone, start="2003-10-20", count=14 * 24):
    """Return hourly temperature with a daily wave, and rain, on a zone's clock."""
    time = pd.date_range(start, periods=count, freq="h", tz=zone)
    noise = np.random.default_rng(1).normal(size=(2, count))
    wave = 8 * np.cos((time.hour - 15) * np.pi / 12)
    return pd.DataFrame({"tas": 15 + wave + noise[0], "pr": noise[1].clip(0)}, time).round(2)


def by_pandas(frame, **offset):
    """Return the whole days of an hourly record, whose rain is stamped at the end of its hour."""
    wall = frame.tz_localize(None).shift(freq=-pd.Timedelta(**offset or {"hours": 0}))
    ends = frame.pr.shift(-1).to_numpy()
    daily = wall.assign(pr=ends).groupby(wall.index.normalize())
    whole = daily.pr.count() >= 23
    return daily.agg(tas=("tas", "mean"), tasmax=("tas", "max"), pr=("pr", "sum"))[whole][1:-1]


def assert_like(data, expected):
    for name in expected:
        found = series(data[name]).reindex(expected.index)
        np.testing.assert_allclose(found, expected[name], rtol=1e-5, atol=1e-4)


class TestLocalDays:
    SEATTLE = Request(site=Site(lat=47.6, lon=-122.3))

    @staticmethod
    def in_utc(frame):
        return frame.tz_convert("UTC").tz_localize(None)

    def gridded(self, frame):
        utc = self.in_utc(frame)
        return field("t2m", "degC", utc.index, utc.tas), field("tp", "mm", utc.index, utc.pr)

    def test_far_from_greenwich_the_site_has_its_own_days(self, tmp_path):
        frame = weather("Etc/GMT+8")
        files, utc = self.gridded(frame), frame.tz_convert("UTC")
        assert_like(read_grids(tmp_path, *files, request=self.SEATTLE), by_pandas(frame))
        in_utc = read_grids(tmp_path, *files, request=self.SEATTLE, timezone="UTC")
        assert_like(in_utc, by_pandas(utc))
        athens = Request(site=Site(lat=38, lon=23.7))
        assert_like(read_grids(tmp_path, *files, request=athens), by_pandas(utc))

    @pytest.mark.parametrize("written", ["Z", "unnamed UTC", "unnamed local", "offsets", "Berlin"])
    def test_and_so_it_has_in_a_table_on_either_clock(self, tmp_path, written):
        frame = weather("Etc/GMT+8")
        time = {
            "Z": self.in_utc(frame).index.strftime("%Y-%m-%dT%H:%MZ"),
            "unnamed UTC": self.in_utc(frame).index,
            "unnamed local": frame.index.tz_localize(None),
            "offsets": frame.index,
            "Berlin": frame.index.tz_convert("Europe/Berlin"),
        }[written]
        text = csv(time=time, tas=frame.tas.values, pr=frame.pr.values)
        stated = {"unnamed UTC": "utc", "unnamed local": "local"}.get(written)
        for place in ({"request": self.SEATTLE}, {"timezone": "UTC-8"}):
            assert_like(read_text(tmp_path, text, written_in=stated, **place), by_pandas(frame))
            if stated:
                with pytest.raises(DataError, match=r"8 hours from UTC.*`written_in: utc`"):
                    read_text(tmp_path, text, **place)

    @pytest.mark.parametrize("start", ["2003-03-24", "2003-10-20"])
    def test_days_of_23_and_25_hours(self, tmp_path, start):
        frame = weather("Europe/Berlin", start)
        expected, zone = by_pandas(frame), {"timezone": "Europe/Berlin"}
        text = csv(time=frame.index, tas=frame.tas.values, pr=frame.pr.values)
        assert_like(read_text(tmp_path, text), expected)
        assert_like(read_grids(tmp_path, *self.gridded(frame), **zone), expected)

    def test_an_hour_that_comes_twice_needs_the_zone(self, tmp_path):
        frame = weather("Europe/Berlin")
        text = csv(time=frame.index.tz_localize(None), tas=frame.tas.values, pr=frame.pr.values)
        with pytest.raises(DataError, match=r"2003-10-26T02:00.*`timezone`"):
            read_text(tmp_path, text)
        assert_like(read_text(tmp_path, text, timezone="Europe/Berlin"), by_pandas(frame))

    @pytest.mark.parametrize("hour", [9, -6])
    def test_a_day_may_start_at_any_hour(self, tmp_path, hour):
        frame = weather("UTC")
        data = read_grids(tmp_path, *self.gridded(frame), day_starts=hour)
        assert_like(data, by_pandas(frame, hours=hour))

    def test_a_running_total_in_utc_gives_local_days(self, tmp_path):
        frame = weather("Etc/GMT+8", "2003-10-20 17:00")
        rain = self.in_utc(frame).pr
        total = field("tp", "mm", rain.index, rain.groupby((rain.index - HOUR).date).cumsum())
        running = {"pr": {"name": "tp", "running_total": True}}
        data = read_grids(tmp_path, total, request=self.SEATTLE, variables=running)
        assert_like(data, by_pandas(frame)[["pr"]])
        with pytest.raises(DataError, match="running_total: true"):
            read_grids(tmp_path, total, request=self.SEATTLE)

    def test_daily_values_keep_their_dates_on_any_clock(self, tmp_path):
        daily = field("tx", "degC", DAYS, HEAT)
        data = read_grids(tmp_path, daily, request=self.SEATTLE, timezone="America/Los_Angeles")
        np.testing.assert_array_equal(corner(data.tasmax.sel(time=DAYS)), HEAT)

    def test_a_clock_across_the_date_line_is_the_sites_own(self, tmp_path):
        frame, tonga = weather("Pacific/Tongatapu"), Request(site=Site(lat=-21, lon=-175.2))
        text = csv(time=frame.index, tas=frame.tas.values, pr=frame.pr.values)
        assert_like(read_text(tmp_path, text, request=tonga), by_pandas(frame))

    def test_open_meteos_files_keep_the_days_of_greenwich_if_asked(self, tmp_path):
        frame, path = weather("Etc/GMT+8").tz_convert("UTC"), tmp_path / "a.csv"
        path.write_text(csv(time=self.in_utc(frame).index, tas=frame.tas.values))
        data = read_source(OpenMeteo(path=path, timezone="GMT"), self.SEATTLE, "station")
        assert_like(data, by_pandas(frame)[["tas", "tasmax"]])

    def test_and_their_local_days_if_those_were_asked_for(self, tmp_path):
        frame, path = weather("Etc/GMT+8"), tmp_path / "a.csv"
        path.write_text(csv(time=frame.index.tz_localize(None), tas=frame.tas.values))
        data = read_source(OpenMeteo(path=path, timezone="auto"), self.SEATTLE, "station")
        assert_like(data, by_pandas(frame)[["tas", "tasmax"]])

    def test_an_unknown_zone_is_refused(self):
        with pytest.raises(ValidationError, match="'Mars/Olympus' is no time zone"):
            Gridded(path="a.nc", timezone="Mars/Olympus")
