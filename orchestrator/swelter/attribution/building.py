"""The public path of `swelter.extension.networks.building`."""

from swelter.extension.networks.building import build, load_weights, weights_of

__all__ = ["build", "load_weights", "weights_of"]
