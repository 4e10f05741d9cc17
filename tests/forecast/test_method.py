from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from forecast.made_up import (
    daily_world,
    data_of,
    forecasts_of,
    paper,
    read_data,
    red_noise,
    study,
    training_of,
    weekly_data,
)
from swelter.errors import DataError
from swelter.extension import Forecaster
from swelter.forecast.fitting.refit import refit
from swelter.forecast.fitting.selection import correlation_groups, search_group_count, select
from swelter.forecast.fitting.tuning import score, tune
from swelter.forecast.fitting.weighting import blend_weights
from swelter.forecast.scoring.skill import skill_table
from swelter.forecast.steps import DAYS
from swelter.study.load import load_studies
from swelter_plugins.forecasters.eesn import Eesn
from swelter_plugins.forecasters.random_forest import RandomForest
from swelter_plugins.forecasters.ridge import Ridge

LONG = {"train": "1960-1989", "validation": "1990-1997", "test": "1998-2037"}
WEEKS = 78 * 52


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
    long = paper(years=LONG)
    return training_of(long, weekly_data(long, residual, **noise, **views))


class TestSelection:
    # A forest fits some noise, and the years that ranked the groups then favour the luckiest.
    @pytest.mark.parametrize(
        ("forecaster", "noise_allowed"), [(Ridge(), 0), (Eesn(members=4), 0), (RandomForest(), 4)]
    )
    def test_it_keeps_the_planted_group_and_drops_noise(self, planted, forecaster, noise_allowed):
        groups = correlation_groups(planted, paper().selection)
        selected = select(planted, forecaster, 2, groups, paper().selection)
        kept = selected.importance.query("selected")["features"].tolist()
        assert len(groups) == 22
        assert kept[0] == "view0;view1;view2"
        assert len(kept) - 1 <= noise_allowed
        assert {planted.names[c] for c in selected.columns} == set(";".join(kept).split(";"))
        first, second = selected.importance["importance"][:2]
        assert first > 10 * second

    def test_by_default_the_response_stays_and_no_noise_is_added_to_it(self, planted):
        rule = study().selection
        for lead, added in ((2, ["view0;view1;view2"]), (8, [])):
            selected = select(
                planted, RandomForest(), lead, correlation_groups(planted, rule), rule
            )
            kept = set(selected.importance.query("selected")["features"])
            assert kept == {"response.humid.residual", *added}

    def test_the_ladder_finds_the_fewest_within_the_tolerance_without_trying_all(self):
        curve, kept = search_group_count(
            lambda n: 1 + max(20 - n, 0) * 0.004 + max(n - 20, 0) * 1e-3, 500, 0.01
        )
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
        long = paper(years=LONG, leads=1, forecasters=["ridge"], extreme_weight=weight)
        forecasts = forecasts_of(long, weekly_data(long, residual)).dropna()
        scores[weight] = skill_table(forecasts, 0).set_index("model").loc["blend"]
    assert scores[5]["rmse_extreme"] < 0.95 * scores[1]["rmse_extreme"]
    assert scores[5]["rmse"] > scores[1]["rmse"]


def test_the_blend_finds_a_planted_mixture_and_gives_no_negative_weight():
    random = np.random.default_rng(0)
    good, other, noise = random.normal(size=(3, 5000))
    target = 0.5 * good + 0.2 * other + 0.3 * noise
    forecasts = np.column_stack([good, other, -target, np.zeros(5000)])
    shares = blend_weights(forecasts, target, np.ones(5000), np.full(4, 0.25), 20 / 5000)
    np.testing.assert_allclose(shares, [0.5, 0.2, 0, 0.3], atol=0.02)


def test_the_blend_shares_alike_between_forecasters_that_the_data_cannot_tell_apart():
    signal, noise, *own = np.random.default_rng(0).normal(size=(4, 1000))
    forecasts = np.column_stack([0.2 * signal + 0.01 * each for each in own])
    free, drawn = (
        blend_weights(forecasts, 0.2 * signal + noise, np.ones(1000), np.full(2, 0.5), pull)
        for pull in (0, 20 / 1000)
    )
    assert free.max() > 0.9
    assert drawn.max() < 0.55


class TestIntervals:
    def test_they_cover_every_season_when_winter_is_three_times_as_variable(self):
        long = paper(years=LONG, leads=2, forecasters=["damped-persistence"])
        spread = 2 + np.cos(2 * np.pi * np.arange(WEEKS) / 52)
        data = weekly_data(long, spread * red_noise(np.random.default_rng(2), WEEKS, 0.5))
        skill = skill_table(forecasts_of(long, data).dropna(), 0)
        np.testing.assert_allclose(skill["interval_coverage"], 0.9, atol=0.02)
        assert skill.filter(regex="coverage_(djf|mam|jja|son)").stack().between(0.83, 0.96).all()


class TestGaps:
    @pytest.mark.parametrize("method", ["swelter", "paper"])
    def test_a_week_without_a_temperature_issues_nothing_and_is_counted(self, method):
        world, simple = daily_world(), study(method=method, forecasters=["ridge"], leads=1)
        world["tas"].loc["2004-03-04":"2004-03-10"] = np.nan
        world["ts"].loc["1995-03-05":"1995-03-18"] = np.nan
        data = data_of(simple, 2 * [world])
        forecasts = forecasts_of(simple, data).query("model == 'blend'").set_index("issued")
        assert pd.Timestamp("2004-03-11") not in forecasts.index
        assert np.isnan(forecasts["observed"]["2004-03-04"])
        predictors, temperature = data.check(simple.years)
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
            data_of(study(), 2 * [world]).check(study().years)


