"""The Climate Data Store's API (OGC Processes), with its datasets' forms and files."""

import io
import itertools
import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from providers.servers import weather
from providers.servers.loopback import Server, as_file, as_json
from swelter.data.downloads import clock

KEY = "0f3c9a1e-made-up-key-77d2"
DAILY = {"variable", "year", "month", "day", "area", "daily_statistic", "time_zone", "frequency"}
FORMS = {
    "derived-era5-single-levels-daily-statistics": DAILY | {"product_type"},
    "derived-era5-pressure-levels-daily-statistics": DAILY | {"product_type", "pressure_level"},
    "derived-era5-land-daily-statistics": DAILY,
    "reanalysis-era5-land": {"variable", "year", "month", "day", "area", "time"}
    | {"data_format", "download_format"},
}
VARIABLES = {
    "geopotential": ("z", "m**2 s**-2"),
    "mean_sea_level_pressure": ("msl", "Pa"),
    "2m_temperature": ("t2m", "K"),
    "total_precipitation": ("tp", "m"),
    **{f"volumetric_soil_water_layer_{n}": (f"swvl{n}", "m**3 m**-3") for n in (1, 2, 3)},
}
STATISTICS = {
    "daily_mean": "mean",
    "daily_maximum": "max",
    "daily_minimum": "min",
    "daily_sum": "sum",
}


@dataclass
class Job:
    dataset: str
    form: dict
    done_at: float
    failure: str | None = None
    rejected: bool = False
    content: bytes | None = None

    @property
    def days(self):
        dates = itertools.product([self.form["year"]], self.form["month"], self.form["day"])
        return pd.to_datetime(["-".join(each) for each in dates], errors="coerce").dropna()


class Cds(Server):
    """As users found it in 2026: a few jobs queued for each dataset, and spells of none at all."""

    def __init__(self):
        super().__init__()
        self.jobs, self.submitted = {}, []
        self.licensed, self.zipped = True, False
        self.cost_limit, self.queue_limit, self.seconds_a_job = 400, 3, 1
        self.rejecting_until = 0
        self.failure = None
        self.latest = self.final = pd.Timestamp("2100-01-01")
        self.preliminary_bias = 1.0
        self.left_out = []

    def respond(self, call):
        match call.path.strip("/").split("/"):
            case ["api", "catalogue", "v1", "messages"]:
                return as_json({"messages": []})
            case ["results", job] if job in self.jobs:
                return as_file(call, self.jobs[job].content)
            case ["api", *_] if call.headers.get("PRIVATE-TOKEN") != KEY:
                sent = call.headers.get("PRIVATE-TOKEN")
                return as_json({"title": "authentication required", "detail": sent}, 401)
            case ["api", "retrieve", "v1", "processes", dataset] if dataset in FORMS:
                return as_json({"id": dataset})
            case ["api", "retrieve", "v1", "processes", dataset, "execution"]:
                form = json.loads(call.body)["inputs"]
                return self.submit(Job(dataset, form, clock.now() + self.seconds_a_job))
            case ["api", "retrieve", "v1", "jobs", job] if job in self.jobs:
                return self.status(job)
            case ["api", "retrieve", "v1", "jobs", job, "results"] if job in self.jobs:
                return self.results(job)
        return as_json({"title": "job not found"}, 404)

    def submit(self, job):
        if set(job.form) != FORMS[job.dataset]:
            return as_json({"title": "invalid request"}, 400)
        if not self.licensed:
            return as_json({"title": "required licences not accepted"}, 403)
        if len(job.days) > self.cost_limit:
            return as_json({"title": "cost limits exceeded", "detail": "Reduce it."}, 403)
        if job.days[0] > self.latest:
            detail = "None of the data you have requested is available yet, please revise."
            return as_json({"title": "invalid request", "detail": detail}, 400)
        job.failure = self.failure
        queued = [each.dataset for each in self.jobs.values() if each.done_at > clock.now()]
        if queued.count(job.dataset) >= self.queue_limit or clock.now() < self.rejecting_until:
            job.done_at, job.rejected = 0, True
            job.failure = "Number queued requests for this dataset is temporarily limited."
        name = f"job-{len(self.submitted)}"
        self.jobs[name] = job
        self.submitted.append(job)
        link = {"rel": "monitor", "href": f"{self.url}/api/retrieve/v1/jobs/{name}"}
        return as_json({"jobID": name, "status": "accepted", "links": [link]}, 201)

    def status(self, name):
        job = self.jobs[name]
        ending = "rejected" if job.rejected else "failed" if job.failure else "successful"
        status = "running" if job.done_at > clock.now() else ending
        link = {"rel": "self", "href": f"{self.url}/api/retrieve/v1/jobs/{name}"}
        return as_json({"jobID": name, "status": status, "links": [link]})

    def results(self, name):
        job = self.jobs[name]
        if job.failure:
            return as_json({"title": "The job has failed", "traceback": job.failure}, 400)
        job.content = job.content or self.pack(name, self.data(job))
        asset = {"href": f"{self.url}/results/{name}", "file:size": len(job.content)}
        return as_json({"asset": {"value": asset}})

    def pack(self, name, data):
        content = weather.netcdf(data.assign_attrs(history=f"made for {name}"))
        if not self.zipped:
            return content
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as members:
            members.writestr("data_0.nc", content)
        return archive.getvalue()

    def data(self, job):
        step = 0.1 if "land" in job.dataset else 0.25
        north, west, south, east = job.form["area"]
        lat = np.arange(round(north / step), round(south / step) - 1, -1) * step
        lon = np.arange(round(west / step), round(east / step) + 1) * step
        days = job.days[(job.days <= self.latest) & ~job.days.isin(self.left_out)]
        short, units = VARIABLES[job.form["variable"][0]]
        if "time" in job.form:  # the running total at 00 UTC is that of the day before
            values = weather.daily("rain", days, lat, lon, "sum", range(-23, 1))
        elif short == "tp":
            if "land" in job.dataset:
                return xr.Dataset()  # skipped, while the job succeeds
            values = weather.daily("rain", days, lat, lon, "sum", range(1, 25))
        else:
            name = short + "".join(job.form.get("pressure_level", []))
            values = weather.daily(name, days, lat, lon, STATISTICS[job.form["daily_statistic"]])
            values = values + self.preliminary_bias * (values["time"] > self.final)
        values = values.astype("float32").assign_attrs(units=units).assign_coords(number=0)
        if "pressure_level" in job.form:
            values = values.expand_dims(
                pressure_level=[float(job.form["pressure_level"][0])], axis=1
            )
            values["pressure_level"].attrs = {"units": "hPa", "standard_name": "air_pressure"}
        values = values.rename(time="valid_time", lat="latitude", lon="longitude")
        return values.to_dataset(name=short)
