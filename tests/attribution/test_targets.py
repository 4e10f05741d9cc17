"""Other targets and drivers, the methods' defaults, and faults of the record."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from studies import SMALL, default_study, small_study
from swelter.attribution.samples import prepare_site, read_samples
from swelter.attribution.samples.circulation import prepare_fields, season_fields
from swelter.attribution.samples.record_checks import record_notes
from swelter.attribution.study import AttributionStudy
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.data.sites import at_site
from swelter.errors import StudyError
from swelter.study.load import load_studies, parse_study
from swelter.study.new_data import with_data
from swelter.study.overlay import merge

VARIABLES = ("g500", "psl", "tasmax", "tasmin", "swvl1", "swvl2", "swvl3", "co2", "gmst", "index")
SOUTH = {"here": {"lat": -33.9}}


@pytest.fixture(scope="module")
def world():
    return default_study().data["world"].read(Request(variables=VARIABLES)).compute()


def samples_of(world, sources=(), **changes):
    changes["target"] = {"in_base_bootstrap": False} | changes.get("target", {})
    return read_samples(
        with_data(default_study(**changes), {"world": world, **dict(sources)}), "here"
    )


def series(world, name):
    return world[name].squeeze(drop=True).to_series()


def test_the_papers_method_is_only_other_defaults():
    keys = {
        "architecture": "convnext",
        "degrees": False,
        "circulation": {"remove_rise": False},
        "target": {"remove_cycle": False, "in_base_bootstrap": False},
    }
    spelt, paper = small_study(method="swelter", **keys), small_study()
    assert spelt.model_copy(update={"method": "paper"}) == paper
    assert small_study(degrees=True).degrees
    own = default_study(training={"members": None})
    assert (own.architecture.name, own.tuning.trials, own.training.members) == (
        "flow-analogues",
        0,
        5,
    )
    assert default_study(architecture="convnext").tuning.trials == 20


@pytest.mark.parametrize(("lon", "timezone"), [(3.5, None), (139.7, "UTC"), (255, "UTC")])
def test_a_study_of_format_1_keeps_its_method_and_its_days(lon, timezone):
    files = {"use": "gridded", "path": "hourly.nc"}
    saved = merge(
        SMALL, {"method": None, "data": {"world": files}, "sites": {"here": {"lon": lon}}}
    )
    study = parse_study(AttributionStudy.migrated(saved, 1), "saved")
    assert (study.method, study.degrees, study.data["world"].timezone) == ("paper", False, timezone)


@pytest.mark.parametrize(
    ("changes", "months"),
    [
        ({}, (6, 7, 8)),
        ({"sites": SOUTH}, (12, 1, 2)),
        ({"target": {"tail": "cold"}}, (12, 1, 2)),
        ({"sites": SOUTH, "target": {"tail": "cold"}}, (6, 7, 8)),
        ({"sites": SOUTH, "method": "paper"}, (6, 7, 8)),
    ],
)
def test_the_season_is_the_sites_own(changes, months):
    assert default_study(**changes).target.months == months


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sites": {"there": {"lat": -30, "lon": 20}}}, "both hemispheres"),
        ({"target": {"percentile": 10}}, "tail: cold"),
        ({"drivers": {"land": {"data": "world"}}}, "cannot be called 'land'"),
        ({"drivers": {"psl": {"data": "world"}}}, "a field or the target has that name"),
        ({"drivers": {"nao": {"data": "cpc"}}}, r"drivers\.nao\.data: 'cpc' is not under"),
        ({"forcing": {"variable": "gmst", "data": None}}, r"forcing\.data: missing"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(StudyError, match=message):
        default_study(**changes)


@pytest.mark.parametrize("percentile", [5, 95])
def test_cold_nights(world, percentile):
    samples = samples_of(
        world, target={"variable": "tasmin", "tail": "cold", "percentile": percentile}
    )
    days = samples.days.isel(time=samples.split("train"))
    assert days["tasmin"].to_numpy() == pytest.approx(series(world, "tasmin")[days.indexes["time"]])
    assert (days["extreme"] == (days["tasmin"] < days["threshold"])).all()
    assert float(days["extreme"][days["reference"]].mean()) == pytest.approx(0.05, abs=0.02)
    assert "December to February; extreme: tasmin below percentile 5" in samples.describe()


def test_a_fixed_threshold_comes_with_the_time_of_year(world):
    days = samples_of(world, target={"threshold": 31}).days
    assert (days["extreme"] == (days["tasmax"] > 31)).all()
    assert (days["value"].sel(scalar="season") == days["normal"]).all()


def test_a_heatwave_has_the_fields_of_its_days_and_the_soil_before_them(world):
    daily, spell = samples_of(world), samples_of(world, target={"days": 3})
    last = daily.days.indexes["time"].get_loc("2010-07-10")
    assert spell.days["tasmax"][last] == pytest.approx(
        daily.days["tasmax"][last - 2 : last + 1].mean()
    )
    assert spell.inputs.fields[last] == pytest.approx(
        daily.inputs.fields[last - 2 : last + 1].mean(axis=0), abs=1e-5
    )
    assert (spell.days["value"][last] == daily.days["value"][last - 2].to_numpy()).all()
    assert spell.days["persistence"][last] == spell.days["tasmax_anomaly"][last - 3]


def test_lag_zero_is_the_day_itself(world):
    samples = samples_of(world, circulation={"lags": [0, 1], "variables": ["g500"]})
    assert samples.layout.fields == ("g500_lag0", "g500")
    assert samples.inputs.fields[100, 0] == pytest.approx(samples.inputs.fields[101, 1])


def test_the_rise_is_taken_out_by_any_forcing_and_the_weather_is_left(world):
    unrisen = default_study(data={"world": {"rise": 0}}).data["world"]
    flat = world.assign(g500=unrisen.read(Request(variables=("g500",)))["g500"])
    for forcing in ({"variable": "gmst"}, None):
        with_rise, without = (samples_of(w, forcing=forcing).inputs.fields for w in (world, flat))
        assert abs((with_rise - without)[-500:].mean()) < 0.04
    raw = samples_of(world, circulation={"remove_rise": False}).inputs.fields
    assert (raw - with_rise)[-500:, 0].mean() > 0.15


def driver_values(world, series, **settings):
    data = xr.DataArray(series, name="sst", attrs={"units": "degC"}).to_dataset()
    driver = {"data": "sea", "variable": "sst", **settings}
    days = samples_of(world, {"sea": data}, data={"sea": "synthetic"}, drivers={"sea": driver}).days
    return days["value"].sel(scalar="sea").to_series()


@pytest.mark.parametrize(
    ("timing", "first", "last"), [("ended", "08-01", "08-31"), ("during", "07-02", "08-01")]
)
def test_a_monthly_driver_holds_for_a_month_and_loses_its_seasonal_cycle(
    world, timing, first, last
):
    months = pd.date_range("1979", "2012-12", freq="MS", name="time")
    signal = pd.Series(np.random.default_rng(0).normal(size=len(months)), months)
    value = driver_values(world, (signal + months.month).drop("2005-07-01"), timing=timing)
    normal = signal["1980":"2000"].loc[lambda s: s.index.month == 7].mean()
    assert value[f"2010-{first}" : f"2010-{last}"].to_numpy() == pytest.approx(
        signal["2010-07-01"] - normal, abs=1e-5
    )
    assert value.index[value.isna()].equals(pd.date_range(f"2005-{first}", f"2005-{last}"))


def test_a_weekly_driver_waits_until_its_week_is_surely_over(world):
    weeks = pd.date_range("1979", "2012-12", freq="7D", name="time")
    dated = weeks[weeks >= "2010-07-01"][0]
    value = driver_values(world, pd.Series(100.0 * (weeks == dated), weeks))
    assert value.index[value > 50].equals(pd.date_range(dated + pd.Timedelta(days=7), periods=7))


@pytest.fixture(scope="module")
def faults():
    study = default_study(target={"in_base_bootstrap": False})
    data = {
        role: at_site(read_source(study.data["world"], need.request, "world"), need.request)
        for role, need in study.site_needs("here").items()
    }
    request = study.circulation_need().request
    raw = season_fields(read_source(study.data["world"], request, "world"), request)
    _, fields = prepare_fields(raw, study, data["forcing"])

    def of(change):
        target = data["target"].assign(tasmax=change(data["target"]["tasmax"]))
        target["tasmax"].attrs = data["target"]["tasmax"].attrs
        notes = prepare_site(data | {"target": target}, fields, "here", study).tables["notes"]
        return notes.set_index("topic")["note"].filter(["break", "shift"]).to_dict()

    return of


def test_a_step_in_the_record_is_found_and_warming_is_not_one(faults):
    (note,) = faults(lambda t: t + 2 * (t.time.dt.year >= 2004)).values()
    year, size = re.match(r"From about (\d+) on, tasmax is (\S+) degC higher", note).groups()
    assert (int(year), float(size)) == (pytest.approx(2004, abs=1), pytest.approx(2, abs=0.6))
    assert not faults(lambda t: t + 0.06 * (t.time.dt.year - 1980))


@pytest.mark.parametrize(("days", "cure"), [(1, "a day earlier"), (-1, "a day later")])
def test_misdated_days_are_found(faults, days, cure):
    assert f"shifted {cure}" in faults(lambda t: t.shift(time=days))["shift"]


@pytest.mark.parametrize("buildup", [None, {}, {"relaxation": 4}])
def test_a_sound_record_from_files_is_not_misdated(buildup):
    study = default_study(data={"world": {"sites": {"here": {"buildup": buildup}}}}, degrees=False)
    samples = read_samples(study, "here")
    notes = record_notes(samples.days, samples.fields, samples.layout, study, planted=False)
    assert "shift" not in dict(notes)


@pytest.mark.parametrize("site", ["cordoba", "sevilla", "kraichgau"])
def test_a_real_record_is_misdated_only_when_it_is_shifted(real_data, site):
    changes = {"target.in_base_bootstrap": False, "degrees": False, "land": None}
    study = load_studies(real_data.parent / "studies" / f"{site}.yaml", changes)["base"]
    samples = read_samples(study, site)
    for shift in (-1, 0, 1, 2):
        days = samples.days.assign(anomaly=samples.days["anomaly"].shift(time=shift))
        notes = record_notes(days, samples.fields, samples.layout, study, planted=False)
        assert ("shift" in dict(notes)) == bool(shift)


def test_cordobas_nights_follow_the_day_before_and_are_not_misdated(real_data):
    changes = {"target.variable": "tasmin", "target.in_base_bootstrap": False}
    study = load_studies(real_data.parent / "studies" / "cordoba.yaml", changes)["base"]
    samples = read_samples(study, "cordoba")
    notes = record_notes(samples.days, samples.fields, samples.layout, study, planted=False)
    assert "shift" not in dict(notes)


def test_a_grids_hemisphere_is_that_of_its_domain():
    south = {"domain": {"lat": [-44, -10], "lon": [110, 155]}}
    assert default_study(
        sites=None, target={"grid": True}, circulation=south, explainer=None
    ).target.months == (
        12,
        1,
        2,
    )
