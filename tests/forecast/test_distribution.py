import numpy as np
import pandas as pd
import pytest

from swelter.forecast.fitting.distribution import outlook


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_half_width_is_the_conformal_quantile_of_the_errors_that_had_arrived(level):
    random = np.random.default_rng(0)
    errors = (random.normal(size=(60, 3)).round(1) + np.array([0, 5, -5])).astype(np.float32)
    errors[random.random(errors.shape) < 0.2] = np.nan
    arrived = np.array([3, 30, 31, 59, 20])
    found = outlook(pd.DataFrame(errors), arrived, level, np.zeros((1, 5, 3)), np.zeros((5, 3)))
    for (row, cell), half_width in np.ndenumerate(found.half_width):
        sizes = np.sort(abs(pd.Series(errors[: arrived[row] + 1, cell]).dropna()))
        rank = int(np.ceil((len(sizes) + 1) * level - 1e-9))
        np.testing.assert_equal(half_width, sizes[rank - 1] if rank <= len(sizes) else np.nan)
