import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from forecast.made_up import evaluation_of, paper, red_noise, weekly_data
from swelter.climate.weekly import first_day
from swelter.forecast.fitting.distribution import outlook
from swelter.forecast.report.findings import format_group, leading_groups, skill_findings
from swelter.forecast.scoring.skill import (
    resampled_skill,
    skill_table,
    tail_squared_error,
    with_verdicts,
)


def forecasts(forecast, observed, **columns):
    weeks = first_day(2000 * 52 + np.arange(len(observed)))
    fixed = {"region": "r", "lead": 1, "model": "blend", "valid": weeks, "cold": -1.0, "warm": 1.0}
    fixed |= {"below": -0.5, "above": 0.5, "hot": 1.3, "crps": 1.0}
    fixed |= {"p_below": 1 / 3, "p_above": 1 / 3, "p_hot": 0.1}
    table = pd.DataFrame({"forecast": forecast, "observed": observed} | fixed | columns)
    return table.assign(lower=table["forecast"] - 1.5, upper=table["forecast"] + 1.5)


def test_scores_of_a_case_worked_by_hand():
    row = skill_table(forecasts([0.0, 1, -1, 0.5], [0.0, 3, -2, 0.5]), 0).iloc[0]
    assert row["rmse"] == pytest.approx((5 / 4) ** 0.5)
    assert row["rmse_extreme"] == pytest.approx((5 / 2) ** 0.5)
    assert row["skill"] == pytest.approx(1 - (5 / 13.25) ** 0.5)
    assert row[["interval_coverage", "bias", "extreme_weeks"]].tolist() == [0.75, -0.25, 2]


@pytest.mark.parametrize(("forecast", "observed"), [(0, 3), (3, 0), (-2, 2), (1.5, 4), (0.2, -0.7)])
def test_the_tail_error_is_the_squared_error_gathered_beyond_the_thresholds(forecast, observed):
    def beyond(threshold):
        return 2 * (observed - threshold) * (not -1 <= threshold <= 1.2)

    expected = quad(beyond, forecast, observed, points=[-1, 1.2])[0]
    assert tail_squared_error(forecast, observed, -1, 1.2) == pytest.approx(expected)


def test_exaggeration_wins_on_observed_extremes_but_loses_on_the_tails():
    signal, noise = np.random.default_rng(0).normal(size=(2, 1500)) * [[0.6], [0.8]]
    honest, loud = (skill_table(forecasts(k * signal, signal + noise), 0).iloc[0] for k in (1, 2))
    assert loud["rmse_extreme"] < honest["rmse_extreme"]
    assert loud["rmse_tails"] > honest["rmse_tails"]


def test_the_skill_interval_covers_the_truth_though_weeks_are_correlated():
    random, inside = np.random.default_rng(0), []
    for seed in range(150):
        signal, noise = (red_noise(random, (208, 2), 0.5) * [0.6, 0.8]).T
        low, high = np.quantile(resampled_skill(noise, signal + noise, seed), [0.05, 0.95])
        inside.append(low <= 0.2 <= high)
    assert 0.82 <= np.mean(inside) <= 0.96


def test_the_report_says_where_there_is_no_skill():
    signal, noise, unrelated = np.random.default_rng(0).normal(size=(3, 208))
    made = [forecasts(f, signal + noise, lead=n) for n, f in ((1, signal), (2, 0.1 * unrelated))]
    skill = with_verdicts(skill_table(pd.concat(made), 0).assign(variant="base"))
    assert [(each.headline, each.tone) for each in skill_findings(skill)] == [
        ("1 week ahead, the blend beats climatology.", "result"),
        ("2 weeks ahead, no skill is shown.", "failure"),
    ]


def test_a_steady_gain_of_almost_nothing_is_no_skill():
    observed = np.random.default_rng(0).normal(size=208)
    skill = with_verdicts(skill_table(forecasts(1e-7 * observed, observed), 0).assign(variant="a"))
    assert skill[["p_value", "skilful"]].iloc[0].tolist() == [1 / 2001, False]


