"""The temperatures and predictors that forecasts are made from."""
