# What drove the hot summer days at this place? `swelter run` this file.
# As it stands it needs no account. Open-Meteo is free for non-commercial use.
name: $name
kind: attribution
seed: 0

sites:
  $name: {lat: $lat, lon: $lon}  # degrees north and east: south and west are negative

# Sources, under names of your choice. Without `path`, a provider's data are downloaded.
# `swelter plugins` lists them all, and `swelter inspect FILE` shows how a file is understood.
data:
  ncep: {use: ncep}
  open-meteo: {use: open-meteo, timezone: auto}
  noaa: {use: mauna-loa}
  # station:
  #   use: table
  #   path: station.csv  # relative to this file
  #   variables:
  #     tasmax: {name: tmax, units: degC}
  #     pr: {name: precip, units: mm/day}

# Thresholds are fitted on the reference years. Nothing is fitted on the test years.
years: {reference: 1961-2000, train: 1961-2013, test: 2014-2025}

target: {data: open-meteo, percentile: 90, months: summer}
circulation: {data: ncep, variables: [g500, g200, psl], lags: [1], domain: around-sites}
land: {use: soil-moisture, data: open-meteo}  # or spi, from rain alone; optional
forcing: {data: noaa}  # optional

architecture: {use: convnext}
training: {members: 20, refits: 20}
tuning: {trials: 0}  # the paper has 20
explainer: {use: expected-gradients}

# Each variant is laid over this file and run beside it. The report says what survives them all.
# variants:
#   p80: {target: {percentile: 80}}
#   exact: {explainer: {use: exact-shapley}}
# controls: [no-co2, year, detrended, noise, yesterday]