class TestTheLatestDays:
    def test_the_inputs_are_the_last_days_and_their_means_and_each_by_season(self):
        world = daily_world()
        world["ts"].loc["2004-02-29"] = np.nan  # as a calendar without leap days has it
        data = data_of(study(), 2 * [world])
        step, series = DAYS.of(["2004-03-01"]), data.predictors["ts.sea.mean"]
        (found,) = data.inputs(["ts.sea.mean"], step, study().inputs)
        past = series.loc[: step[0]].to_numpy()
        plain = np.array([past[-1], past[-3], *(np.nanmean(past[-n:]) for n in (3, 7, 30))])
        angle = 2 * np.pi * 61 / 365.25
        expected = np.r_[plain, plain * np.cos(angle) / 2, plain * np.sin(angle) / 2]
        np.testing.assert_allclose(found, expected, atol=1e-6)

    def test_red_noise_is_forecast_nearly_as_well_as_theory_allows(self):
        """The best forecast of an AR(1) process needs its last day, which a week's mean hides."""
        time, memory = pd.date_range("1960", "2037-12-31", unit="ns"), 0.8
        tas = ("time", red_noise(np.random.default_rng(0), len(time), memory), {"units": "degC"})
        world, rmse = xr.Dataset({"tas": tas}, {"time": time}), {}
        for method in ("swelter", "paper"):
            own = study(method=method, years=LONG, leads=1, predictors=[], forecasters=["ridge"])
            blend = forecasts_of(own, data_of(own, [world])).query("model == 'blend'").dropna()
            rmse[method] = np.std(blend["forecast"] - blend["observed"])
        days = np.arange(1, 8)
        variance = np.mean(memory ** np.abs(np.subtract.outer(days, days)))
        best = np.sqrt(variance - np.mean(memory**days) ** 2)
        assert rmse["swelter"] == pytest.approx(best, rel=0.04)
        from_week = np.mean(memory ** np.subtract.outer(days + 7, days)) ** 2 / variance
        assert rmse["paper"] == pytest.approx(np.sqrt(variance - from_week), rel=0.04)

    def test_a_forecaster_of_only_fit_and_predict_learns_them_from_every_day(self):
        seen = []

        class Plain(Forecaster):
            name: ClassVar[str] = "plain"

            def fit(self, inputs, target, weights, seed):
                seen.append((inputs, target[weights > 0]))
                return {"slopes": np.linalg.lstsq(inputs[weights > 0], target[weights > 0])[0]}

            def predict(self, state, inputs):
                return inputs @ state["slopes"]

        own = study(issue="friday", predictors=[])
        training = training_of(own, data_of(own, [daily_world()]))
        fit = refit(training, Plain(), 1, np.array([0]))
        final = seen[-len(fit.states) :]
        assert [inputs.shape[1] for inputs, _ in final] == 7 * [15]
        # Between them, the seven fits' last days are every day, once.
        last_days = np.column_stack([inputs[2:, 0] for inputs, _ in reversed(final)]).ravel()
        daily = training.data.predictors.loc[training.steps[2] - 6 :, "response.humid.residual"]
        np.testing.assert_allclose(last_days, daily[: len(last_days)], atol=1e-6)

    def test_forecasts_are_issued_on_the_weekday_that_is_asked(self):
        own = study(issue="thursday", forecasters=["ridge"])
        made = forecasts_of(own, data_of(own, 2 * [daily_world()])).query("model == 'blend'")
        assert set(made["issued"].dt.day_name()) == {"Thursday"}
        assert ((made["valid"] - made["issued"]).dt.days == 7 * (made["lead"] - 1)).all()
        week = made.query("lead == 3").set_index("valid").loc["2004-12-30"]
        observed = daily_world()["tas"].sel(time=slice("2004-12-30", "2005-01-05")).mean()
        assert week["observed_temperature"] == pytest.approx(observed.item(), abs=1e-4)


class TestOnThePacificData:
    @staticmethod
    def study(real_data, *overrides):
        return load_studies(real_data.parent / "studies" / "pacific.yaml", overrides)["base"]

    def test_the_papers_method_gives_the_first_releases_forecasts(self, real_data):
        """The values are those of commit bb97529."""
        pacific = self.study(real_data, "method=paper", "forecasters=[ridge]", "leads=1")
        made = forecasts_of(pacific, read_data(pacific), "r3").query("model == 'ridge'").dropna()
        week = made.set_index("issued").loc["2017-07-02", ["forecast", "lower"]]
        assert week.tolist() == pytest.approx([-0.71398, -2.88071], abs=2e-5)
        scores = skill_table(made, 0).loc[0, ["rmse", "skill_low"]]
        assert scores.tolist() == pytest.approx([2.422619, 0.063466], abs=2e-6)

    def test_the_baselines_match_the_reference_values(self, real_data):
        pacific = self.study(real_data, "method=paper", "forecasters=[climatology]")
        data = read_data(pacific)
        assert data.predictors.shape == (40 * 52, 6 + 21)
        forecasts = pd.concat(forecasts_of(pacific, data, region) for region in data.places)
        rmse = skill_table(forecasts.dropna(subset="observed"), 0).pivot_table(
            "rmse", "model", "lead"
        )
        np.testing.assert_allclose(rmse.loc["climatology"], 2.91, atol=0.05)
        np.testing.assert_allclose(rmse.loc["persistence"], [3.18, 3.77, 3.91, 3.94], atol=0.05)
