"""NOAA's bucket of CORe: a GRIB2 file a day, with an index in wgrib2's format beside it."""

import re

import eccodes
import numpy as np
import pandas as pd

from providers.servers import weather
from providers.servers.loopback import Reply, Server

THREE_HOURLY = range(0, 24, 3)
MEAN = "8@3 hour ave(anl)"
HEIGHT = 1 / weather.GRAVITY

# Each line of an index; the GRIB category, number, kind of surface and level; and the truth.
FILES = {
    "pgb": {
        f"TMP:500 mb:{MEAN}": ((0, 0, 100, 500), "t2m", "mean", 0.9),
        f"HGT:500 mb:{MEAN}": ((3, 5, 100, 500), "z500", "mean", HEIGHT),
        f"HGT:200 mb:{MEAN}": ((3, 5, 100, 200), "z200", "mean", HEIGHT),
        f"HGT:50 mb:{MEAN}": ((3, 5, 100, 50), "z50", "mean", HEIGHT),
        f"PRES:mean sea level:{MEAN}": ((3, 0, 101, 0), "msl", "mean", 1.002),
        f"MSLET:mean sea level:{MEAN}": ((3, 192, 101, 0), "msl", "mean", 1),
    },
    "flx": {
        "TMP:2 m above ground:8@3 hour max(0-3 hour max fcst)": ((0, 0, 103, 2), "t2m", "max", 1),
        f"TMP:2 m above ground:{MEAN}": ((0, 0, 103, 2), "t2m", "mean", 1),
    },
}
LAT = eccodes.codes_get_gaussian_latitudes(128)
LAT, LON = np.array([LAT[row] for row in range(256)]), np.arange(512) * 360 / 512
MESSAGE_BYTES = 2**18  # what an index says, so that no message need be made for it


def message(day, code, values, rows=slice(None)):
    """Return a day's mean as GRIB2, with its rows in the given order."""
    category, number, surface, level = code
    handle = eccodes.codes_grib_new_from_samples("regular_gg_sfc_grib2")
    keys = {
        **{"centre": 7, "productDefinitionTemplateNumber": 8, "typeOfStatisticalProcessing": 0},
        **{"dataDate": int(f"{day:%Y%m%d}"), "dataTime": 0, "stepRange": "0-21"},
        **{"parameterCategory": category, "parameterNumber": number},
        **{"typeOfFirstFixedSurface": surface, "level": level},
        **{"N": 128, "Ni": 512, "Nj": 256, "jScansPositively": int(LAT[rows][0] < 0)},
        "latitudeOfFirstGridPointInDegrees": LAT[rows][0],
        "latitudeOfLastGridPointInDegrees": LAT[rows][-1],
        "longitudeOfLastGridPointInDegrees": LON[-1],
        "iDirectionIncrementInDegrees": LON[1],
        "bitsPerValue": 16,
    }
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, values[rows].ravel())
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content


class Core(Server):
    def __init__(self):
        super().__init__()
        self.latest, self.rows = pd.Timestamp("2100-01-01"), slice(None)
        self.absent, self.unindexed, self.incomplete = [], [], []
        self.index_is_stale = False

    def field(self, file, title, day):
        code, truth, how, factor = FILES[file][title]
        values = weather.daily(truth, [day], LAT, LON, how, THREE_HOURLY).to_numpy()[0] * factor
        return message(day, code, values, self.rows)

    def respond(self, call):
        file, year, month, stamp, ending = re.fullmatch(
            r"/(pgb|flx)/(\d{4})/(\d\d)/\1\.(\d{8})\.(idx|grb)", call.path
        ).groups()
        day, titles = pd.Timestamp(stamp), list(FILES[file])
        if day > self.latest or day in self.absent or not stamp.startswith(year + month):
            return Reply(b"<Error><Code>NoSuchKey</Code></Error>", 404)
        if ending == "idx":
            missing = int(day in self.incomplete)
            lines = (
                f"{n + 1}:{n * MESSAGE_BYTES}:d={stamp}00:{title},missing={missing}:ens mean\n"
                for n, title in enumerate(reversed(titles) if self.index_is_stale else titles)
            )
            return Reply(b"" if day in self.unindexed else "".join(lines).encode())
        first, last = call.headers["Range"].removeprefix("bytes=").split("-")
        number, rest = divmod(int(first), MESSAGE_BYTES)
        end = "" if number == len(titles) - 1 else str(int(first) + MESSAGE_BYTES - 1)
        if rest or last != end:
            return Reply(b"not the bytes of one message", 206)
        return Reply(self.field(file, titles[number], day), 206)
