"""Forecasters of weekly temperature residuals."""
