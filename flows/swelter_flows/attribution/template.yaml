# What drove the hot summer days at this place? `swelter run` this file.
# As it stands it needs no account, but swelter's `download` extra.
# Open-Meteo is free for non-commercial use.
name: $name
kind: attribution
seed: 0

sites:
  $name: {lat: $lat, lon: $lon}  # degrees north and east: south and west are negative

# Sources, under names of your choice. Without `path`, a provider's data are downloaded.
# `swelter plugins` lists them all, and `swelter inspect FILE` shows how a file is understood.
data:
  # NOAA's reanalysis at 2.8 degrees: about 3 GB to download, once.
  # `{use: ncep}` takes 0.2 GB, but ends in March 2026.
  reanalysis: {use: core, coarsen: 4}
  open-meteo: {use: open-meteo, timezone: auto}
  noaa: {use: mauna-loa}
  # station:
  #   use: table
  #   path: station.csv  # relative to this file
  #   variables:
  #     tasmax: {name: tmax, units: degC}
  #     pr: {name: precip, units: mm/day}

# Thresholds are fitted on the reference years. Skill is measured on the test years.
years: {reference: 1961-2000, train: 1961-2013, test: 2014-2026}

# Also `variable: tasmin` for nights, `days: 5` for heatwaves, `threshold: 35`, `tail: cold`.
target: {data: open-meteo, percentile: 90}  # the site's own summer, unless `months` are named
circulation: {data: reanalysis, variables: [g500, g200, psl], domain: around-sites}
land: {use: soil-moisture, data: open-meteo}  # or spi, from rain alone; optional
forcing: {data: noaa}  # optional

# drivers:  # series of your own, daily or monthly, from a source under `data`
#   nao: {data: indices, variable: nao}

# method: paper  # the published recipe, in place of swelter's own defaults

# Each control tests one objection, from the same data. The report says what each showed.
controls: [no-co2, year, detrended, noise, yesterday]

# Each combination is a variant. The report gives the answer's range, and says which choice matters.
sweep:
  architecture: [flow-analogues, convnext]  # the second is the paper's network
  degrees: {same-day: {}, day-before: {lags: [1]}}  # which days' fields explain the heat
training: {members: 5}  # the paper has 20 members and 20 trials, which take longer
tuning: {trials: 0}

# A variant of your own is laid over this file, and run beside it.
# variants:
#   nights: {target: {variable: tasmin}}
