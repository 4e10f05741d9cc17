"""The one reader of gridded files: NetCDF, GRIB and Zarr."""
