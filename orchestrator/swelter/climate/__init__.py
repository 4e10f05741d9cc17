"""Climatologies, extremes, boxes, grids and indices, in plain xarray."""

import xarray as xr

# Where numbagg is installed, xarray compiles each reduction anew in every process, which takes
# seconds, and rounds differently. Results must not depend on what else is installed.
xr.set_options(use_numbagg=False, use_bottleneck=False)
