# A made-up climate whose drivers are planted, so that the shares found can be set beside the truth.
name: demo
kind: attribution
seed: 0

data:
  world:
    use: synthetic
    sites:  # the planted strengths, in log-odds
      humid: {lat: 46.5, lon: 3.5, climate: humid, circulation: 2.8, land: 1.2, forcing: 2.0}
      desert: {lat: 30.5, lon: -2.0, climate: desert, circulation: 2.8, land: 0, forcing: 2.0}

sites:
  humid: {lat: 46.5, lon: 3.5}
  desert: {lat: 30.5, lon: -2.0}
# Training years on both sides of the test years spare the networks from extrapolating in CO2.
years: {reference: 1950-2000, train: [1950-2004, 2016-2024], test: 2005-2015}

target: {data: world, percentile: 90, months: [6, 7, 8]}
circulation: {data: world, variables: [g500, psl], lags: [1]}
land: {use: soil-moisture, data: world, layers: [swvl1]}  # the layer that is planted
forcing: {data: world}

architecture: {use: convnext}
training: {members: 6, refits: 8, epochs: 40, patience: 5, learning_rate: 0.002, batch_size: 64}
tuning: {trials: 0}
explainer: {use: expected-gradients}
