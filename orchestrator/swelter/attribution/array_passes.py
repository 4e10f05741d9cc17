"""The public path of `swelter.extension.networks.array_passes`."""

from swelter.extension.networks.array_passes import ArrayPasses

__all__ = ["ArrayPasses"]
