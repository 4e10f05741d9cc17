"""Architectures: networks from scalars and fields to the log-odds of an extreme day."""
