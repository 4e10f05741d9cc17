"""The network as a torch module: one linear layer on the fields, and one layer of radial units."""

import numpy as np
import torch
from torch import Tensor, nn

from swelter.attribution.analogues.scales import neighbourhood
from swelter.extension.inputs import Layout
from swelter.extension.networks.modules import SplitModule
from swelter_plugins.architectures.flow_analogues.passes import AnaloguePasses


class AnalogueModel(SplitModule):
    """Log-odds that are a sum of a term for the circulation and a linear term for each scalar.

    The circulation's term is a weighted sum of all cells, plus the effect of each analogue times
    an RBF kernel of it and the day. That decays with distance, so for weather unlike any in the
    training years the linear pattern alone decides.
    """

    seed: Tensor
    """The seed that draws the member's scales and analogues."""

    pattern: Tensor
    """``(field, lat, lon)``: log-odds for each standard deviation of a cell."""
    modes: Tensor
    """``(mode, field, lat, lon)`` near the site; a day's state is its projection on them."""
    analogues: Tensor
    """``(analogue, mode)``: the states of some training days."""
    effects: Tensor
    scalars: Tensor
    intercept: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.near = (..., *neighbourhood(layout))
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        weights = AnaloguePasses.initial_weights(layout, random)
        self.register_buffer("seed", torch.tensor(weights.pop("seed")))
        for name, each in weights.items():
            self.register_parameter(name, nn.Parameter(torch.tensor(each)))

    def encode(self, fields: Tensor) -> Tensor:
        states = torch.einsum("dfyx,mfyx->dm", fields[self.near], self.modes)
        lengths = states.square().sum(dim=1, keepdim=True) + self.analogues.square().sum(dim=1)
        correction = torch.exp(states @ self.analogues.T - lengths / 2) @ self.effects
        return ((fields * self.pattern).sum(dim=(1, 2, 3)) + correction).unsqueeze(1)

    def head(self, scalars: Tensor, embedding: Tensor) -> Tensor:
        return (scalars * self.scalars).sum(dim=1) + embedding.squeeze(1) + self.intercept
