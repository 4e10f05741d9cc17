"""New and revised data are checked against those that a model was trained on."""

import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import swelter
from commanding import command, refusal
from growing import FORECAST, NAME, working_in, write_data
from installing import install
from studies import write_study
from swelter.data.reading import read_source
from swelter.data.request import DataRequest, Request
from swelter.errors import DataError, PluginError
from swelter.registry.store import tracking_uri
from swelter.retraining.input_check import check_limits, limits_for
from swelter.retraining.limits import measure_limits
from swelter.retraining.years import Seasons
from swelter.study.load import load_studies
from swelter_flows.api import retrain as retraining

pytestmark = pytest.mark.usefixtures("blank_figures")

BLEND = "weeks.here.base.blend"


def from_day(day, variable, change, last=None):
    def changed(data):
        data[variable].loc[day:last] = change(data[variable].loc[day:last])
        return data

    return changed


def stuck(values):
    return values * 0 + values.isel(time=0, drop=True)


@pytest.fixture(scope="module")
def forecasting(tmp_path_factory, prefect_api):
    """A home whose forecaster comes from a plugin package."""
    folder = tmp_path_factory.mktemp("limits")
    with working_in(folder, prefect_api), pytest.MonkeyPatch.context() as patch:
        install(swelter.new_plugin("my-slopes", "forecaster"), patch)
        write_data(folder)
        swelter.run(write_study(folder, FORECAST, forecasters=["my-slopes"], leads=[1]))
        yield folder


@pytest.mark.parametrize(
    ("first", "change", "complaint"),
    [
        ("2013-05-13", lambda tas: 1.8 * tas + 32, "2 days from 2013-05-13 to 2013-05-14: it is"),
        ("2013-05-10", lambda tas: 0 * tas, "zero.* for 5 days"),
        ("2013-05-08", stuck, "the same.* for 7 days"),
    ],
)
def test_a_feed_that_goes_bad_gives_no_forecast(forecasting, first, change, complaint):
    write_data(forecasting, "2013-05-14", station=from_day(first, "tas", change))
    for use in (lambda: swelter.predict(BLEND), swelter.load_model(BLEND).predict):
        with pytest.raises(DataError, match=rf"station\.nc.*tas looks corrupt .*{complaint}"):
            use()
    assert len(swelter.predict(BLEND, trust_data=True)) == 1


def test_a_week_of_thaw_at_zero_is_forecast_from(forecasting):
    write_data(forecasting, "2013-01-24", station=from_day("2013-01-18", "tas", lambda t: 0 * t))
    assert "2013-01-25" in command("predict", BLEND)


def test_a_heatwave_far_beyond_the_record_is_forecast_from(forecasting):
    write_data(forecasting, "2013-07-15")
    record = xr.load_dataset("station.nc").tas.max().item()
    heat = from_day("2013-07-12", "tas", lambda tas: tas - tas.max() + record + 6)
    write_data(forecasting, "2013-07-15", station=heat)
    assert len(swelter.predict(BLEND)) == 1


def test_mlflows_loader_and_a_bundle_keep_the_check(forecasting, tmp_path, monkeypatch):
    write_data(forecasting, "2013-05-14", station=from_day("2013-05-08", "tas", stuck))
    bundle = swelter.export_model(BLEND, tmp_path / "sent.zip")
    latest = {"station": xr.load_dataset("station.nc").sel(time=slice("2011", None))}
    with working_in(tmp_path):
        swelter.import_model(bundle)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
        with pytest.raises(DataError, match="looks corrupt"):
            mlflow.pyfunc.load_model(f"models:/{BLEND}@champion").predict(latest)


def test_a_version_that_issued_a_recorded_forecast_is_not_pruned(forecasting, tmp_path):
    with working_in(shutil.copytree(forecasting, tmp_path / "copy")) as folder:
        write_data(folder, "2013-05-14")
        swelter.record_forecasts("study.yaml")
        client = mlflow.MlflowClient(tracking_uri(), tracking_uri())
        for entry in swelter.list_models():
            client.delete_registered_model_alias(entry.name, "champion")
        for path in ("results", "mlruns/outputs"):
            shutil.rmtree(path)
        assert swelter.prune().spared[f"{BLEND}/1"] == "it issued recorded forecasts"


def test_a_model_refuses_a_plugin_whose_code_has_changed(forecasting):
    write_data(forecasting)
    (source,) = (p for p in forecasting.rglob("*.py") if "def predict" in p.read_text())
    text = source.read_text()
    try:
        source.write_text(text.replace("return inputs @", "return -inputs @"))
        for use, argument in ((swelter.predict, BLEND), (swelter.retrain, "study.yaml")):
            with pytest.raises(PluginError, match=r"'my-slopes' .* whose code has changed"):
                use(argument)
        source.write_text(text, newline="\r\n")  # as another system checks it out
        assert len(swelter.predict(BLEND)) == 1
    finally:
        source.write_text(text)


