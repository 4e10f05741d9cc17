# How warm will this region be in one to four weeks? `swelter run` this file, then
# `swelter predict` with its blend. As it stands it needs no account.
name: $name
kind: forecast
seed: 0

# Without `path`, a provider's data are downloaded. This is NOAA's reanalysis at 2.8 degrees, two
# days behind the present: about 5 GB to download, once.
data:
  reanalysis: {use: core, coarsen: 4}

# Fitted and tuned on `train`, predictors chosen on `validation`, scored once on `test`.
years: {train: 1980-2016, validation: 2017-2020, test: 2021-2024}
leads: [1, 2, 3, 4]
issue: monday  # of the forecasts that are scored; `swelter predict` issues on any day

response:
  data: reanalysis  # `grid: true` forecasts every cell of the region, and draws maps
  regions:
    $name: {lat: [$south, $north], lon: [$west, $east]}  # south to north, west to east

predictors:  # each becomes a mean and principal components in each of nine built-in regions
  - {data: reanalysis, variables: [tas, psl, g500], components: 20}

forecasters: [eesn, random-forest, ridge, damped-persistence]  # a blend is made of them all
tuning: {trials: 20}
intervals: {level: 0.9}
