import netCDF4
import numpy as np
import pandas as pd
import pytest
import typer
from ruamel.yaml import YAML
from typer.testing import CliRunner

from data_files import days, field, hours
from swelter.data.inspection import inspect_file
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter_flows.cli.inspect import inspect
from swelter_plugins.sources.gridded import Gridded
from swelter_plugins.sources.table import Table

G = 9.80665


def by_day(values, steps):
    return values[: len(values) // steps * steps].reshape(-1, steps, *values.shape[1:])


# For each real file: a variable, its units and period, and its daily values by netCDF4.
LAYOUTS = {
    "MERRA2*": ("g500", "m2 s-2", "1987-09-09", "1987-09-09", lambda f: f["H"][:, 1].mean(0) * G),
    "era5_newcds*": ("g975", "m2 s-2", "2025-01-15", "2025-10-15", lambda f: f["z"][:, 1]),
    "*expver*": ("u100", "m s**-1", "2020-01-01", "2021-10-01", lambda f: f["u100"][:].mean(1)),
    "*swvl1_ex*": ("swvl1", "m3 m-3", "2010-01-01", "2010-01-01", lambda f: f["swvl1"][:].mean(0)),
    "*t2m_hourly*": (
        *("tasmax", "degC", "1979-09-01", "2020-09-30"),
        lambda f: by_day(f["t2m"][:], 24).max(1) - 273.15,
    ),
    "era5land*": ("swvl3", "m3 m-3", "2025-10-17", "2025-10-17", lambda f: f["swvl3"][:]),
    "erainterim*": ("g1000", "m2 s-2", "1987-09-09", "1987-09-09", lambda f: f["z"][:, 1].mean(0)),
    "mrsos*": ("mrsos", "kg m-2", "2005-12-01", "2015-11-30", lambda f: f["mrsos"][:]),
    "ncep*": (
        *("g1000", "m2 s-2", "1960-01-01", "1960-01-11"),
        lambda f: np.ma.vstack(
            [by_day(f["hgt"][:, 0], 4).mean(1) * G, f["hgt"][:1, 0] * np.ma.masked]
        ),
    ),
    "ta_day*": ("t850", "K", "1991-01-01", "2000-12-31", lambda f: f["ta"][:, 1]),
    "tasmax*": ("tasmax", "degC", "1980-11-01", "1990-12-31", lambda f: f["tasmax"][:] - 273.15),
    "tn_ens*": ("tasmin", "degC", "2018-06-06", "2018-06-08", lambda f: f["tn"][:]),
    "tx_ens*": ("tasmax", "degC", "2018-06-06", "2018-06-08", lambda f: f["tx"][:]),
    "zg_day*": ("g250", "m2 s-2", "2097-01-01", "2097-12-31", lambda f: f["zg"][:, 4] * G),
}


@pytest.mark.parametrize("pattern", LAYOUTS)
def test_providers_netcdf(real_data, pattern):
    name, units, first, last, daily = LAYOUTS[pattern]
    (path,) = (real_data / "layouts").glob(pattern)
    with netCDF4.Dataset(path) as file:
        expected = daily(file)
    found = inspect_file(path).variables[name]
    assert (found.units, str(found.first), str(found.last)) == (units, first, last)
    assert found.grid.startswith("{} x {},".format(*expected.shape[-2:]))
    assert found.missing == pytest.approx(np.ma.getmaskarray(expected).mean())
    assert (found.least, found.greatest) == pytest.approx((expected.min(), expected.max()), 1e-5)


def test_grib_against_its_messages(real_data):
    import eccodes

    path, steps = real_data / "layouts/era5-levels-members.grib", []
    with eccodes.FileReader(str(path)) as messages:
        for message in messages:
            keys = [message[key] for key in ("shortName", "level", "number", "dataDate")]
            if keys == ["z", 500, 3, 20170102]:
                steps.append(message.data.reshape(61, 120))
    g500 = read_source(Gridded(path=path, member=3), Request(variables=("g500",)), "era5").g500
    np.testing.assert_allclose(g500.sel(time="2017-01-02"), np.mean(steps, 0)[::-1], rtol=1e-6)
    found = inspect_file(path)
    assert set(found.variables) == {"g500", "g850", "t500", "t850"}
    assert "10 ensemble members" in found.notes[0]


def test_stations_against_pandas(real_data):
    def tasmax(name):
        return read_source(Table(path=real_data / "layouts" / name), Request(), "x").tasmax

    raw = pd.read_csv(real_data / "layouts/TX_STAID002207.txt", skiprows=20, skipinitialspace=True)
    np.testing.assert_allclose(tasmax("TX*"), raw.TX.where(raw.Q_TX == 0) / 10, rtol=1e-6)

    widths = [11, 6, 4, *[5, 1, 1, 1] * 31]
    raw = pd.read_fwf(real_data / "layouts/USW00094728.dly", widths=widths, header=None)
    raw = raw[raw[2] == "TMAX"]
    values, flags = raw.iloc[:, 3::4].to_numpy(), raw.iloc[:, 5::4].notna().to_numpy()
    np.testing.assert_allclose(
        tasmax("*.dly").dropna("time"), values[(values != -9999) & ~flags] / 10, rtol=1e-6
    )


def test_mauna_loa_has_the_published_summer_means(real_data):
    co2 = read_source(Table(path=real_data / "co2_mm_mlo.txt"), Request(), "noaa").co2
    means = [co2.sel(time=slice(f"{year}-06", f"{year}-08")).mean() for year in (1958, 2003)]
    np.testing.assert_allclose(means, [316.02, 376.64], atol=0.03)


def test_the_command_shows_every_file_and_then_refuses_the_broken(tmp_path):
    field("tx", "K", days(4), [20, 21, np.nan, 23]).to_netcdf(tmp_path / "wrong.nc")
    (tmp_path / "empty.nc").touch()
    (tmp_path / "own.csv").write_text("date,town,tasmax\n2000-01-01,a,1\n2000-01-01,b,2\n")
    app = typer.Typer()
    app.command()(inspect)
    result = CliRunner().invoke(app, [str(path) for path in sorted(tmp_path.iterdir())])
    assert isinstance(result.exception, DataError)
    assert "empty.nc is empty" in str(result.exception)
    for words in (
        *("2000-01-01 to 2000-01-04, daily, 4 days", "2 x 3, lat 40 to 41, lon 0 to 2", "25.0%"),
        *("degC, but labelled as kelvin", "sites a, b", "knows for tasmax"),
    ):
        assert words in result.stdout


def printed_source(path):
    app = typer.Typer()
    app.command()(inspect)
    shown = CliRunner().invoke(app, [str(path)], catch_exceptions=False).stdout
    (source,) = YAML(typ="safe").load(shown[shown.index("\ndata:") :])["data"].values()
    return shown, source


def test_the_printed_block_reads_a_table(tmp_path):
    path = tmp_path / "two towns: 2000.csv"
    rows = (f"{town},{day:%Y%m%d},{day.day}\n" for town in "ab" for day in days(3))
    path.write_text('town,date,"Max. temp, daily (C)"\n' + "".join(rows))
    _, source = printed_source(path)
    assert source.pop("use") == "table"
    tasmax = read_source(Table(**source), Request(variables=("tasmax",)), "x").tasmax
    assert tasmax.sel(site="b").values.tolist() == [1, 2, 3]


def test_the_printed_block_reads_a_gridded_file(tmp_path):
    hourly = field("T2", "K", hours(48), 280 + np.arange(48) / 4).expand_dims(member=[1, 2])
    hourly.to_netcdf(tmp_path / "a.nc")
    _, source = printed_source(tmp_path / "a.nc")
    assert source.pop("use") == "gridded"
    tasmax = read_source(Gridded(**source), Request(variables=("tasmax",)), "x").tasmax
    np.testing.assert_allclose(tasmax.max(["lat", "lon"]), [12.6, 18.6], atol=1e-4)


def test_the_block_leaves_unknown_units_open_and_names_unnamed_columns(tmp_path):
    (tmp_path / "a.txt").write_text("date,TXK\n2000-01-02 09:00,1\n2000-01-03 09:00,2\n")
    shown, source = printed_source(tmp_path / "a.txt")
    assert source["variables"] == {"tasmax": {"name": "TXK", "units": "..."}}
    assert "`day_starts: 9`" in shown
    (tmp_path / "b.txt").write_text("".join(f"{day:%Y %m %d} 1.5\n" for day in days(5)))
    assert printed_source(tmp_path / "b.txt")[1]["columns"] == ["year", "month", "day", "column4"]


def test_monthly_files_are_dated_even_where_a_study_would_refuse_them(tmp_path):
    field("tp", "mm", pd.date_range("2000-01-15", periods=14, freq="30D"), 50).to_netcdf(
        tmp_path / "a.nc"
    )
    shown, _ = printed_source(tmp_path / "a.nc")
    assert "2000-01-01 to 2001-02-01, monthly, 14 months" in shown


@pytest.mark.parametrize(
    ("title", "proposed"),
    [
        ("TEMPERATURA ORVALHO MAX. NA HORA ANT.", False),
        ("Taupunkttemperatur max", False),
        ("max_td", False),
        ("Max wet-bulb temp", False),
        ("Maximum air temperature", True),
        ("MaxTemp", True),
    ],
)
def test_only_the_airs_temperature_is_proposed_as_tasmax(tmp_path, title, proposed):
    (tmp_path / "a.csv").write_text(f"date,{title} (degC)\n2000-01-01,19\n2000-01-02,20\n")
    assert list(printed_source(tmp_path / "a.csv")[1].get("variables", {})) == ["tasmax"] * proposed
