"""Other centres' forecasts, by day of issue and lead: from tables, NetCDF and GRIB."""
