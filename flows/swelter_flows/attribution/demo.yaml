# A made-up climate whose drivers are planted, so that what is found can be set beside the truth.
# They are as tangled as real ones: heat builds up over days, lifts the fields and dries the soil;
# the fields rise unevenly with warming, while ridges truly grow; dry soil matters more under a
# ridge; and the test years are warmer than any that the classifier learns from.
name: demo
kind: attribution
seed: 0

data:
  world:
    use: synthetic
    rise: 40  # metres of 500 hPa height per 100 ppm of CO2
    rise_gradient: 0.2
    ridging: 0.15
    variability: 0.08
    sites:  # circulation and land in K per standard deviation, forcing in K per 100 ppm
      humid:
        {lat: 46.5, lon: 3.5, climate: humid, circulation: 2.8, land: 0.8, forcing: 2.0,
         coupling: 0.25, drying: 0.07, buildup: {}}
      desert:
        {lat: 30.5, lon: -2.0, climate: desert, circulation: 2.8, land: 0, forcing: 2.0,
         drying: 0.07, buildup: {}}

sites:
  humid: {lat: 46.5, lon: 3.5}
  desert: {lat: 30.5, lon: -2.0}
years: {reference: 1950-2000, train: 1950-2013, test: 2014-2024}

target: {data: world}
circulation: {data: world, variables: [g500, psl]}
land: {use: soil-moisture, data: world, layers: [swvl1]}  # the layer that is planted
forcing: {data: world}

training: {members: 6, refits: 8}
tuning: {trials: 0}

# Each combination is a variant, and the report says which choice matters.
sweep:
  architecture: [flow-analogues, convnext]  # the second is the paper's network
  degrees: {same-day: {}, day-before: {lags: [1]}}  # which days' fields explain the heat
