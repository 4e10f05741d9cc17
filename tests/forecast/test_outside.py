from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from forecast.made_up import daily_world, data_of, evaluation_of, fits_of, red_noise, study
from swelter.errors import DataError
from swelter.forecast.fitting.outside import WITHIN_A_WEEK
from swelter.forecast.scoring.evaluation import evaluate
from swelter.forecast.steps import DAYS

HEADER = "region,lead,valid,temperature\n"
SMALL = {"leads": [1, 2], "predictors": [], "forecasters": ["ridge"]}


def with_table(folder, table, method="swelter", **options):
    path = folder / "theirs.csv"
    path.write_text(table if isinstance(table, str) else table.to_csv(index=False), "utf-8")
    outside = {"centre": {"path": path, "units": "degC"} | options}
    return study(method=method, outside=outside, **SMALL)


def as_issued(own, world=None, place="humid"):
    """Return the raw residuals at leads 1 and 2, by our day of issue."""
    data = data_of(own, [daily_world() if world is None else world])
    leads = {
        lead: data.outside_weeks("centre", place, lead, data.index, WITHIN_A_WEEK, raw=True)[0][
            :, 0
        ]
        for lead in (1, 2)
    }
    return pd.DataFrame(leads, data.steps.issued(data.index).strftime("%F")).dropna(how="all")


def mild():
    """Return a world whose normal is 10 degC all year."""
    world = daily_world()
    return world.assign(tas=10 + 1e-3 * (world["tas"] - 10))


def centre(first="1997", noise=(0.5, 1.5, 2.5)):
    """Return Monday's forecasts by a model that is good, but warm, most of all in winter."""
    weeks = daily_world()["tas"][:, 0].to_series().rolling(7).mean().shift(-6)
    issued, random = pd.date_range(first, "2005-12-01", freq="W-MON"), np.random.default_rng(1)
    tables = []
    for lead, spread in enumerate(noise, 1):
        valid = issued + pd.Timedelta(weeks=lead - 1)
        bias = lead + np.cos(2 * np.pi * valid.day_of_year / 365.25)
        made = weeks[valid].to_numpy() + bias + spread * random.normal(size=len(valid))
        tables.append(pd.DataFrame({"issued": issued, "valid": valid, "temperature": made}))
    return pd.concat(tables, ignore_index=True).assign(region="humid")


class TestLayingOut:
    @pytest.mark.parametrize(
        ("text", "units"),
        [
            (f"{HEADER}humid,1,2004-01-08,12.5\nfar,1,2004-01-08,3\n", "degC"),
            ("\ufeffRegion;Lead;Valid;Temperature\r\nhumid;1;2004-01-08;285,65\r\n;;;\r\n", "K"),
            (f"Ours\n\n{HEADER}HUMID ,1,8 Jan 2004,12.5\nhumid,1,15 Jan 2004,-999\n", "degC"),
            ("region,issued,valid,anomaly\nhumid,2004-01-08,2004-01-08,2.5\n", None),
        ],
    )
    def test_values_become_residuals_from_our_trend(self, tmp_path, text, units):
        laid = as_issued(with_table(tmp_path, text, "paper", units=units), mild())
        assert laid[1].to_dict() == {"2004-01-08": pytest.approx(2.5, abs=0.01)}

    def test_leads_count_back_in_the_papers_weeks_over_new_year(self, tmp_path):
        text = "region,lead,valid,anomaly\nhumid,2,2004-01-01,3\n"
        assert as_issued(with_table(tmp_path, text, "paper"))[2].to_dict() == {"2003-12-24": 3}

    def test_their_weeks_are_laid_on_ours_from_the_day_that_they_arrive(self, tmp_path):
        text = "region,lead,valid,anomaly\nhumid,1,2004-01-05,7\nhumid,2,2004-01-12,14\n"
        laid = as_issued(with_table(tmp_path, text, latency=1))
        assert laid[1].to_dict() == {f"2004-01-{5 + n:02}": 7 + n for n in range(1, 8)}
        assert laid[2].dropna().to_dict() == {f"2004-01-{day:02}": 14 for day in (6, 7, 8)}

    def test_daily_values_are_averaged_and_a_newer_issue_replaces_an_older(self, tmp_path):
        rows = [
            {"region": "humid", "issued": issued, "valid": day, "anomaly": day.day + offset}
            for issued, offset in (("2004-01-05", 0), ("2004-01-08", -10))
            for day in pd.date_range(issued, periods=14)
        ]
        laid = as_issued(with_table(tmp_path, pd.DataFrame(rows)))
        assert laid[1]["2004-01-05":"2004-01-09"].tolist() == [8, 9, 10, 1, 2]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (f"{HEADER}humid,1,2004-01-08,55", "45 K from the normal"),
            (f"{HEADER}humid,1,2004-01-08,0.4\nhumid,1,2004-01-15,-1.2", "look like anomalies"),
            (f"{HEADER}far,1,2004-01-08,12", "no forecast is for the regions humid"),
        ],
    )
    def test_what_would_be_scored_wrongly_is_refused(self, tmp_path, text, message):
        with pytest.raises(DataError, match=message):
            as_issued(with_table(tmp_path, text + "\n"), mild())

    def test_dates_that_end_their_weeks_are_told_from_the_observations(self, tmp_path):
        table = centre(noise=(0.3, 1))
        right = as_issued(with_table(tmp_path, table))
        table["valid"] += pd.Timedelta(days=7)
        with pytest.raises(DataError, match=r"7 days before their dates.*stamped: end"):
            as_issued(with_table(tmp_path, table))
        pd.testing.assert_frame_equal(as_issued(with_table(tmp_path, table, stamped="end")), right)

    def test_a_grid_is_averaged_over_a_region_or_interpolated_to_cells(self, tmp_path):
        lon = np.arange(0.0, 360, 2)
        coords = {"init": pd.to_datetime(["2004-01-08"]), "lead": [1], "lat": [48, 44.0, 40, 36]}
        anomaly = xr.DataArray(np.zeros((1, 1, 4, 180)) + (lon - 340) / 20, coords | {"lon": lon})
        anomaly.rename("anomaly").to_netcdf(path := tmp_path / "grid.nc")
        box = {"humid": {"lat": [38, 46], "lon": [-15, -9]}}
        own = study(outside={"centre": {"path": path, "regions": box}}, **SMALL)
        assert as_issued(own)[1]["2004-01-08"] == pytest.approx(0.4)
        with pytest.raises(DataError, match="does not say where 'humid' lies"):
            as_issued(study(outside={"centre": {"path": path}}, **SMALL))

        response = {"variable": "ts", "grid": True, "regions": None, "components": 2}
        own = study(response=response, outside={"centre": {"path": path}}, **SMALL)
        data, steps = data_of(own, [daily_world()]), DAYS.of(["2004-01-07"])
        (cells,), _ = data.outside_weeks("centre", "grid", 1, steps, (0, 0), raw=True)
        np.testing.assert_allclose(cells, (data.where()["lon"] + 20) / 20, atol=1e-6)


