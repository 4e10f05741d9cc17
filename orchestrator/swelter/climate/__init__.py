"""Climatologies, extremes, boxes, grids and indices, in plain xarray."""
