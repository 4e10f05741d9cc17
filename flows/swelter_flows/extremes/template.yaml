# How rare was this heat, and how much likelier did warming make it? `swelter run` this file.
# As it stands it needs no account. Open-Meteo is free for non-commercial use.
name: $name
kind: extremes

sites:
  $name: {lat: $lat, lon: $lon}  # degrees north and east: south and west are negative

# Sources, under names of your choice. Without `path`, a provider's data are downloaded.
data:
  open-meteo: {use: open-meteo, timezone: auto}
  forecast: {use: open-meteo, timezone: auto, forecast: true}
  nasa: {use: gistemp}
  # cmip6: {use: cmip6, path: cmip6/*.nc}  # daily tasmax and monthly tas, from ESGF
  # station:
  #   use: table
  #   path: station.csv  # relative to this file: daily values, or one extreme a year
  #   variables:
  #     tasmax: {name: tmax, units: degC}

# Each year's hottest mean of so many days. Also: `variable: tasmin`, `tail: cold`, `months: [5, 6]`.
target:
  data: open-meteo
  variable: tasmax
  days: 3
  extend: {data: forecast}  # continues the record while the event is under way
warming: {data: nasa}
# event: 2015  # by default the latest year, which `swelter retrain` then moves on
# event: {start: 2022-05-17, end: 2022-05-22}  # or any days, rated for their time of year
# models: {data: cmip6}

# Each variant is laid over this file. Those that read another dataset are combined.
# variants:
#   station: {target: {data: station}}
#   nights: {target: {variable: tasmin}}
