"""The public path of `swelter.extension.networks.passes`."""

from swelter.extension.networks.passes import Passes

__all__ = ["Passes"]