def test_the_leading_group_is_named_only_where_there_is_skill():
    skill = pd.DataFrame(
        {"region": "r", "lead": [1, 2], "model": "blend", "skilful": [True, False]}
    )
    rises = {"features": ["a", "a", "response.r.residual;b", "response.r.residual;b", "c"]}
    rises |= {"region": "r", "lead": [1, 1, 1, 1, 2], "importance": [0.5, 0, 0.3, 0.3, 9]}
    (features,) = leading_groups(pd.DataFrame(rises), skill)["features"]
    assert format_group(features) == "the latest temperature of r and b"


class TestProbabilities:
    @staticmethod
    def outlook(errors, arrived, thresholds=(0, 0, 0), outcome=0.0):
        table = pd.DataFrame(errors, 101 + np.arange(len(errors)))
        edges = np.ones((3, len(arrived), 1)) * np.reshape(thresholds, (3, 1, 1))
        return outlook(table, np.array(arrived), 0.9, edges, np.full((len(arrived), 1), outcome))

    def test_the_interval_is_the_conformal_one_of_the_errors_known_by_then(self):
        made = self.outlook([*range(-1, -20, -1), np.nan, 100], [108, 109, 119, 120, 121])
        np.testing.assert_array_equal(made.half_width[:, 0], [np.nan, 9, 18, 18, 19])

    @pytest.mark.parametrize("outcome", [-3, 0.2, 1.5])
    def test_gaussian_errors_give_the_textbook_probabilities_and_crps(self, outcome):
        errors = np.r_[norm.ppf((np.arange(4000) + 0.5) / 4000), np.nan]
        made = self.outlook(errors, [9999], (-0.5, 0.1, 2), outcome)
        np.testing.assert_allclose(made.below.ravel(), norm.cdf([-0.5, 0.1, 2]), atol=1e-3)
        crps = outcome * (2 * norm.cdf(outcome) - 1) + 2 * norm.pdf(outcome) - np.pi**-0.5
        assert made.crps.item() == pytest.approx(crps, abs=1e-3)

    def test_rpss_of_a_case_worked_by_hand(self):
        table = forecasts(
            [0.0, 0, 0], [-1.0, 0, 1], p_below=[0.6, 0.2, 0.1], p_above=[0.1, 0.2, 0.5]
        )
        rps = (0.4**2 + 0.1**2) + (0.2**2 + 0.2**2) + (0.1**2 + 0.5**2)
        assert skill_table(table, 0)["rpss"].item() == pytest.approx(1 - rps / 3 / (4 / 9))

    def test_they_are_reliable_and_sharp_though_skill_and_spread_change_with_the_season(self):
        random, weeks = np.random.default_rng(0), 130 * 52
        winter = np.cos(2 * np.pi * np.arange(weeks) / 52)
        driver, noise = random.normal(size=weeks), random.gumbel(size=weeks) - np.euler_gamma
        residual = 1.5 * np.roll(driver, 1) + (1 + 0.6 * winter) * noise
        years = {"train": "1900-1959", "validation": "1960-1964", "test": "1965-2029"}
        own = paper(years=years, leads=1, forecasters=["ridge"], intervals={"scale": "errors"})
        tables = evaluation_of(own, weekly_data(own, residual, driver=driver)).tables
        skill = tables["skill"].set_index("model")
        assert skill.loc["blend", "rpss"] > 0.3
        assert abs(skill.loc["climatology", "rpss"]) < 0.01
        assert (
            skill.filter(regex="coverage_(djf|mam|jja|son)").loc["blend"].between(0.86, 0.94).all()
        )
        bins = tables["reliability"].query("model == 'blend' and count > 300")
        assert bins["event"].nunique() == 4
        np.testing.assert_allclose(bins["frequency"], bins["probability"], atol=0.06)
        made = tables["forecasts"].query("model == 'blend'")
        np.testing.assert_allclose(made[["p_below", "p_normal", "p_above"]].sum(axis=1), 1)
        came = [(made["observed"] < made[edge]).mean() for edge in ("below", "above", "hot")]
        np.testing.assert_allclose(came, [1 / 3, 2 / 3, 0.9], atol=0.04)
