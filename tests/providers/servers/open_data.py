"""The providers that need no login: PSL's subsetting service, Open-Meteo and a Zarr bucket."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from providers.servers import weather
from providers.servers.loopback import Reply, Server, as_json
from swelter.data.downloads import clock

REGULAR = np.linspace(90, -90, 73), np.arange(144) * 2.5
GAUSSIAN = (
    np.degrees(np.arcsin(np.polynomial.legendre.leggauss(94)[0]))[::-1],
    np.arange(192) * 1.875,
)
SIX_HOURLY = (0, 6, 12, 18)


class Psl(Server):
    """THREDDS's NetCDF Subset Service, as strict as any version of it, behind a throttle.

    Version 4 cannot wrap round Greenwich, and version 5 has refused an edge at the grid's last
    longitude. PSL publishes no limit; its users get by with one to five seconds between requests.
    """

    def __init__(self):
        super().__init__()
        self.per_minute, self.ban_seconds = 40, 300
        self.times, self.banned_until, self.refused = [], 0, 0

    def respond(self, call):
        self.times.append(clock.now())
        if sum(when > clock.now() - 60 for when in self.times) > self.per_minute:
            self.banned_until = clock.now() + self.ban_seconds
        if clock.now() < self.banned_until:
            self.refused += 1
            return Reply(b"<html>429 Too Many Requests</html>", 429)
        group, file = call.path.split("/")[-2:]
        query, name = call.query, file.split(".")[0]
        lat, lon = GAUSSIAN if group == "surface_gauss" else REGULAR
        south, north, west, east = (float(query[k]) for k in ("south", "north", "west", "east"))
        if query["var"] != name or not 0 <= west < east < 360 or lon[-1] in (west, east):
            return Reply(b"Bad request", 400)
        lat, lon = lat[(lat >= south) & (lat <= north)], lon[(lon >= west) & (lon <= east)]
        days = pd.date_range(query["time_start"][:10], query["time_end"][:10])
        days = days[days.year == int(file.split(".")[-2])]
        truth, how, factor, units = {
            "hgt": (f"z{query.get('vertCoord')}", "mean", 1 / weather.GRAVITY, "m"),
            "slp": ("msl", "mean", 1, "Pascals"),
            "tmax": ("t2m", "max", 1, "degK"),
            "air": ("t2m", "mean", 1, "degK"),
            "prate": ("rain", "mean", 1000 / 3600, "Kg/m^2/s"),
        }[name]
        values = weather.daily(truth, days, lat, lon, how, SIX_HOURLY) * factor
        if group == "pressure":
            values = values.expand_dims(level=[float(query["vertCoord"])], axis=1)
            values["level"].attrs = {"units": "millibar", "positive": "down"}
        data = values.astype("float32").assign_attrs(units=units).to_dataset(name=name)
        data["time"].encoding = {"units": "hours since 1800-01-01 00:00:0.0", "dtype": "float64"}
        return Reply(weather.netcdf(data, format="NETCDF3_CLASSIC"))


class OpenMeteo(Server):
    """The archive API, which chooses cells, cuts days and counts calls as the real one does."""

    def __init__(self):
        super().__init__()
        self.spent, self.refused, self.per_minute = [], 0, 600
        self.latest, self.null_days = pd.Timestamp("2100-01-01"), []
        self.is_sea = lambda lat, lon: False
        self.local_zone = "Europe/Vienna"

    def cell(self, query):
        """Return the nearest cell or, given an elevation to match, a neighbour on land."""
        step = 0.1 if query["models"] == "era5_land" else 0.25
        row, column = (round(float(query[axis]) / step) for axis in ("latitude", "longitude"))
        around = [(0, 0)]
        if query.get("cell_selection", "land") == "land" and query.get("elevation") != "nan":
            # In hills, a neighbour's height often matches the place's better than its own cell's.
            around = [(down, right) for down in (1, 0, -1) for right in (0, -1, 1)]
        cells = [(round((row + y) * step, 2), round((column + x) * step, 2)) for y, x in around]
        return next((cell for cell in cells if not self.is_sea(*cell)), cells[len(cells) // 2])

    def respond(self, call):
        query, names = call.query, call.query["daily"].split(",")
        days = pd.date_range(query["start_date"], query["end_date"])
        if days[-1].date() > clock.today():
            reason = "Parameter 'end_date' is out of allowed range"
            return as_json({"error": True, "reason": reason}, 400)
        self.spent.append((clock.now(), max(1, len(days) / 14 * len(names) / 10)))
        if sum(calls for when, calls in self.spent if when > clock.now() - 60) > self.per_minute:
            self.refused += 1
            return limit_exceeded("Minutely")
        zone = self.local_zone if query["timezone"] == "auto" else query["timezone"]
        # Today's offset serves for every year.
        offset = datetime.fromtimestamp(clock.now(), ZoneInfo(zone)).utcoffset().total_seconds()
        lat, lon = self.cell(query)
        daily, units = {"time": list(days.strftime("%Y-%m-%d"))}, {"time": "iso8601"}
        for name in names:
            values, units[name] = point(name, days, lat, lon, int(offset / 3600))
            absent = query["models"] == "era5_land" and (
                self.is_sea(lat, lon) or name == "precipitation_sum"
            )
            null = absent | (days > self.latest) | days.isin(self.null_days)
            daily[name] = np.where(null, None, values).tolist()
        place = {"latitude": float(np.float32(lat)), "longitude": float(np.float32(lon))}
        time = {"timezone": zone, "utc_offset_seconds": int(offset)}
        return as_json(place | time | {"daily_units": units, "daily": daily})


TOO_MANY_AT_ONCE = as_json({"error": True, "reason": "Too many concurrent requests"}, 429)
FAILED_WHILE_SENDING = Reply(
    b"Unexpected error while streaming data: timeoutReached",
    headers={"Content-Type": "application/json"},
)


def limit_exceeded(window):
    return as_json({"error": True, "reason": f"{window} API request limit exceeded."}, 429)


def point(name, days, lat, lon, hours_ahead=0):
    """Return one of Open-Meteo's daily variables, and its units."""
    truth, how, factor, offset, units = {
        "temperature_2m_max": ("t2m", "max", 1, -273.15, "°C"),
        "temperature_2m_min": ("t2m", "min", 1, -273.15, "°C"),
        "precipitation_sum": ("rain", "sum", 1000, 0, "mm"),
        "soil_moisture_0_to_7cm_mean": ("swvl1", "mean", 1, 0, "m³/m³"),
        "soil_moisture_7_to_28cm_mean": ("swvl2", "mean", 1, 0, "m³/m³"),
        "soil_moisture_28_to_100cm_mean": ("swvl3", "mean", 1, 0, "m³/m³"),
    }[name]
    hours = range(-hours_ahead, 24 - hours_ahead)
    values = weather.daily(truth, days, [lat], [lon], how, hours).to_numpy().ravel()
    return (values * factor + offset).round(3), units


def weatherbench_files(folder):
    """Return the first 144 days of a store in WeatherBench 2's layout, by path."""
    days = pd.date_range("1959-01-01", periods=144)
    lat, lon = np.linspace(30, 60, 21), np.arange(240) * 1.5
    levels = [weather.daily(f"z{level}", days, lat, lon, hours=[0]) for level in (200, 500, 850)]
    data = xr.Dataset(
        {
            "geopotential": xr.concat(levels, pd.Index([200, 500, 850], name="level")),
            "mean_sea_level_pressure": weather.daily("msl", days, lat, lon, hours=[0]),
        }
    )
    data = data.rename(lat="latitude", lon="longitude").astype("float32")
    data = data.transpose("time", "level", "longitude", "latitude").chunk(time=48)
    data.to_zarr(folder, zarr_format=2, consolidated=True)
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f"/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in files}
