"""What each provider's plugin adds when it reads files that the user already has."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pydantic import ValidationError

from providers.servers import weather
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter_plugins.sources.cmip6 import Cmip6
from swelter_plugins.sources.eobs import Eobs
from swelter_plugins.sources.era5 import Era5
from swelter_plugins.sources.era5_land import Era5Land
from swelter_plugins.sources.merra2 import Merra2
from swelter_plugins.sources.ncep import Ncep
from swelter_plugins.sources.open_meteo import OpenMeteo

DAYS = pd.date_range("2000-06-01", periods=4)
CELLS = [40.0, 41.0], [0.0, 1.0]


def read(source, *variables):
    return read_source(source, Request(variables=variables), "test")


def saved(path, name, values, units, **attrs):
    values.assign_attrs(units=units).to_dataset(name=name).assign_attrs(attrs).to_netcdf(path)
    return path


@pytest.mark.parametrize(
    ("plugin", "file", "name", "raw_name", "at", "factor"),
    [
        (Ncep, "layouts/ncep_r1_v2014_hgt.1960.nc", "g1000", "hgt", {"level": 1000}, 9.80665),
        (
            Merra2,
            "layouts/MERRA2_100.inst6_3d_ana_Np.19870909.nc4",
            "g500",
            "H",
            {"lev": 500},
            9.80665,
        ),
        (Era5, "sevilla/era5_z_jja_1960-2023.nc", "g300", "z", {"level": 300}, 1),
        (Era5Land, "layouts/era5land_newcds_swvl_data_0.nc", "swvl3", "swvl3", {}, 1),
        (Eobs, "layouts/tx_ens_mean_0.25deg_reg_2018_v25.0e.nc", "tasmax", "tx", {}, 1),
        (
            Cmip6,
            "layouts/mrsos_day_HadGEM2-ES_rcp45_r1i1p1_20051201-20151130.nc",
            "swvl1",
            "mrsos",
            {},
            0.01,
        ),
    ],
)
def test_the_first_day_of_a_real_file_is_what_xarray_finds(
    real_data, plugin, file, name, raw_name, at, factor
):
    ours = read(plugin(path=real_data / file), name)[name][0]
    with xr.open_dataset(real_data / file) as raw:
        values = raw[raw_name].sel(at)
        time = values.dims[0]
        day = values[values[time].dt.floor("D") == values[time].dt.floor("D")[0]].mean(time)
    assert float(ours.mean()) == pytest.approx(float(day.mean()) * factor, rel=1e-4)
    assert int(ours.count()) == int(day.count())


@pytest.mark.parametrize("plugin", [Era5, Era5Land])
def test_the_stores_daily_extremes_are_not_taken_for_the_mean(plugin, tmp_path):
    values = {how: weather.daily("t2m", DAYS, *CELLS, how) for how in ("max", "min", "mean")}
    saved(tmp_path / "2m_temperature_0_daily-max.nc", "t2m", values["max"], "K")
    history = "earthkit.transforms.aggregate.temporal.daily_reduce(2m_temperature_0, how=min, **{})"
    saved(tmp_path / "renamed.nc", "t2m", values["min"], "K", history=history)
    saved(tmp_path / "2m_temperature_0_daily-mean.nc", "t2m", values["mean"], "K")
    data = read(plugin(path=tmp_path / "*.nc"))
    for name, how in {"tasmax": "max", "tasmin": "min", "tas": "mean"}.items():
        np.testing.assert_allclose(data[name], values[how] - 273.15, atol=1e-4)


@pytest.mark.parametrize("layout", ["hourly", "midnights", "point series", "own daily sums"])
def test_era5_land_rain_lands_on_its_day_in_every_layout(tmp_path, layout):
    hours = pd.date_range("2000-06-01 01:00", periods=96, freq="h")
    amounts = weather.hourly("rain", hours, *CELLS)
    running = amounts.copy(data=amounts.values.reshape(4, 24, 2, 2).cumsum(1).reshape(96, 2, 2))
    running = running.assign_coords(expver=("time", ["0001"] * 96))
    sums = weather.daily("rain", DAYS, *CELLS, "sum", range(1, 25))
    values = {
        "hourly": running,
        "midnights": running[23::24],
        "point series": amounts[:, 0, 0],
        "own daily sums": sums,
    }[layout]
    rain = read(Era5Land(path=saved(tmp_path / "tp.nc", "tp", values, "m")), "pr")["pr"]
    assert rain.indexes["time"].equals(DAYS)
    np.testing.assert_allclose(rain.values.reshape(4, -1)[:, 0], sums[:, 0, 0] * 1000, rtol=1e-5)


def test_era5_land_rain_at_midnight_in_grib_is_the_day_befores(tmp_path):
    import eccodes

    with (tmp_path / "tp.grib").open("wb") as file:
        for day, metres in {20000601: 0.001, 20000602: 0.002}.items():
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
            eccodes.codes_set_key_vals(
                message, {"paramId": 228, "dataDate": day, "dataTime": 0, "step": 24}
            )
            size = eccodes.codes_get_size(message, "values")
            eccodes.codes_set_values(message, np.full(size, metres))
            file.write(eccodes.codes_get_message(message))
    rain = read(Era5Land(path=tmp_path / "tp.grib"), "pr")["pr"]
    assert rain.indexes["time"].equals(DAYS[:2])
    np.testing.assert_allclose(rain[:, 0, 0], [1, 2], rtol=1e-5)


def test_nceps_surface_files_are_named_by_their_level(tmp_path):
    air, soil = (weather.daily(name, DAYS, *CELLS) for name in ("t2m", "swvl1"))
    saved(tmp_path / "air.nc", "air", air.assign_attrs(level_desc="2 m"), "degK")
    saved(tmp_path / "soilw.0-10cm.gauss.2000.nc", "soilw", soil, "Kg/m^2")
    saved(tmp_path / "soilw.10-200cm.gauss.2000.nc", "soilw", soil * 2, "Kg/m^2")
    data = read(Ncep(path=tmp_path / "*.nc"), "tas", "swvl1")
    np.testing.assert_allclose(data["tas"], air - 273.15, atol=1e-4)
    np.testing.assert_allclose(data["swvl1"], soil, rtol=1e-6)


def test_the_spread_of_eobs_is_not_taken_for_weather(tmp_path):
    spread = weather.daily("swvl1", DAYS, *CELLS)
    path = saved(tmp_path / "tx_ens_spread_0.1deg_reg_v29.0e.nc", "tx", spread, "Celsius")
    with pytest.raises(DataError, match="spread"):
        read(Eobs(path=path), "tasmax")


@pytest.mark.parametrize("version", [29, 29.0, "29.0e", "v29.0e"])
def test_a_version_of_eobs_may_be_typed_loosely(version):
    assert Eobs(version=version).version == "29.0e"


def test_two_runs_of_a_model_are_not_mixed(tmp_path):
    pressure, heat = (weather.daily(name, DAYS, *CELLS) for name in ("msl", "t2m"))
    saved(tmp_path / "a.nc", "psl", pressure, "Pa", source_id="M", variant_label="r1i1p1f1")
    saved(tmp_path / "b.nc", "tasmax", heat, "K", source_id="M", variant_label="r1i1p1f1")
    assert set(read(Cmip6(path=tmp_path / "*.nc"))) == {"psl", "tasmax"}
    saved(tmp_path / "b.nc", "tasmax", heat, "K", source_id="M", variant_label="r2i1p1f1")
    with pytest.raises(DataError, match="different runs"):
        read(Cmip6(path=tmp_path / "*.nc"))


def test_open_meteos_own_csv_is_read(tmp_path):
    (tmp_path / "export.csv").write_text(
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "48.2,16.4,178.0,0,GMT,GMT\n\n"
        "time,temperature_2m_max (°F),precipitation_sum (mm),soil_moisture_7_to_28cm_mean (m³/m³)\n"
        "2000-06-01,77.0,0.00,0.251\n2000-06-02,86.0,1.50,NaN\n2000-06-03,68.0,0.00,0.240\n",
        encoding="utf-8",
    )
    data = read(OpenMeteo(path=tmp_path / "export.csv"), "tasmax", "pr", "swvl2")
    expected = [[25, 30, 20], [0, 1.5, 0], [0.251, np.nan, 0.24]]
    np.testing.assert_allclose(data.to_dataarray(), expected, atol=1e-4)


def test_variables_without_files_are_refused_rather_than_ignored():
    with pytest.raises(ValidationError, match="Add `path`"):
        Era5(variables={"psl": {"units": "hPa"}})
