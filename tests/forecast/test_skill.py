import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

from forecast.made_up import red_noise, study, weekly_record
from swelter.climate.weekly import first_day
from swelter.errors import DataError
from swelter.forecasting.outside import read_outside
from swelter.forecasting.skill import (
    resampled_skill,
    skill_table,
    tail_squared_error,
    with_verdicts,
)
from swelter.report.forecast.findings import format_group, leading_groups, skill_findings


def forecasts(forecast, observed, **columns):
    weeks = first_day(2000 * 52 + np.arange(len(observed)))
    fixed = {"region": "r", "lead": 1, "model": "blend", "valid": weeks, "cold": -1.0, "warm": 1.0}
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


def test_the_leading_group_is_named_only_where_there_is_skill():
    skill = pd.DataFrame(
        {"region": "r", "lead": [1, 2], "model": "blend", "skilful": [True, False]}
    )
    rises = {"features": ["a", "a", "response.r.residual;b", "response.r.residual;b", "c"]}
    rises |= {"region": "r", "lead": [1, 1, 1, 1, 2], "importance": [0.5, 0, 0.3, 0.3, 9]}
    (features,) = leading_groups(pd.DataFrame(rises), skill)["features"]
    assert format_group(features) == "the latest temperature of r and b"


class TestOutsideTables:
    @staticmethod
    def read(folder, text, units="degC"):
        (folder / "theirs.csv").write_text(text, encoding="utf-8")
        own = study(outside={"ecmwf": {"path": folder / "theirs.csv", "units": units}})
        record = weekly_record(own, 10 + 1e-3 * np.random.default_rng(0).normal(size=16 * 52))
        return read_outside("ecmwf", own, record)

    @pytest.mark.parametrize(
        ("text", "units"),
        [
            (
                "region,lead,valid,temperature\nhumid,1,2004-01-08,12.5\nfar,1,2004-01-08,3\n",
                "degC",
            ),
            ("\ufeffRegion;Lead;Valid;Temperature\r\nhumid;1;2004-01-08;285,65\r\n;;;\r\n", "K"),
            (
                "From our centre\n\nregion,lead,valid,temperature\n"
                "HUMID ,1,8 Jan 2004,12.5\nhumid,1,15 Jan 2004,-999\n",
                "degC",
            ),
        ],
    )
    def test_temperatures_become_residuals_from_our_trend(self, tmp_path, text, units):
        assert self.read(tmp_path, text, units)["forecast"].tolist() == [
            pytest.approx(2.5, abs=0.01)
        ]

    @pytest.mark.parametrize(
        ("rows", "message"),
        [
            ("humid,1,2004-01-09,12", "line 2: `valid` is not the first day of a week"),
            ("humid,1,2004-01-08,285", "no weekly mean in degC"),
            ("humid,1,2004-01-08,12\nhumid,1,2004-01-08,13", "line 3: .* given twice"),
            ("humid,1,2004-01-08,0.4\nhumid,1,2004-01-15,-1.2", "look like anomalies"),
            ("humid,1,2004-01-08,12\n,1,2004-01-15,12", "line 3: `region` is empty"),
            ("humid,0,2004-01-08,12", "count weeks from 1"),
            ("humid,1,1999-01-08,12", "no row is for the test years"),
        ],
    )
    def test_what_would_be_scored_wrongly_is_refused(self, tmp_path, rows, message):
        with pytest.raises(DataError, match=message):
            self.read(tmp_path, f"region,lead,valid,temperature\n{rows}\n")
