"""The synthesis against arithmetic done by hand, and the sentence against what it may claim."""

import numpy as np
import pytest

from swelter.extremes.fit import Estimate, EventNumbers
from swelter.extremes.synthesis import combine, of_both, of_models, of_observations
from swelter.extremes.wording import sentence

INF = np.inf


def around(value, error):
    return Estimate(value, value - 1.96 * error, value + 1.96 * error)


def test_datasets_that_disagree_widen_the_interval():
    assert of_observations([around(2, 0.3)] * 3) == pytest.approx(around(2, 0.3))
    apart = [around(1.6, 0.2), around(2, 0.3), around(2.4, 0.4)]  # a standard deviation of 0.4
    assert of_observations(apart) == pytest.approx(around(2, 0.5))


def test_models_that_agree_are_weighed_by_their_precision():
    found = of_models([around(1.0, 0.5), around(1.5, 1.0)])  # weights 4 and 1
    assert found == pytest.approx(around(1.1, np.sqrt(2 / 5)))


def test_models_that_disagree_share_the_variance_that_explains_it():
    models = [around(value, 0.1) for value in (1, 2, 3)]  # a variance of 1
    assert of_models(models) == pytest.approx(around(2, 1))


def test_observations_and_models_count_by_their_intervals():
    assert of_both([around(3, 1), around(2, 0.5)]) == pytest.approx(around(2.2, np.sqrt(2 / 5)))


def test_ratios_are_combined_by_their_logarithms():
    ratios = [Estimate(10, 2, INF), Estimate(1000, 200, INF)]
    value, low, high = combine("probability_ratio", of_both, ratios)
    assert (value, low, high) == pytest.approx((100, 20, INF))


def test_an_infinite_ratio_leaves_only_the_lowest_bound():
    endless, finite = Estimate(INF, 300, INF), Estimate(30, 5, 200)
    assert combine("probability_ratio", of_models, [endless, endless]) == endless
    np.testing.assert_equal(
        combine("probability_ratio", of_models, [endless, finite]), (np.nan, 5, INF)
    )


@pytest.mark.parametrize(
    ("period", "ratio", "shift", "tail", "words"),
    [
        (
            14.3,
            (35.5, 5, INF),
            (1.08, 0.5, 1.6),
            "hot",
            "1.1 °C hotter and about 36 times as likely.",
        ),
        (9, (INF, 1000, INF), (2.9, 2, 4), "hot", "it would have been virtually impossible."),
        (9, (INF, 8.4, INF), (2.9, 2, 4), "hot", "hotter and at least 8.4 times as likely."),
        (9, (np.nan, 5, INF), (2.9, 2, 4), "hot", "hotter and at least 5 times as likely."),
        (9, (7, 0.3, INF), (0.9, -0.7, 2.6), "hot", "0.7 °C to +2.6 °C)."),
        (9, (0.2, 0.1, 0.5), (2, 1, 3), "cold", "2.0 °C milder and about 5 times rarer."),
        (9, (0.2, 0.1, 0.5), (-2, -3, -1), "hot", "2.0 °C cooler and about 5 times rarer."),
        (
            7585,
            (484, 5, INF),
            (4.9, 3.8, 6),
            "hot",
            "for a number, but rarer than 1 in 3,800 years",
        ),
    ],
)
def test_the_sentence_claims_no_more_than_the_intervals(period, ratio, shift, tail, words):
    periods = Estimate(period, period / 2, INF)
    numbers = EventNumbers(around(40, 0), periods, Estimate(*ratio), Estimate(*shift))
    found = sentence("It", numbers, 1.2, 70, tail)
    assert words in found
    assert ("times" in found) == ("times" in words)