def test_weeks_of_zeros_in_a_new_year_train_nothing(trained, monkeypatch):
    monkeypatch.setattr(retraining, "run_except", lambda *_: pytest.fail("it ran the study"))
    zeros = from_day("2013-06-10", "swvl1", lambda soil: 0 * soil, "2013-07-21")
    write_data(trained, "2013-09-05", station=zeros)
    with pytest.raises(DataError, match=r"swvl1 looks corrupt on 42 days from 2013-06-10"):
        swelter.retrain("study.yaml")
    with pytest.raises(DataError, match="swvl1 looks corrupt"):
        swelter.predict(NAME, "2013-07-01", "2013-07-02", data="study.yaml")


def test_every_cell_of_a_field_is_checked(trained):
    def corner(fields):  # which a lattice of samples misses, or outvotes
        fields["g500"].loc["2013-07-01":"2013-07-02"][:, 0, 0] -= 6000
        return fields

    write_data(trained, "2013-07-20", fields=corner)
    assert "g500 looks corrupt on 2 days from 2013-07-01" in refusal(
        "predict", NAME, "--data", "study.yaml"
    )


def test_a_file_that_has_lost_its_last_weeks_rolls_nothing_back(retrained):
    write_data(retrained, "2013-08-10")
    assert "no longer complete 2013" in refusal("retrain", "study.yaml", "--trust-data")
    assert [each.aliases for each in swelter.list_models()] == [["previous"], ["champion"]]


def made_up(name, units, values, dates, **places):
    array = xr.DataArray(values, {"time": dates, **places}, attrs={"units": units})
    data = xr.Dataset({name: array}, attrs={"origin": "feed"})
    return data, DataRequest("feed", Request(variables=(name,)))


@pytest.mark.parametrize(("normal", "days"), [(25, 1), (2, 1), (2, 30)])
def test_zeros_in_a_twentieth_of_the_cells_are_found_even_in_winter(normal, days):
    random, dates = np.random.default_rng(0), pd.date_range("2001", "2011")
    values = random.normal(normal, 4, (len(dates), 10, 12)).round(2)
    data, need = made_up("tas", "degC", values, dates, lat=range(10), lon=range(12))
    limits = measure_limits(data.sel(time=slice("2008")), need)
    check_limits(data, need, limits)
    values[-days:, 3, 2:8] = 0
    with pytest.raises(DataError, match=r"zero .*at 3, 2"):
        check_limits(data, need, limits)


def test_three_dry_weeks_pass_where_it_always_drizzled_and_a_dry_year_does_not():
    dates = pd.date_range("1991", "2011")
    rain = np.random.default_rng(0).gamma(0.5, 5, len(dates))
    data, need = made_up("pr", "mm/day", rain, dates)
    limits = measure_limits(data.sel(time=slice("2008")), need)
    rain[-21:] = 0
    check_limits(data, need, limits)
    rain[-365:] = 0
    with pytest.raises(DataError, match="zero for 365 days"):
        check_limits(data, need, limits)


@pytest.mark.parametrize(("factor", "last"), [(10, 1), (0.1, 40)])
def test_a_slipped_decimal_in_an_index_is_found(factor, last):
    dates = pd.date_range("2001", "2011")
    index = pd.Series(np.random.default_rng(0).normal(0, 4, len(dates))).ewm(alpha=0.1).mean()
    values = index.to_numpy() - index.iloc[-1] + 0.89
    data, need = made_up("nao", "1", values, dates)
    limits = measure_limits(data.sel(time=slice("2008")), need)
    check_limits(data, need, limits)
    values[-last:] *= factor
    with pytest.raises(DataError, match="nao looks corrupt"):
        check_limits(data, need, limits)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [(lambda issue: issue + 18, "it is 1"), (np.zeros_like, "same value at every lead")],
)
def test_the_latest_issue_of_an_outside_forecast_is_checked(change, complaint):
    dates = pd.date_range("2001", "2011", freq="4D")
    values = np.random.default_rng(0).normal(0, 2, (len(dates), 4))
    data, _ = made_up("anomaly", "K", values, dates, lead=[0, 7, 14, 21])
    need = DataRequest("feed", Request(forecast=True))
    limits = measure_limits(data.sel(time=slice("2008")), need)
    check_limits(data, need, limits, range(1, 13))
    with pytest.raises(DataError, match="gives temperature, but the model was trained on anomaly"):
        check_limits(data.rename(anomaly="temperature"), need, limits)
    values[-1] = change(values[-1])
    with pytest.raises(DataError, match=complaint):
        check_limits(data, need, limits)


