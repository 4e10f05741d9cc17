"""Events, the mean of weeks 3 and 4, and the drifting normal, on red noise with known truth."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from forecast.made_up import data_of, evaluation_of, red_noise, study

YEARS = {"train": "1950-1989", "validation": "1990-1992", "test": "1993-2032"}
TIME, MEMORY = pd.date_range("1950", "2032-12-31", unit="ns"), 0.9
NOISE = pd.Series(3 * red_noise(np.random.default_rng(0), len(TIME), MEMORY), TIME)
EVENTS = {"spell": {"above": 22, "days": 3}, "cool": {"below": 15}, "never": {"above": 50}}


def evaluated(tas, **changes):
    own = study(years=YEARS, predictors=[], forecasters=["ridge"], **changes)
    world = xr.Dataset({"tas": ("time", tas, {"units": "degC"})}, {"time": TIME})
    return evaluation_of(own, data_of(own, [world])).tables


@pytest.fixture(scope="module")
def tables():
    return evaluated((20 + NOISE).round(), leads=[1, 3, 4], events=EVENTS)


def test_an_events_probability_is_that_of_simulated_futures_though_degrees_are_whole(tables):
    made = tables["forecasts"].query("model == 'blend' and lead == 1")
    random, eve = np.random.default_rng(1), NOISE[made["issued"] - pd.Timedelta(days=1)].to_numpy()
    day, days = eve[:, None], []
    for _ in range(7):
        day = MEMORY * day + 3 * np.sqrt(1 - MEMORY**2) * random.normal(size=(len(eve), 400))
        days.append((20 + day).round())
    truth = {"spell": np.sum(np.greater(days, 22), 0) >= 3, "cool": np.min(days, 0) < 15}
    for name, futures in truth.items():
        miss = made[f"p_{name}"] - futures.mean(axis=1)
        assert abs(miss.mean()) < 0.015
        assert miss.abs().mean() < 0.045


def test_its_brier_skill_is_against_its_usual_chance(tables):
    made = tables["forecasts"].query("model == 'blend' and lead == 1")
    days_above = ((20 + NOISE).round() > 22).rolling(7).sum().shift(-6)
    came = days_above[made["valid"]].to_numpy() >= 3
    np.testing.assert_array_equal(made["came_spell"], came)
    assert made["usual_spell"].mean() == pytest.approx(came.mean(), abs=0.04)
    brier = [np.mean((made[name] - came) ** 2) for name in ("p_spell", "usual_spell")]
    skill = tables["skill"].set_index(["model", "lead"])
    assert skill.loc[("blend", 1), "brier_skill_spell"] == pytest.approx(1 - brier[0] / brier[1])
    assert skill.loc["climatology", "brier_skill_spell"].abs().max() < 0.01
    assert skill["brier_skill_never"].isna().all()
    bins = tables["reliability"].query(
        "model == 'blend' and event == 'spell' and lead == 1 and count > 150"
    )
    np.testing.assert_allclose(bins["frequency"], bins["probability"], atol=0.07)


def test_the_mean_of_weeks_3_and_4_has_its_own_terciles_and_intervals(tables):
    made = tables["forecasts"].query("model == 'blend'").set_index(["lead", "issued"])
    third = made.loc[3].dropna(subset="fortnight_observed")
    for name in ("forecast", "observed", "normal"):
        mean = (made.loc[3, name] + made.loc[4, name]).dropna() / 2
        np.testing.assert_allclose(third.loc[mean.index, f"fortnight_{name}"], mean, atol=1e-5)
    came = (third["fortnight_observed"] < third["fortnight_below"]).mean()
    assert came == pytest.approx(1 / 3, abs=0.04)
    narrower = (third["fortnight_above"] - third["fortnight_below"]) / (
        third["above"] - third["below"]
    )
    assert narrower.mean() == pytest.approx(0.905, abs=0.05)  # by the noise's autocorrelation
    scores = tables["fortnight"].iloc[0]
    assert scores["interval_coverage"] == pytest.approx(0.9, abs=0.025)
    assert abs(scores["rpss"]) < 0.03


def test_the_normal_follows_summers_that_warm_beyond_the_trend():
    warmer = 1.5 * (TIME.year >= 1993) * TIME.month.isin(range(5, 10))
    hot = {}
    for drift in (True, False):
        made = evaluated(20 + NOISE / 2 + warmer, leads=4, drift=drift)["forecasts"]
        summer = made[(made["model"] == "blend") & made["valid"].dt.month.isin([6, 7, 8])]
        hot[drift] = (summer["observed"] >= summer["hot"]).mean() - summer["p_hot"].mean()
    assert hot[False] > 0.15
    assert abs(hot[True]) < 0.7 * hot[False]
