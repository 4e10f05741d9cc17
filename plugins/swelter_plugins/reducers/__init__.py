"""Reducers, which turn fields into the predictors of a forecast."""
