"""Listing the registered models. It stands apart from `models`, which imports MLflow."""

from swelter.registry.listing import list_models

__all__ = ["list_models"]
