"""Retraining on a schedule."""
