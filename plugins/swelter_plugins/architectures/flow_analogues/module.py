"""The network: one linear layer on the fields, and one layer of radial units."""

import math

import torch
from torch import Tensor, nn

from swelter.attribution.modules import SplitModule
from swelter.extension.inputs import Layout
from swelter_plugins.architectures.flow_analogues.scales import neighbourhood

MODES = 24
ANALOGUES = 256


class AnalogueModel(SplitModule):
    """Log-odds that are a sum of a term for the circulation and a linear term for each scalar.

    The circulation's term is a weighted sum of all cells, plus the effect of each analogue times
    the day's likeness to it. Likeness fades with distance, so that for weather unlike any in the
    training years the linear pattern alone decides.
    """

    seed: Tensor
    """Of the member's scales and analogues."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.register_buffer("seed", torch.randint(2**62, ()))
        self.layout = layout
        self.near = (..., *neighbourhood(layout))
        """Indexes the cells round the site, in anything that ends in ``(lat, lon)``."""
        self.pattern = _random(layout.field_shape)
        """``(field, lat, lon)``: log-odds for each standard deviation of a cell."""
        self.modes = _random((MODES, *self.pattern[self.near].shape))
        """``(mode, field, lat, lon)`` near the site; a day's state is its projection on them."""
        self.analogues = _random((ANALOGUES, MODES))
        """``(analogue, mode)``: the states of some training days."""
        self.effects = _random((ANALOGUES,))
        self.scalars = _random((len(layout.scalars),))
        self.intercept = nn.Parameter(torch.zeros(()))

    def project(self, fields: Tensor) -> Tensor:
        """Return ``(day, field, 1 + mode)``: each field's part in the linear term and the state."""
        linear = (fields * self.pattern).sum(dim=(2, 3))
        state = torch.einsum("dfyx,mfyx->dfm", fields[self.near], self.modes)
        return torch.cat([linear.unsqueeze(2), state], dim=2)

    def circulation(self, projection: Tensor) -> Tensor:
        """Turn ``(..., 1 + mode)``, summed over the fields, into the circulation's term."""
        return projection[..., 0] + likeness(projection[..., 1:], self.analogues) @ self.effects

    def encode(self, fields: Tensor) -> Tensor:
        return self.circulation(self.project(fields).sum(dim=1)).unsqueeze(1)

    def head(self, scalars: Tensor, embedding: Tensor) -> Tensor:
        return (scalars * self.scalars).sum(dim=1) + embedding.squeeze(1) + self.intercept


def likeness(states: Tensor, analogues: Tensor) -> Tensor:
    """Return exp(-distance**2 / 2) as ``(..., analogue)``."""
    lengths = states.square().sum(dim=-1, keepdim=True) + analogues.square().sum(dim=-1)
    return torch.exp(states @ analogues.T - lengths / 2)


def _random(shape: tuple[int, ...]) -> nn.Parameter:
    """Return untrained weights, which only the randomisation check of an explanation ever uses."""
    return nn.Parameter(torch.randn(shape) / math.sqrt(max(math.prod(shape), 1)))
