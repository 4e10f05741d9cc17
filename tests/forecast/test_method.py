import numpy as np
import pandas as pd
import pytest

from forecast.made_up import (
    daily_world,
    forecasts_of,
    problem_of,
    record_of,
    red_noise,
    study,
    weekly_record,
)
from swelter.climate.weekly import first_day
from swelter.data.reading import read_source
from swelter.errors import DataError
from swelter.forecasting.blend import blend_weights
from swelter.forecasting.intervals import half_widths
from swelter.forecasting.selection import climb, correlation_groups, select
from swelter.forecasting.skill import skill_table
from swelter.forecasting.tuning import score, tune
from swelter.study.load import load_studies
from swelter_plugins.forecasters.eesn import Eesn
from swelter_plugins.forecasters.random_forest import RandomForest
from swelter_plugins.forecasters.ridge import Ridge

LONG = {"train": "1960-1989", "validation": "1990-1997", "test": "1998-2037"}
WEEKS = 78 * 52
ISSUED = ["region", "lead", "model", "issued", "valid", "forecast", "lower", "upper"]


class TestNothingLeaks:
    @pytest.fixture(scope="class")
    @staticmethod
    def original():
        return forecasts_of(study(), record_of(study(), 2 * [daily_world()]))

    # The first is before the test years: their first forecasts are issued in December.
    @pytest.mark.parametrize("day", ["2003-12-17", "2004-01-01", "2005-03-16"])
    def test_changing_data_from_a_day_on_changes_no_forecast_issued_by_then(self, original, day):
        world, other = daily_world(), 1.5 * daily_world(seed=1)
        other["ts"][:, 0, 0] = np.nan
        changed = world.where(world.time < pd.Timestamp(day), other)
        again = forecasts_of(study(), record_of(study(), 2 * [changed]))
        before = original["issued"] <= day
        assert set(original["model"][before]) == set(original["model"])
        pd.testing.assert_frame_equal(
            again[before][ISSUED], original[before][ISSUED], check_exact=True
        )
        after = ~before & (original["model"] != "climatology")
        assert (again["forecast"] != original["forecast"])[after].mean() > 0.9

    @pytest.mark.parametrize("lead", [1, 4, 8])
    def test_each_fold_learns_only_what_is_known_when_it_first_forecasts(self, lead):
        problem = problem_of(study(), record_of(study(), 2 * [daily_world()]))
        folds, validation = problem.folds(lead), problem.validation(lead)
        years = first_day(problem.record.weeks + lead).year
        assert len(folds) == 5
        assert all(fold.stop - 1 + lead < fold.scored.start for fold in [*folds, validation])
        assert years[folds[-1].scored].max() == 2000
        assert set(years[validation.scored]) == {2001, 2002, 2003}

    def test_a_forecast_is_issued_the_day_after_its_data_and_persistence_repeats_them(
        self, original
    ):
        tas = daily_world()["tas"].sel(site="humid")
        rows = original.query(
            "model == 'persistence' and issued.dt.date.astype('str') == '2004-03-04'"
        ).set_index("lead")
        assert rows["valid"].dt.strftime("%F").to_dict() == {1: "2004-03-04", 3: "2004-03-18"}
        observed = tas.sel(time=slice("2004-03-18", "2004-03-24")).mean().item()
        assert rows["observed_temperature"][3] == pytest.approx(observed, abs=1e-4)
        latest = original["observed"][original["valid"] == "2004-02-26"].iloc[0]
        np.testing.assert_allclose(rows["forecast"], latest, atol=1e-5)


@pytest.fixture(scope="module")
def planted():
    """Three views of a slow driver, which acts two weeks later, among 20 series of noise."""
    random = np.random.default_rng(0)
    driver = red_noise(random, WEEKS, 0.6)
    views = {
        f"view{n}": sign * driver + 0.3 * random.normal(size=WEEKS)
        for n, sign in enumerate([1, -1, 1])
    }
    noise = {f"noise{n}": red_noise(random, WEEKS, 0.8) for n in range(20)}
    residual = np.roll(driver, 2) + random.normal(size=WEEKS)
    long = study(years=LONG)
    return problem_of(long, weekly_record(long, residual, **noise, **views))


class TestSelection:
    # A forest fits some noise, and the years that ranked the groups then favour the luckiest.
    @pytest.mark.parametrize(
        ("forecaster", "noise_allowed"), [(Ridge(), 0), (Eesn(members=4), 0), (RandomForest(), 4)]
    )
    def test_it_keeps_the_planted_group_and_drops_noise(self, planted, forecaster, noise_allowed):
        groups = correlation_groups(planted, 0.6)
        selected = select(planted, forecaster, 2, groups, 0.01)
        kept = selected.importance.query("selected")["features"].tolist()
        assert len(groups) == 22
        assert kept[0] == "view0;view1;view2"
        assert len(kept) - 1 <= noise_allowed
        assert {planted.names[c] for c in selected.columns} == set(";".join(kept).split(";"))
        first, second = selected.importance["importance"][:2]
        assert first > 10 * second

    def test_the_ladder_finds_the_fewest_within_the_tolerance_without_trying_all(self):
        curve, kept = climb(lambda n: 1 + max(20 - n, 0) * 0.004 + max(n - 20, 0) * 1e-3, 500, 0.01)
        assert curve[kept] <= 1.01 * min(curve.values()) < curve[kept - 1]
        assert min(curve.values()) < 1.003
        assert len(curve) < 20


