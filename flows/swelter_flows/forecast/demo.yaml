# A made-up climate with a slow teleconnection planted in it: the surface temperature of an ocean
# patch sets one site's temperature 1 to 4 weeks later. That of the land to the east does nothing.
name: demo-forecast
kind: forecast
seed: 0

data:
  world:
    use: synthetic
    ocean: {lat: [35, 47.5], lon: [-27.5, -15]}
    sites:  # kelvin for each standard deviation of the patch
      linked: {lat: 46.5, lon: 3.5, teleconnection: 1.5}
      unlinked: {lat: 30.5, lon: -2.0, teleconnection: 0}

years: {train: 1980-2010, validation: 2011-2014, test: 2015-2024}  # ten test years resolve more than four
leads: [1, 2, 3, 4]

response: {data: world}
predictors:
  - data: world
    variables: [ts, g500]
    components: 4
    regions:
      ocean: {lat: [34, 49], lon: [-28.5, -14]}
      east: {lat: [25, 52.5], lon: [8, 20]}

forecasters: [eesn, random-forest, ridge, damped-persistence]
tuning: {trials: 10}
