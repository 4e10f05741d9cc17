"""The public path of `swelter.extension.networks.modules`."""

from swelter.extension.networks.modules import CombinedModel, SplitModule

__all__ = ["CombinedModel", "SplitModule"]
