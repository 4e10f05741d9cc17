# What drove the hot summer days in your city? Change the latitude and longitude, then:
#
#   swelter run examples/your-city.yaml
#
# No account is needed. Open-Meteo is free for non-commercial use (docs/sources.md).
# `ncep` is a small download, but ends in March 2026. For later summers, use
# `{use: core, coarsen: 4}` for all the years, as `swelter init` does.

name: your-city
kind: attribution

sites:
  city: {lat: 48.21, lon: 16.37}  # degrees north and east: south and west are negative

data:
  ncep: {use: ncep}
  open-meteo: {use: open-meteo, timezone: auto}  # ERA5-Land's cell at the site, in local days
  noaa: {use: mauna-loa}

years: {reference: 1961-2000, train: 1961-2013, test: 2014-2025}

target: {data: open-meteo}  # the summer of the site's hemisphere
circulation: {data: ncep, variables: [g500, g200, psl], domain: around-sites}
land: {use: soil-moisture, data: open-meteo}
forcing: {data: noaa}
