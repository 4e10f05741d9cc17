# A made-up climate in which every day is 2 degC warmer for each degree of global warming. So the
# true change in intensity is 2.4 degC. Another run of it stands in for a climate model.
name: demo-extremes
kind: extremes

data:
  world:
    use: synthetic
    sites:
      plain: {lat: 46.5, lon: 3.5, forcing: 2}
  model:
    use: synthetic
    seed: 1
    sites:
      plain: {lat: 46.5, lon: 3.5, forcing: 2}

target: {data: world, days: 7}
warming: {data: world, change: 1.2}
event: 2022

variants:
  model: {target: {data: model, model: true}, warming: {data: model}}
