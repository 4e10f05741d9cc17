"""Keeping xarray's sums and means independent of what else is installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def numpy_reductions() -> Iterator[None]:
    """Let xarray reduce with NumPy alone, within a block or a decorated function.

    Where numbagg is installed, xarray compiles each reduction anew in every process, which takes
    seconds, and rounds differently.
    """
    import xarray as xr

    with xr.set_options(use_numbagg=False, use_bottleneck=False):
        yield
