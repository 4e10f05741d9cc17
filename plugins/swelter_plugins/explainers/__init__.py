"""Explainers: each input's part in the log-odds."""
