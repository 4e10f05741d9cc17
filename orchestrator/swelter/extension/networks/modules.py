"""Torch modules for architectures to build on."""

from abc import ABC, abstractmethod
from itertools import pairwise

import torch
from torch import Tensor, nn

SCALAR_WIDTHS, JOINT_WIDTHS = (15, 8), (64, 32, 8)
"""The hidden layers of the paper's head: the scalars' branch, and where it meets the fields."""


class SplitModule(nn.Module, ABC):
    """A network whose fields meet its scalars only through a short embedding.

    An explainer can then mix one day's circulation with another's scalars at almost no cost.
    """

    @abstractmethod
    def encode(self, fields: Tensor) -> Tensor:
        """Turn ``(day, field, lat, lon)`` into ``(day, feature)``."""

    @abstractmethod
    def head(self, scalars: Tensor, embedding: Tensor) -> Tensor:
        """Turn ``(day, scalar)`` and ``(day, feature)`` into log-odds ``(day)``."""

    def forward(self, scalars: Tensor, fields: Tensor) -> Tensor:
        """Return the log-odds ``(day)``."""
        return self.head(scalars, self.encode(fields))


class CombinedModel(SplitModule):
    """The paper's network around any trunk: a branch for the scalars, and a joint perceptron.

    Parameters
    ----------
    trunk
        Turns ``(day, field, lat, lon)`` into ``(day, features)``.
    features
        The width of the trunk's output.
    scalars
        How many scalars there are. With none, their branch is empty.
    """

    def __init__(self, trunk: nn.Module, features: int, scalars: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.local = nn.Sequential()
        widths = (scalars, *SCALAR_WIDTHS) if scalars else (0,)
        for before, after in pairwise(widths):
            # Batch norm would cancel a bias.
            self.local.extend(
                [nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU()]
            )
        self.joint = nn.Sequential()
        for before, after in pairwise((widths[-1] + features, *JOINT_WIDTHS)):
            self.joint.extend([nn.Linear(before, after), nn.ReLU()])
        self.joint.append(nn.Linear(JOINT_WIDTHS[-1], 1))

    def encode(self, fields: Tensor) -> Tensor:
        """Run the trunk."""
        return self.trunk(fields)

    def head(self, scalars: Tensor, embedding: Tensor) -> Tensor:
        """Run the scalar branch and the joint layers."""
        return self.joint(torch.cat([self.local(scalars), embedding], dim=1)).squeeze(1)