def test_an_outside_forecast_of_zeros_is_refused_for_its_own_region_alone():
    dates, places = pd.date_range("2001", "2011", freq="4D"), {"lead": [0, 7], "site": ["a", "b"]}
    values = np.random.default_rng(0).normal(0, 2, (len(dates), 2, 2))
    values[0] = 0.5  # equal by chance, which excuses no zeros
    data, _ = made_up("anomaly", "K", values, dates, **places)
    need = DataRequest("feed", Request(forecast=True))
    limits = measure_limits(data.sel(time=slice("2008")), need)
    values[-1, :, 1] = 0
    check_limits(data, need, limits_for(need, limits, ["a"]))
    for spelling in ("b", "B"):
        with pytest.raises(DataError, match="same value at every lead at b"):
            check_limits(data, need, limits_for(need, limits, [spelling]))


@pytest.mark.parametrize("variable", ["g500", "tasmax"])
def test_limits_that_were_stored_in_format_2_still_hold(tmp_path, variable):
    stored = Path(__file__).with_name("stored") / "format-2"
    with working_in(tmp_path):
        (model,) = swelter.import_model(stored / "attribution.zip")
        data = xr.load_dataset(stored / "attribution.nc")
        days = data[variable].loc["2005-07-01":"2005-07-20"]
        days[:] = stuck(days)
        with pytest.raises(DataError, match=f"{variable} looks corrupt on 20 days"):
            swelter.predict(model.name, "2005-07-01", "2005-07-31", data={"world": data})


def test_a_stuck_field_is_refused_but_not_one_cell_that_freezes():
    days, need = pd.date_range("2001", "2011"), DataRequest("sea", Request(variables=("sst",)))
    values = np.random.default_rng(0).normal(size=(len(days), 5, 5))
    field = xr.DataArray(values, {"time": days, "lat": range(5), "lon": range(5)})
    data = xr.Dataset({"sst": field.assign_attrs(units="degC")}, attrs={"origin": "sea"})
    limits = measure_limits(data.sel(time=slice("2009")), need)
    values[-60:, 0, 0] = -1.8
    check_limits(data, need, limits)
    values[-4:] = values[-4]
    with pytest.raises(DataError, match="the same everywhere for 4 days"):
        check_limits(data, need, limits)


def test_every_site_of_a_large_table_is_watched():
    days, need = pd.date_range("2001", "2003"), DataRequest("all", Request(variables=("x",)))
    values = np.random.default_rng(0).normal(size=(len(days), 70))
    table = xr.DataArray(values, {"time": days, "site": [f"s{n}" for n in range(70)]})
    data = xr.Dataset({"x": table.assign_attrs(units="1")}, attrs={"origin": "all"})
    limits = measure_limits(data, need)
    values[-9:, 1] = 0
    with pytest.raises(DataError, match="zero at s1 for 9 days"):
        check_limits(data, need, limits)


@pytest.mark.parametrize("step", ["MS", "7D"])
def test_a_monthly_or_weekly_index_does_not_hold_back_the_years(tmp_path, step):
    write_data(tmp_path, "2014-03-01")
    dates = pd.date_range("1990", "2014-03-01", freq=step, name="date")
    pd.DataFrame({"nino": np.sin(range(len(dates)))}, dates).to_csv(tmp_path / "index.csv")
    more = {"data": {"index": {"use": "table", "path": "index.csv"}}}
    path = write_study(
        tmp_path, FORECAST, **more, predictors=[{"data": "index", "variables": ["nino"]}]
    )
    assert Seasons().after(load_studies(path)["base"]) == [2013]


@pytest.mark.parametrize(
    "name", ["cordoba", "trier", "kraichgau", "sevilla", "pacific", "us", "india"]
)
def test_no_real_year_is_refused_and_ten_times_the_rain_is(real_data, name):
    study = load_studies(real_data.parent / "studies" / f"{name}.yaml")["base"]
    last = min(max(study.periods()["train"]), 2000)  # so that August 2003 is new to all
    for need in study.needs():
        whole = need.request.replace(start=None, end=None)
        data = read_source(study.data[need.data], whole, need.data).compute()
        limits = measure_limits(data.sel(time=slice(str(last))), need)
        check_limits(data, need, limits)
        if "pr" in data:
            data["pr"].loc[str(last + 1)] *= 10
            with pytest.raises(DataError, match=f"pr looks corrupt .* {last + 1}"):
                check_limits(data, need, limits)
