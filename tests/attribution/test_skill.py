import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from swelter.attribution.report.skill import _roc_curve
from swelter.attribution.skill import (
    Calibration,
    auc,
    logistic_regression,
    most_confident,
    skill_table,
)


@pytest.fixture
def days():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-2, 2, 4000)
    return log_odds, rng.random(4000) < expit(log_odds), np.repeat(np.arange(40), 100)


def test_the_confident_half_is_the_top_and_bottom_quarter():
    probability = np.array([0.9, 0.1, 0.3, 0.02, 0.45, 0.2, 0.01, 0.15])
    assert set(probability[most_confident(probability, 50)]) == {0.01, 0.02, 0.45, 0.9}
    assert most_confident(probability[:7], 100).all()


def test_weighted_auc_with_ties_is_scikit_learns(days):
    log_odds, extreme, _ = days
    weights = np.random.default_rng(1).integers(0, 4, (3, len(extreme)))
    expected = [metrics.roc_auc_score(extreme, log_odds.round(), sample_weight=w) for w in weights]
    assert auc(log_odds.round(), extreme, weights) == pytest.approx(expected)


def test_the_table_is_scikit_learns(days):
    log_odds, extreme, year = days
    models = {"ensemble": expit(log_odds), "guess": np.random.default_rng(2).random(len(year))}
    table = skill_table(extreme, year, models, models, seed=0).set_index(["model", "coverage"])
    row, p = table.loc["ensemble", 100], models["ensemble"]
    assert row.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(extreme, p > 0.5))
    assert [row.tn, row.fp, row.fn, row.tp] == [*metrics.confusion_matrix(extreme, p > 0.5).flat]
    assert row.brier_skill == pytest.approx(metrics.d2_brier_score(extreme, p))
    assert row.auc_low < metrics.roc_auc_score(extreme, p) < row.auc_high
    assert table.loc["ensemble", 50].days == 2000
    assert table.loc["ensemble", 50].auc > row.auc
    assert table.loc["guess", 100].auc_gain_low > 0.3


def test_calibration_undoes_a_known_inflation(days):
    log_odds, extreme, _ = days
    curve = Calibration.fit(2 * log_odds + 3, extreme)
    assert np.abs(curve(2 * log_odds + 3) - expit(log_odds)).max() < 0.03


def test_the_logistic_regression_is_scikit_learns(days):
    log_odds, extreme, year = days
    columns, weight = np.column_stack([log_odds, 300 + year]), np.where(extreme, 3.0, 1)
    theirs = LogisticRegression(C=1 / 50, solver="newton-cholesky", tol=1e-10)
    theirs.fit(columns, extreme, weight)
    found = logistic_regression(columns, 3.0 * extreme, ~extreme, 50)
    assert found == pytest.approx([*theirs.coef_[0], *theirs.intercept_], rel=1e-4)


def test_the_reports_roc_curve_is_scikit_learns(days):
    probability, extreme = expit(days[0]).round(2), days[1]
    expected = metrics.roc_curve(extreme, probability, drop_intermediate=False)[:2]
    np.testing.assert_allclose(_roc_curve(probability, extreme), expected)


def test_a_perfect_split_is_not_calibrated_to_certainty():
    score = np.array([-2.0, -1, -1, 1, 2])
    assert Calibration.fit(score, score > 0)(score).max() < 0.95


def test_a_few_years_that_agree_by_luck_do_not_narrow_the_interval(days):
    log_odds, extreme = (np.tile(each[:91], 5) for each in days[:2])
    dates = pd.date_range("2001-01-01", periods=5 * 91)
    models = {"ensemble": expit(log_odds)}

    def width(*dates):
        row = skill_table(extreme, np.repeat(range(5), 91), models, models, 0, *dates).iloc[0]
        return row.auc_high - row.auc_low

    rng = np.random.default_rng(0)
    samples = (rng.integers(len(extreme), size=len(extreme)) for _ in range(200))
    by_day = np.ptp(np.percentile([auc(log_odds[s], extreme[s]) for s in samples], [5, 95]))
    assert width() == pytest.approx(0)
    assert width(dates) == pytest.approx(by_day, rel=0.3)