@cache
def our_fits():
    """Return our own fits, which no outside forecast changes."""
    return fits_of(
        study(outside={"centre": {"path": "unread"}}, **SMALL),
        data_of(study(**SMALL), [daily_world()]),
    )


def evaluated(folder, table, **options):
    own = with_table(folder, table, **options)
    data = data_of(own, [daily_world()])
    return evaluate(data, "humid", our_fits(), own), data


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return evaluated(tmp_path_factory.mktemp("plain"), centre())


class TestCorrectingAndBlending:
    def test_its_bias_goes_and_all_models_are_scored_on_its_weeks(self, plain):
        shared = plain[0].tables["outside"].set_index(["model", "lead"])
        np.testing.assert_allclose(shared.loc["centre-raw", "bias"], [1, 2], atol=0.3)
        assert (shared.loc["centre", "bias"].abs() < 0.3).all()
        assert shared.loc[("blend", 1), "rmse"] < 0.58
        assert shared.loc[("blend", 2), "rmse"] < shared.loc[("centre", 2), "rmse"]
        assert shared.loc[["blend", "centre"], "interval_coverage"].between(0.82, 0.97).all()
        assert set(shared.xs(1, level="lead")["weeks"]) == {100}
        assert "centre" not in set(plain[0].tables["skill"]["model"])

    def test_an_upgrade_is_followed_without_retraining(self, plain, tmp_path):
        table = centre()
        table.loc[table["issued"] >= "2004", "temperature"] += 1.5
        summers = [
            each.tables["forecasts"].query("model == 'centre' and '2005-06' < valid < '2005-09'")
            for each in (plain[0], evaluated(tmp_path, table)[0])
        ]
        left = summers[1]["forecast"] - summers[0]["forecast"]
        assert left.groupby(summers[0]["lead"]).mean().between(-0.1, 0.3).all()

    def test_an_older_issue_gets_less_weight_and_wider_intervals_and_is_named(
        self, plain, tmp_path
    ):
        table, day = centre(), pd.Timestamp("2005-06-20")
        made = {}
        for weeks_late in (0, 1, 3):
            arrived = table[table["issued"] <= day - pd.Timedelta(weeks=weeks_late)]
            data = data_of(with_table(tmp_path, arrived), [daily_world()])
            made[weeks_late] = plain[0].models[0][0].forecast(data, DAYS.of([day]) - 1)[0].iloc[0]
        rows = pd.DataFrame(made).T
        assert rows["status_centre"].tolist() == ["current", "late", "missing"]
        assert rows["issued_centre"].tolist()[:2] == ["2005-06-20", "2005-06-13"]
        assert (np.diff(rows["upper"] - rows["lower"]) > 0.3).all()
        assert (np.diff(rows["skill"]) < 0).all()

    def test_the_intervals_hold_at_every_age(self, plain):
        evaluation, data = plain
        made = evaluation.models[0][0].forecast(data, data.index)[0].query("valid < '2005-12'")
        inside = made["observed"].between(made["lower"], made["upper"])
        by_age = inside.groupby(made["issued"].dt.day_of_week).mean()
        assert by_age.between(0.84, 0.96).all()

    def test_without_an_issue_the_blend_is_our_own(self, tmp_path):
        table = centre()
        stopped = evaluated(tmp_path, table[table["valid"] < "2005"])[0]
        alone = evaluated(tmp_path, table, blend=False)[0]
        made, own = (e.tables["forecasts"].query("model == 'blend'") for e in (stopped, alone))
        late, numbers = own["issued"] > "2005-01-15", ["forecast", "lower", "p_hot"]
        pd.testing.assert_frame_equal(made[late][numbers], own[late][numbers])
        assert set(made[late]["status_centre"]) == {"missing"}
        assert (made["forecast"] != own["forecast"])[own["issued"] < "2004-12"].all()

    @pytest.mark.parametrize("day", ["2003-12-26", "2005-03-05"])
    def test_what_had_not_arrived_changes_nothing_that_was_issued(self, tmp_path, day):
        made = []
        for change in (0, 3):
            table, world = centre(), daily_world()
            table["temperature"] += change * (table["issued"] + pd.Timedelta(days=2) > day)
            world["tas"] = world["tas"] - change * (world["time"] >= pd.Timestamp(day))
            outside = with_table(tmp_path, table, latency=2).model_dump(include={"outside", "data"})
            own = study(**outside, **SMALL, events={"warm": {"above": 15}})
            forecasts = evaluation_of(own, data_of(own, [world])).tables["forecasts"]
            issued = forecasts.filter(regex="^(?!observed|crps|came_)")
            made.append(issued.set_index(["issued", "model", "lead"]).sort_index())
        differs = ((made[0] != made[1]) & made[0].notna()).any(axis=1).groupby("issued").any()
        assert not differs[:day].any()
        assert differs[day:][2:].all()

    def test_a_table_of_the_test_years_alone_is_corrected_as_it_goes_but_not_blended(
        self, tmp_path
    ):
        evaluation = evaluated(tmp_path, centre("2004"))[0]
        assert (evaluation.tables["outside"].query("model == 'centre'")["bias"].abs() < 0.5).all()
        assert not evaluation.tables["models"].query("model == 'centre'")["blend_weight"].any()
        assert "to be weighed in the blend" in evaluation.notes[0]

    def test_two_centres_are_blended_together_and_each_stands_in_for_the_other(self, tmp_path):
        outside = {}
        for name, seed, last in (("a", 2, "2005-03"), ("b", 3, "2005-09")):
            table = centre(noise=(0, 0))
            table["temperature"] += np.random.default_rng(seed).normal(size=len(table))
            table[table["issued"] < last].to_csv(tmp_path / f"{name}.csv", index=False)
            outside[name] = {"path": tmp_path / f"{name}.csv", "units": "degC"}
        own = study(outside=outside, issue="monday", **SMALL)
        made = evaluation_of(own, data_of(own, [daily_world()])).tables["forecasts"]
        made = made.query("model == 'blend' and lead == 1").set_index("issued")
        both, one = made[:"2005-02"], made["2005-04":"2005-08"]
        assert np.std(both["forecast"] - both["observed"]) < 0.8
        assert (set(one["status_a"]), set(one["status_b"])) == ({"missing"}, {"current"})


