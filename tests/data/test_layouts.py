import gzip
import re
from datetime import date

import numpy as np
import pytest

from data_files import days, read_text
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter_plugins.sources.table import Table

# Tenths of a degree from 27 February 2001, with a value that failed its check and a missing one.
TENTHS = {
    "20010227": (-15, ""),
    "20010228": (402, "X"),
    "20010301": (-9999, ""),
    "20010302": (58, ""),
}


def ecad(station=1860):
    rows = (
        f"{station:6},  6448,{day},{value:5},{1 if flag else 9 * (value == -9999):5}\n"
        for day, (value, flag) in TENTHS.items()
    )
    prose = "A DATASET, file created on: 15-08-2025\n\n15-22 DATE : Date YYYYMMDD\n\n"
    return prose + "STAID, SOUID,    DATE,   TX, Q_TX\n" + "".join(rows)


def ghcn_wide(header="STATION,DATE,LATITUDE,NAME", row='USW00094728,{},40.7,"PARK, NY"'):
    rows = (
        row.format(date.fromisoformat(day)) + f',"{value if value > -9999 else "":5}",",{flag},0"\n'
        for day, (value, flag) in TENTHS.items()
    )
    return header + ",TMAX,TMAX_ATTRIBUTES\n" + "".join(rows)


def ghcn_long():
    rows = (f"USW00094728,{d},TMAX,{v},,{flag},0,\n" for d, (v, flag) in TENTHS.items())
    return "USW00094728,20010227,SNOW,0,,,0,0700\n" + "".join(rows)


def ghcn_fixed():
    def line(month):
        cells = (TENTHS.get(f"2001{month}{day:02}", (-9999, "")) for day in range(1, 32))
        return f"USW000947282001{month}TMAX" + "".join(f"{v:5} {flag:1}0" for v, flag in cells)

    return f"{line('02')}\n{line('03')}\n"


STATIONS = {
    "ecad": ecad(),
    "ecad from a spreadsheet": ecad().replace(",", ";").replace("  ", ""),
    "ecad in another order": re.sub(r"(?m)^(.*,)(.*,)(.*,.*,.*)$", r"\3,\1\2", ecad()),
    "ghcn wide": ghcn_wide(),
    "ghcn wide with a total": ghcn_wide() + "Total,,,,445,\n",
    "ghcn long": ghcn_long(),
    "ghcn long with a header": "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n"
    + ghcn_long(),
    "ghcn long, gzipped": gzip.compress(ghcn_long().encode(), mtime=0),
    "ghcn fixed": ghcn_fixed(),
}


@pytest.mark.parametrize("layout", STATIONS)
def test_tenths_and_quality_flags(tmp_path, layout):
    tasmax = read_text(tmp_path, STATIONS[layout], "tasmax").tasmax
    np.testing.assert_allclose(tasmax.sel(time=days(4, "2001-02-27")), [-1.5, np.nan, np.nan, 5.8])
    assert tasmax.count() == 2


def test_a_providers_layout_takes_further_marks(tmp_path):
    tasmax = read_text(tmp_path, ecad().replace("   58,", "  gap,"), missing="gap").tasmax
    assert tasmax.count() == 1


def test_several_stations_are_sites(tmp_path):
    for station in (1, 2):
        (tmp_path / f"TX_{station}.txt").write_text(ecad(station))
    data = read_source(Table(path=tmp_path / "TX_*.txt"), Request(), "stations")
    assert dict(data.sizes) == {"time": 4, "site": 2}


def test_an_export_from_noaas_search_must_state_its_units(tmp_path):
    export = ghcn_wide("STATION,NAME,DATE", "USW00094728,PARK,{}")
    with pytest.raises(DataError, match="TMAX in station.csv has no units"):  # noqa: RUF043
        read_text(tmp_path, export, "tasmax")
    tasmax = read_text(tmp_path, export, "tasmax", variables={"tasmax": {"units": "degF"}}).tasmax
    np.testing.assert_allclose(tasmax, [-26.111, np.nan, np.nan, 14.444], atol=1e-3)


def test_converted_or_damaged_files_are_refused(tmp_path):
    with pytest.raises(DataError, match="whole tenths"):
        read_text(tmp_path, ecad().replace("   58,", "  5.8,"))
    with pytest.raises(DataError, match="line 2 does not have the fixed columns"):
        read_text(tmp_path, ghcn_fixed()[:400])


CO2 = """1958,3,1958.2027,315.71,314.44,-1,-9.99,-0.99
1958,4,1958.2877,-99.99,315.16,-1,-9.99,-0.99
1958,5,1958.3699,317.51,314.69,21,0.59,0.25
"""
HEADER = "year,month,decimal date,average,deseasonalized,ndays,sdev,unc\n"


@pytest.mark.parametrize(
    "text",
    [
        "# USE OF DATA, 2024\n" + HEADER + CO2,
        "#   decimal  monthly\n#   date  average\n" + CO2.replace(",", "    "),
        '"# A note; quoted";;\n' + (HEADER + CO2).replace(",", ";").replace(".", ","),
        CO2,
        "Date,CO2 (ppm)\n1958-03-15,315.71\n1958-04-15,\n1958-05-16,317.51\n",
    ],
    ids=["csv", "txt", "spreadsheet", "bare", "own"],
)
def test_co2_stands_on_the_first_of_its_month(tmp_path, text):
    co2 = read_text(tmp_path, text, "co2").co2
    assert list(co2.indexes["time"].strftime("%m-%d")) == ["03-01", "04-01", "05-01"]
    np.testing.assert_allclose(co2, [315.71, np.nan, 317.51])