def test_tuning_gives_each_lead_its_best_candidate(planted):
    # Only a network that looks back can see, at lead 1, what acts after two weeks.
    eesn = Eesn(members=3, lags=[0, 1], units=100, spectral_radius=0.1, input_scale=1)
    tuned = tune(planted, eesn, [1, 2], trials=6)
    assert tuned.settings == {1: {"lags": 1}, 2: {"lags": 0}}
    listed = tuned.trials.query("settings == 'lags=1'")["rmse"]
    np.testing.assert_allclose(listed, score(planted, eesn.replace(lags=1), [1, 2]))


def test_weighting_extremes_trades_the_overall_error_for_theirs():
    random = np.random.default_rng(1)
    residual, scores = red_noise(random, WEEKS, 0.5), {}
    for weight in (1, 5):
        long = study(years=LONG, leads=1, forecasters=["ridge"], extreme_weight=weight)
        forecasts = forecasts_of(long, weekly_record(long, residual)).dropna()
        scores[weight] = skill_table(forecasts, 0).set_index("model").loc["blend"]
    assert scores[5]["rmse_extreme"] < 0.95 * scores[1]["rmse_extreme"]
    assert scores[5]["rmse"] > scores[1]["rmse"]


def test_the_blend_finds_a_planted_mixture_and_gives_no_negative_weight():
    random = np.random.default_rng(0)
    good, other, noise = random.normal(size=(3, 5000))
    target = 0.5 * good + 0.2 * other + 0.3 * noise
    forecasts = np.column_stack([good, other, -target, np.zeros(5000)])
    shares = blend_weights(forecasts, target, np.ones(5000))
    np.testing.assert_allclose(shares, [0.5, 0.2, 0, 0.3], atol=0.02)


class TestIntervals:
    def test_the_quantile_is_the_conformal_one_of_the_errors_known_by_then(self):
        errors = pd.Series([*range(-1, -20, -1), 100.0], range(101, 121))
        widths = half_widths(errors, np.array([108, 109, 119, 120]), 0.9)
        assert widths.tolist() == [np.inf, 9, 18, 19]

    def test_they_cover_every_season_when_winter_is_three_times_as_variable(self):
        long = study(years=LONG, leads=2, forecasters=["damped-persistence"])
        spread = 2 + np.cos(2 * np.pi * np.arange(WEEKS) / 52)
        record = weekly_record(long, spread * red_noise(np.random.default_rng(2), WEEKS, 0.5))
        skill = skill_table(forecasts_of(long, record).dropna(), 0)
        np.testing.assert_allclose(skill["interval_coverage"], 0.9, atol=0.02)
        assert skill.filter(regex="coverage_(djf|mam|jja|son)").stack().between(0.83, 0.96).all()


class TestGaps:
    def test_a_week_without_a_temperature_issues_nothing_and_is_counted(self):
        world, simple = daily_world(), study(forecasters=["ridge"], leads=1)
        world["tas"].loc["2004-03-04":"2004-03-10"] = np.nan
        world["ts"].loc["1995-03-05":"1995-03-18"] = np.nan
        record = record_of(simple, 2 * [world])
        forecasts = forecasts_of(simple, record).query("model == 'blend'").set_index("issued")
        assert pd.Timestamp("2004-03-11") not in forecasts.index
        assert np.isnan(forecasts["observed"]["2004-03-04"])
        predictors, temperature = record.check(simple.years)
        assert predictors.startswith("2 train weeks lack a predictor")
        assert temperature.endswith("1 in humid.")

    @pytest.mark.parametrize(
        ("variable", "message"),
        [("tas", "'humid' has no week in 2005"), ("ts", r"'ts\.sea\.mean' is missing in 50%")],
    )
    def test_years_that_the_data_do_not_reach_are_refused(self, variable, message):
        world = daily_world()
        world[variable].loc["2005":] = np.nan
        with pytest.raises(DataError, match=f"years.test: .*{message}"):
            record_of(study(), 2 * [world]).check(study().years)


def test_baselines_on_the_pacific_data_match_the_reference_values(real_data):
    file = real_data.parent / "studies" / "pacific.yaml"
    pacific = load_studies(file, ["forecasters=[climatology]"])["base"]
    needs = map(pacific.need, pacific.series())
    record = record_of(
        pacific, [read_source(pacific.data[n.data], n.request, n.data) for n in needs]
    )
    assert record.predictors.shape == (40 * 52, 6 + 21)
    forecasts = pd.concat(forecasts_of(pacific, record, region) for region in record.residuals)
    rmse = skill_table(forecasts.dropna(), 0).pivot_table("rmse", "model", "lead")
    np.testing.assert_allclose(rmse.loc["climatology"], 2.91, atol=0.05)
    np.testing.assert_allclose(rmse.loc["persistence"], [3.18, 3.77, 3.91, 3.94], atol=0.05)
