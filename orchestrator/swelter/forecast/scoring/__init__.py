"""Scores of the test forecasts, as tables and maps."""
