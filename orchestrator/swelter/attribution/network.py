"""The public path of `swelter.extension.networks.network`."""

from swelter.extension.networks.network import Network

__all__ = ["Network"]
