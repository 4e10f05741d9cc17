# The attribution paper's study: six sites, June to August 1950-2024.
#
# It needs a Climate Data Store account and swelter's `download` extra, and the store's queue makes
# the download take weeks (docs/sources.md). This file has not been run on the real data.
#
#   swelter fetch examples/paper.yaml --dry-run   # what it will download
#   swelter fetch examples/paper.yaml             # may be stopped and started again at will
#   swelter run examples/paper.yaml

name: paper
kind: attribution
method: paper  # the paper's recipe in place of swelter's own defaults (docs/methods.md)

data:
  era5: {use: era5}
  era5-land: {use: era5-land}
  eobs: {use: eobs, version: 29.0e}
  noaa: {use: mauna-loa}

# The cities' centres. Each stands for the 100 km square around it.
sites:
  cordoba: {lat: 37.89, lon: -4.78}
  lyon: {lat: 45.76, lon: 4.84}
  hannover: {lat: 52.37, lon: 9.73}
  stockholm: {lat: 59.33, lon: 18.07}
  belgrade: {lat: 44.79, lon: 20.45}
  marrakech: {lat: 31.63, lon: -7.99}

years:
  reference: 1950-2000
  train: 1950-2013
  validation: [1950, 1952, 1955-1957, 1987, 1992, 1994, 1999, 2001, 2006, 2008, 2010]
  test: 2014-2024

target: {data: era5-land, percentile: 90, months: [6, 7, 8]}
circulation:
  data: era5
  variables: [g500, g200, psl]
  domain: {lat: [14, 71], lon: [-54, 70]}
  resolution: 1
land: {use: soil-moisture, data: era5-land}
forcing: {data: noaa}

variants:
  p80: {target: {percentile: 80}}
  p95: {target: {percentile: 95}}
  # Observations in place of ERA5-Land. E-OBS 29.0e ends in 2023, and lacks years at Marrakech.
  eobs-spei:
    sites: {marrakech: null}
    years: {test: 2014-2023}
    target: {data: eobs}
    land: {use: spei, data: eobs}
  eobs-spi:
    sites: {marrakech: null}
    years: {test: 2014-2023}
    target: {data: eobs}
    land: {use: spi, data: eobs}
