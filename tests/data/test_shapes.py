"""Tables in the shapes and containers in which weather services deliver them."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from data_files import days, field, hours, read_text
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.study.in_memory import store
from swelter_plugins.sources.gridded import Gridded

DAYS = days(70, "2004-01-20")
HEAT = np.round(np.random.default_rng(0).uniform(-5, 30, len(DAYS)), 1)
TMAX = {"tasmax": {"name": "tmax", "units": "degC"}}
CLEAN = pd.DataFrame({"date": DAYS, "tmax": HEAT})


def table(header, row):
    rows = (
        row.format(d=day, v=value, unix=day.value // 10**9)
        for day, value in zip(DAYS, HEAT, strict=True)
    )
    return "\n".join([*filter(None, [header]), *rows]) + "\n"


def assert_read(folder, content, **options):
    read = read_text(folder, content, "tasmax", **{"variables": TMAX} | options).tasmax
    assert list(read.dropna("time").indexes["time"]) == list(DAYS)
    np.testing.assert_allclose(read.dropna("time"), HEAT, rtol=1e-6)


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def wide(rows, columns, titles, **options):
    frame = CLEAN.assign(year=DAYS.year, month=DAYS.month, day=DAYS.day)
    frame = frame.pivot(index=["year", rows], columns=columns, values="tmax")
    return (
        frame.reindex(columns=range(1, len(titles) + 1)).set_axis(titles, axis=1).to_csv(**options)
    )


MONTHS = list(pd.date_range("2000", periods=12, freq="MS").strftime("%b"))
ISO = "{d:%Y-%m-%d},{v}"
POSITIONS = "from,to,height\n" + "".join(f"19{n}0-01-01,19{n}9-12-31,40\n" for n in range(1, 9))
SHAPES = {
    "day of the year": table("YEAR,DOY,tmax", "{d.year},{d.day_of_year},{v}"),
    "day of the year, unnamed": table("año,n,tmax", "{d.year},{d.day_of_year},{v}"),
    "date is the day of the month": table("YEAR,MONTH,DATE,tmax", "{d.year},{d.month},{d.day},{v}"),
    "another language": table("Vuosi;Kk;Pv;tmax", "{d.year};{d.month};{d.day};{v}"),
    "seconds since 1970": table("time,tmax", "{unix},{v}"),
    "milliseconds": table("time,tmax", "{unix}000,{v}"),
    "a row for the station": table("date,tmax,number\n,,0999", ISO + ","),
    "metadata above": POSITIONS + "\n" + table("day of it,tmax", ISO),
    "names on several lines": table(
        ",place,place\nnengappi,tmax(℃),tmax(℃)\n,,\n,,quality", "{d:%Y/%m/%d},{v},8"
    ),
    "header in a comment": table(
        "# TX = the maximum, in degC\n# STN,YYYYMMDD,tmax\n", "1,{d:%Y%m%d},{v}"
    ),
    "another of NOAA's tables": table(
        "DATE,tmax,MAX_ATTRIBUTES,PRCP,PRCP_ATTRIBUTES", ISO + ",*,0,G"
    ),
    "day, month and year in another language": table(
        "Giorno;Mese;Anno;tmax", "{d.day};{d.month};{d.year};{v}"
    ),
    "names aligned with tabs": table("date\t\train\ttmax\ttmin", "{d:%Y-%m-%d}\t0\t{v}\t-9"),
    "a name on two lines": table('date,"tmax\n(degC)"', ISO),
    "spaces in the date, tabs beyond": table("Year Mnth Day\ttmax", "{d:%Y %m %d}\t{v}"),
    "31 rows a month": table("year,month,day,tmax", "{d.year},{d.month},{d.day},{v}")
    + "2004,2,30,-99.9\n2004,2,31,\n",
    "a column for each month": wide("day", "month", MONTHS),
    "a column for each day": wide("month", "day", range(1, 32)),
    "long": table("id,what,date,value", "7,tmin,{d:%Y-%m-%d},-9\n7,tmax," + ISO),
    "zip with metadata": zipped(
        **{"about.html": "<html>", "where_7.txt": POSITIONS, "data_7.txt": table("date,tmax", ISO)}
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_layout_reads_without_an_option(tmp_path, shape):
    assert_read(tmp_path, SHAPES[shape])


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (table("", "{d.year}\t{d.month}\t{d.day}\t0\t{v}"), "year, month, day, column4, column5"),
        (
            table("# at 52N 5E\n# tx [C]\n# daily maximum temperature", "{d:%Y%m%d} {v}"),
            "date, column2",
        ),
        (wide("day", "month", MONTHS, header=False), ", ".join(["year, day", *MONTHS]).lower()),
    ],
    ids=["tabs", "comments", "wide"],
)
def test_a_table_without_a_header_is_told_its_columns(tmp_path, text, columns):
    with pytest.raises(DataError, match=rf"no line of column names.*`columns: \[{columns}\]`"):
        read_text(tmp_path, text)
    names = columns.split(", ")
    assert_read(tmp_path, text, columns=[*names[:-1], "dec" if "dec" in names else "tasmax"])
    with pytest.raises(
        DataError, match=f"has {len(names)} columns, but {len(names) + 1} are named"
    ):
        read_text(tmp_path, text, columns=[*names, "more"])


def test_columns_replace_a_header_and_keep_its_units(tmp_path):
    text = table("Dagur,Hæsti hiti (°C)", ISO)
    assert_read(tmp_path, text, columns=["date", "tasmax"], variables={})


def test_one_of_several_dates_is_named_by_the_user(tmp_path):
    text = table("entered,seen,tmax", "2020-{d:%m}-01,{d:%Y-%m-%d} 00:00,{v}")
    with pytest.raises(DataError, match=r"several columns of dates: entered, seen.*date_column"):
        read_text(tmp_path, text, variables=TMAX)
    assert_read(tmp_path, text, date_column="seen")


def test_the_values_of_a_long_table_are_named_by_the_user(tmp_path):
    text = table("lat,what,date,reading", "4{d.month}.5,tmax,{d:%Y-%m-%d},{v:.0f}")
    with pytest.raises(DataError, match=r"`value_column`: one of lat, .*reading"):
        read_text(tmp_path, text, variables=TMAX)
    assert_read(tmp_path, table("what,date,reading", "tmax," + ISO), value_column="reading")


def test_another_encoding_is_named(tmp_path):
    content = table("年月日,最高気温(℃)", ISO).encode("shift_jis")
    variables = {"tasmax": "最高気温"}
    with pytest.raises(DataError, match=r"not in UTF-8.*`encoding"):
        read_text(tmp_path, content, variables=variables)
    assert_read(tmp_path, content, variables=variables, encoding="shift_jis")
    assert_read(tmp_path, table("date,tmax", ISO).encode("utf-16"), encoding="utf-16")


def test_a_workbook_with_a_sheet_of_notes(tmp_path):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as book:
        pd.DataFrame({"Station": ["Here"], "Height": [40]}).to_excel(book, sheet_name="About")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2)
    assert_read(tmp_path, stream.getvalue())


@pytest.mark.parametrize("frame", [CLEAN, CLEAN.set_index("date").tz_localize("Asia/Tokyo")])
def test_parquet(tmp_path, frame):
    assert_read(tmp_path, frame.to_parquet())


def test_a_dataframe_is_read_by_its_own_names(tmp_path, monkeypatch):
    monkeypatch.setenv("SWELTER_HOME", str(tmp_path))
    # In text, a row that begins with # is a comment, and a name like a date begins the rows.
    frame = CLEAN.assign(**{"2004-01-01": [1, "M"] * 35}, note="#1")[["note", *CLEAN, "2004-01-01"]]
    assert_read(tmp_path, store("station", frame).read_bytes())
    assert_read(tmp_path, store("station", CLEAN.set_index("date").tmax.to_period()).read_bytes())


def test_a_providers_layout_is_recognised_in_parquet(tmp_path):
    frame = pd.DataFrame({"STAID": 1, "DATE": DAYS.strftime("%Y%m%d"), "Q_TX": 0})
    frame["TX"] = (HEAT * 10).round().astype(int)
    assert_read(tmp_path, frame.to_parquet(), variables={})


def test_a_broken_part_of_an_archive_is_not_passed_over(tmp_path):
    good = table("date,tmax", ISO)
    broken = good.replace("2004-", "2005-").replace("2005-02-03", "soon")
    with pytest.raises(DataError, match=r"2005\.csv, line 16: 'soon' is no date"):
        read_text(tmp_path, zipped(**{"2004.csv": good, "2005.csv": broken}), variables=TMAX)


def test_a_gridded_archive_may_hold_notes(tmp_path):
    field("tx", "degC", DAYS, HEAT).to_netcdf(tmp_path / "a.nc")
    members = {"provenance.json": "{}", "a.nc": (tmp_path / "a.nc").read_bytes()}
    (tmp_path / "a.zip").write_bytes(zipped(**members))
    assert read_source(Gridded(path=tmp_path / "a.zip"), Request(), "x").sizes["time"] == len(DAYS)


def test_a_long_table_gives_each_variable_its_units_and_sites(tmp_path):
    rows = [
        f"{site},{element},2000-01-0{day},{value + day},{unit}"
        for site, value in (("a", 30), ("b", 40))
        for element, unit in (("TMAX", "degC"), ("PRCP", "0.1 mm"))
        for day in (1, 2)
    ]
    text = "\n".join(["station,element,date,value,unit", *rows])
    data = read_text(tmp_path, text, site_column="station")
    np.testing.assert_allclose(data.tasmax, [[31, 41], [32, 42]])
    np.testing.assert_allclose(data.pr, [[3.1, 4.1], [3.2, 4.2]])


@pytest.mark.parametrize(
    ("header", "row", "step"),
    [
        ("MESS_DATUM", "{t:%Y%m%d%H}", "60min"),
        ("stamp", "{t:%Y%m%d%H%M}", "30min"),
        ("YYYYMMDD,HH", "{t:%Y%m%d},{t.hour}", "60min"),
        ("Data,Hora UTC", "{t:%Y/%m/%d},{t:%H%M} UTC", "60min"),
        ("Datum,Tid", "{t:%Y-%m-%d},{t:%I:%M %p}", "60min"),
        ("YYYY,MM,DD,hh,mm", "{t:%Y,%m,%d,%H,%M}", "10min"),
        ("rok,m,d,godz", "{t:%Y,%m,%d,%H}", "60min"),
    ],
)
def test_hours_however_they_are_written(tmp_path, header, row, step):
    time = pd.date_range("2000-01-01", hours(72)[-1] + pd.Timedelta("59min"), freq=step)
    values = pd.Series(np.random.default_rng(0).integers(0, 30, len(time)), time)
    rows = (f"{row.format(t=t)},{value}" for t, value in values.items())
    data = read_text(tmp_path, "\n".join([f"{header},tas (C)", *rows]))
    np.testing.assert_allclose(data.tas, values.resample("D").mean(), rtol=1e-6)


REFUSED = {
    "duplicate dates: 1990-01-01": "year,pentad,tmax\n"
    + "".join(f"{1990 + n // 73},{n % 73 + 1},5\n" for n in range(146)),
    "is JSON": CLEAN.to_json(orient="records", date_format="iso"),
    "web page": "<!DOCTYPE html><p>403</p>",
    "fixed widths, whose rows have 3 cells under 2 names": table(
        "YEARMODA tmax", "{d:%Y%m%d} {v} 24"
    ),
    "wide table, with a column for each date": CLEAN.astype(str).T.to_csv(header=False),
    "wide table, with a column for each month or year": "day,"
    + ",".join(map(str, range(1990, 2005)))
    + ("\n1" + ",3.5" * 15) * 9,
    "several columns of dates: from, to": table("from,to,tmax", "2000-{d:%m-%d}," + ISO),
    "'2004-2-30' is no date": SHAPES["31 rows a month"].replace("-99.9", "7"),
    "'2003-366' is no date": "year,doy,tmax\n2003,365,1\n2003,366,2\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_any_other_layout_is_refused_by_name(tmp_path, cause):
    with pytest.raises(DataError, match=cause):
        read_text(tmp_path, REFUSED[cause], "tasmax", variables=TMAX)
