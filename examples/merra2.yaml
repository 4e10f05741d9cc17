# The study of Goode et al. (2026): five US regions, 1 to 4 weeks ahead, from MERRA-2.
#
# The download needs an Earthdata login and is very large; `swelter fetch --dry-run` states its
# size. If you have the files, add `path:` to the source. This file has not been run on MERRA-2.
name: merra2
kind: forecast
method: paper  # the slides' recipe; without it, the forecasters see the latest days

data:
  merra2: {use: merra2}

years: {train: 1980-2016, validation: 2017-2020, test: 2021-2024}
leads: [1, 2, 3, 4]

response:
  data: merra2
  regions: [west, southwest, midwest, southeast, northeast]

predictors:  # 8 variables x 9 regions x (the mean and 20 components) = 1,512
  - data: merra2
    variables: [ts, psl, g850, g500, g200, t850, t500, t200]
    regions:
      - contiguous-us
      - southern-canada
      - mexico-gulf
      - east-asia
      - atlantic
      - pacific
      - tropical-atlantic
      - tropical-pacific
      - arctic
    components: 20
    # resolution: 2  # a model holds the EOFs that it uses, and this makes them 13 times smaller

forecasters:  # climatology and persistence always run
  - {use: eesn}  # `units: [50, 100, 250, 500, 1000]` searches the authors' whole range
  - {use: random-forest}
tuning: {trials: 20}
