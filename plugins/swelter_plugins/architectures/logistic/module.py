"""Log-odds that are linear in the inputs."""

import torch
from torch import Tensor, nn

from swelter.extension.inputs import Layout
from swelter.extension.networks.modules import SplitModule
from swelter_plugins.architectures.logistic.passes import INITIAL_SD


class Linear(SplitModule):
    """One coefficient for each scalar and each cell, and the penalty that they were fitted with."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.scalars = nn.Parameter(INITIAL_SD * torch.randn(len(layout.scalars)))
        self.fields = nn.Parameter(INITIAL_SD * torch.randn(layout.field_shape))
        self.intercept = nn.Parameter(torch.zeros(()))
        self.register_buffer("penalty", torch.zeros(()))

    def encode(self, fields: Tensor) -> Tensor:
        return (fields * self.fields).sum(dim=(1, 2, 3)).unsqueeze(1)

    def head(self, scalars: Tensor, embedding: Tensor) -> Tensor:
        return (scalars * self.scalars).sum(dim=1) + embedding.squeeze(1) + self.intercept
