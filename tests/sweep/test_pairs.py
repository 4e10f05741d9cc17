import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from swelter.forecast.scoring.pairs import paired_difference

WEEKS = pd.date_range("2015-01-01", periods=260, freq="7D")


def squared_errors(rng, weather, seed_spread, worse=0.0):
    """A forecast whose errors persist for weeks, and whose quality varies with its seed."""
    own = lfilter([1], [1, -0.6], rng.normal(0, 0.2, len(WEEKS)))
    size = 1 + worse + rng.normal(0, seed_spread, 3)
    return pd.DataFrame(np.outer(weather + own, size) ** 2, WEEKS)


@pytest.mark.parametrize("seed_spread", [0, 0.05])
def test_the_interval_of_two_equal_forecasts_holds_zero_nine_times_in_ten(seed_spread):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        weather = lfilter([1], [1, -0.6], rng.normal(size=len(WEEKS)))
        pair = paired_difference(*(squared_errors(rng, weather, seed_spread) for _ in range(2)))
        held.append(pair.low <= 0 <= pair.high)
    assert 0.84 <= np.mean(held) <= 0.96


def test_a_worse_forecast_is_found_and_the_difference_is_that_of_the_rmses():
    rng = np.random.default_rng(0)
    weather = rng.normal(size=len(WEEKS))
    ours, theirs = squared_errors(rng, weather, 0.01, 0.2), squared_errors(rng, weather, 0.01)
    pair = paired_difference(ours, theirs)
    assert pair.difference == pytest.approx(
        ours.stack().mean() ** 0.5 - theirs.stack().mean() ** 0.5
    )
    assert pair.p_value < 0.01
    assert paired_difference(ours, ours).p_value == 1
    assert np.isnan(paired_difference(ours[:10], theirs[:10]).low)