def test_a_grid_gains_from_an_outside_grid(tmp_path):
    random, time = np.random.default_rng(0), pd.date_range("1990", "2005-12-31", unit="ns")
    coords = {"time": time, "lat": [40.0, 41], "lon": [10.0, 11]}
    tas = xr.DataArray(10 + 3 * red_noise(random, (len(time), 2, 2), 0.7), coords, name="tas")
    weeks = (
        tas.rolling(time=7)
        .mean()
        .shift(time=-6)
        .sel(time=pd.date_range("1997", "2005-12", freq="W-MON"))
    )
    theirs = (weeks + 2 + 0.3 * random.normal(size=weeks.shape)).expand_dims(lead=[1])
    theirs.assign_attrs(units="degC").to_netcdf(tmp_path / "grid.nc")
    own = study(
        response={"grid": True, "regions": None, "components": 2},
        outside={"centre": {"path": tmp_path / "grid.nc"}},
        **SMALL | {"leads": 1},
    )
    shared = evaluation_of(
        own, data_of(own, [tas.assign_attrs(units="degC").to_dataset()]), "grid"
    ).tables["outside"]
    rmse = shared.set_index("model")["rmse"]
    assert rmse["blend"] < 0.35 < 1.5 < min(rmse["centre-raw"], rmse["ridge"])
