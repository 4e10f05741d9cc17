"""What a study makes of its data, without the flow around it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from extremes.made_up import daily, maxima, study_of, warming, write_years
from swelter.errors import DataError, StudyError
from swelter.extremes import reading
from swelter.extremes.analysis import analyse
from swelter.extremes.preparation import PreparedSite
from swelter.extremes.reading import read_covariates, read_target
from swelter.study.load import load_studies

GMST = warming()


def prepare(document, site="heat"):
    study = load_studies(document)["base"]
    target = read_target(study, site, study.target_need(site))
    return study, PreparedSite.of(study, site, target, read_covariates(study))


def tables_of(document, site="heat"):
    study, prepared = prepare(document, site)
    tables = analyse(study, site, "base", prepared)[1]
    return tables | {"extremes": tables["extremes"].set_index("quantity")}


def holds(row, truth):
    return row["low"] < truth < row["high"]


def test_a_northern_cold_wave_became_milder_and_rarer(tmp_path):
    weather = daily(3, slope=3)
    settings = {"target": {"tail": "cold", "days": 5}, "event": 2021}
    tables = tables_of(study_of(tmp_path, weather, **settings))
    numbers = tables["extremes"]
    coldest = weather["2020-07":"2021-06"].rolling(5).mean().min()
    assert numbers.at["magnitude", "value"] == pytest.approx(coldest, abs=0.01)
    unwarmed = tables_of(study_of(tmp_path, daily(3, slope=0), **settings))["extremes"]
    added = (numbers - unwarmed).at["intensity_change", "value"]
    assert added == pytest.approx(3 * GMST[2021], abs=0.1)
    assert numbers.at["probability_ratio", "high"] < 1
    periods = tables["warmer"].query("quantity == 'return_period'")["value"]
    assert periods.is_monotonic_increasing
    assert periods.iloc[0] > numbers.at["return_period", "value"]


def test_a_southern_summer_counts_to_the_year_it_ends_in(tmp_path):
    weather = daily(4, warmest_day=15)
    weather["2019-12-30":"2020-01-01"] = 45
    place = {"heat": {"lat": -34, "lon": 151}}
    for months in ("summer", None):
        target = {"days": 3, "months": months}
        _, prepared = prepare(study_of(tmp_path, weather, sites=place, target=target, event=2020))
        assert prepared.magnitude == 45


def test_the_default_event_is_the_latest_that_all_data_reach(tmp_path):
    tables = tables_of(study_of(tmp_path, daily(0), gmst=GMST.loc[:2022]))
    assert tables["fits"].at[0, "event"] == 2022
    assert "2023-2024 are not complete enough" in " ".join(tables["notes"]["note"])


def test_the_cooler_climate_is_that_of_1880_to_1899(tmp_path):
    _, prepared = prepare(study_of(tmp_path, daily(0), gmst=GMST + 13.7, event=2010))
    assert prepared.change == pytest.approx(GMST.loc[2008:2011].mean(), abs=1e-3)


def test_years_can_leave_the_event_out_of_the_fit(tmp_path):
    _, prepared = prepare(study_of(tmp_path, daily(0), years="1961-2020", event=2023))
    assert list(prepared.record.extremes.index) == list(range(1961, 2021))


def test_a_covariate_that_follows_the_warming_is_named_and_can_be_detrended(tmp_path):
    gmst, months = GMST.loc[1900:], pd.date_range("1900", "2024-12", freq="MS", name="date")
    swing = pd.Series(np.random.default_rng(0).normal(size=len(gmst)), gmst.index)
    index = (swing + 2.5 * gmst)[months.year].set_axis(months)
    index.rename("nino").to_csv(tmp_path / "enso.csv")
    document = study_of(tmp_path, maxima(gmst, 0, slope=2) + swing, event=2024)
    document["data"]["enso"] = {"use": "table", "path": str(tmp_path / "enso.csv")}

    held = tables_of(document | {"covariates": {"nino": {"data": "enso"}}})
    assert holds(held["parameters"].set_index("parameter").loc["slope_nino"], 1)
    assert held["extremes"].at["intensity_change", "high"] < 1.2
    assert "nino follows the global mean" in " ".join(held["notes"]["note"])
    freed = tables_of(document | {"covariates": {"nino": {"data": "enso", "detrend": True}}})
    assert holds(freed["extremes"].loc["intensity_change"], 2.4)


def test_the_checks_find_a_moved_station_and_a_false_value_but_pass_a_clean_record(tmp_path):
    clean = maxima(GMST.loc[1930:], 0)
    moved, false = clean + 3 * (clean.index.isin(range(1960, 1985))), clean.copy()
    false[1970] = 15

    def notes(values):
        return " ".join(tables_of(study_of(tmp_path, values))["notes"]["note"])

    assert notes(clean) == ""
    assert "Consecutive years" in notes(moved)
    assert "fits the years poorly" in notes(false)


@pytest.mark.parametrize("at_once", [10**7, 10**5])
def test_a_box_of_a_grid_is_its_area_weighted_mean(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(reading, "_VALUES_AT_ONCE", at_once)
    weather = daily(0, first=1990)
    offsets = xr.DataArray(
        [[0.0] * 3, [4.0] * 3, [9.0] * 3], {"lat": [10, 40, 70], "lon": [-30, 0, 30]}
    )
    grid = (weather.to_xarray() + offsets).assign_attrs(units="degC")
    grid.to_dataset(name="tasmax").to_netcdf(tmp_path / "grid.nc")
    document = study_of(tmp_path, weather, event=2020)
    document["data"]["station"] = {"use": "gridded", "path": str(tmp_path / "grid.nc")}
    with pytest.raises(DataError, match="on a grid"):
        prepare(document)
    _, prepared = prepare(document | {"sites": {"box": {"lat": [-5, 55], "lon": [-15, 15]}}}, "box")
    south, north = np.diff(np.sin(np.radians([-5, 25, 55])))
    assert prepared.magnitude == pytest.approx(
        weather["2020"].max() + 4 * north / (south + north), abs=0.01
    )


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (maxima(GMST.loc[2010:], 0), {}, r"station\.csv\): A fit needs 20 years, and only 15"),
        (
            maxima(GMST, 0).drop(2003),
            {"event": 2003},
            r"station\.csv\): There are no data for 2003",
        ),
        (
            maxima(GMST, 0),
            {"event": 2023, "gmst": GMST.loc[:2020]},
            r"gmst\.csv.*ends in 2020, before",
        ),
        (daily(0).resample("MS").mean(), {}, "tasmax is monthly"),
    ],
)
def test_data_that_cannot_answer_get_one_message(tmp_path, values, settings, message):
    with pytest.raises(DataError, match=message):
        prepare(study_of(tmp_path, values, **settings))


def test_a_covariate_must_reach_the_event(tmp_path):
    document = study_of(tmp_path, maxima(GMST, 0), event=2023, covariates={"nao": {"data": "nao"}})
    path = write_years(tmp_path / "nao.csv", maxima(GMST.loc[:2021], 1) - 35, "nao")
    document["data"]["nao"] = {"use": "table", "path": path}
    with pytest.raises(DataError, match="covariate nao ends in 2021, before the event of 2023"):
        prepare(document)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": {"months": [6, 8]}}, "every month of a season"),
        ({"target": {"months": "spring"}}, "no season"),
        ({"target": {"months": "summer"}}, "without `sites`"),
        ({"target": {"months": 7, "days": 40}}, "31 days holds no spell of 40"),
        ({"covariates": {"value": {"data": "gmst"}}}, "have a column 'value'"),
        ({"covariates": {"enso": {"data": "cpc"}}}, "covariates.enso.data: 'cpc' is not under"),
        ({"sites": {"box": {"lat": [50, 40], "lon": [0, 9]}}}, "south, north"),
    ],
)
def test_a_study_that_cannot_be_is_refused(tmp_path, settings, message):
    with pytest.raises(StudyError, match=message):
        load_studies(study_of(tmp_path, maxima(GMST, 0), **settings))
