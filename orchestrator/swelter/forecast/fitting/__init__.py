"""Tuning, selecting predictors for, fitting and blending the forecasters."""
