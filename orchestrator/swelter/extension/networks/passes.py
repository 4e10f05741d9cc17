"""Forward and backward passes through any torch module, by autograd."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from swelter.extension.inputs import Attribution, Days, Floats, Inputs, PathPoints
from swelter.extension.networks.modules import SplitModule

CPU_PASS, GPU_PASS = (2**20, 512), (2**26, 2**14)
"""The most input values and rows in one pass, which bounds memory outside a training step."""


class Passes:
    """All the arithmetic that training and explaining ask of one module, NumPy in and out.

    An architecture may return a subclass that does any of it faster. The module's tensors stay
    the only copy of the weights: the optimiser changes them in place between calls.
    """

    def __init__(self, module: nn.Module, device: str = "cpu") -> None:
        self.module = module
        self.device = device

    def forward(self, inputs: Inputs, days: Days) -> Floats:
        """Return the log-odds of one batch in training mode, keeping what `backward` needs."""
        self._mode(training=True)
        self._output = self.module(*map(self.tensor, (inputs.scalars[days], inputs.fields[days])))
        return self._output.numpy(force=True)

    def backward(self, gradients: Floats) -> None:
        """Add to each parameter's ``grad`` in place, given d loss / d log-odds ``(day)``."""
        self._output.backward(self.tensor(gradients))

    def log_odds(self, inputs: Inputs, days: Days) -> Floats:
        """Return the log-odds of some days in evaluation mode."""
        return self._evaluate(self.module, days, inputs.scalars, inputs.fields)

    def encode(self, fields: Floats) -> Floats:
        """Return ``(day, feature)``; without a split, the features are the cells themselves."""
        if not isinstance(self.module, SplitModule):
            return np.asarray(fields)
        return self._evaluate(self.module.encode, np.arange(len(fields)), fields)

    def head(self, scalars: Floats, embedding: Floats) -> Floats:
        """Return the log-odds ``(day)`` of scalars and what `encode` gave."""
        head = self.module.head if isinstance(self.module, SplitModule) else self.module
        return self._evaluate(head, np.arange(len(scalars)), scalars, embedding)

    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        """Return the weighted sum over draws of gradient x (day - origin), in evaluation mode."""
        self._mode(training=False)
        starts = [self.tensor(background.scalars), self.tensor(background.fields)]
        result = Attribution.zeros(days, maps=maps)
        rows = self._rows(days.scalars, days.fields)
        step = max(rows // len(paths.origins), 1)
        for some in (slice(first, first + step) for first in range(0, len(days), step)):
            ends = [self.tensor(days.scalars[some]), self.tensor(days.fields[some])]
            for draws in (slice(at, at + rows) for at in range(0, len(paths.origins), rows)):
                scalars, cells = self._along(
                    [start[paths.origins[draws].tolist()] for start in starts],
                    ends,
                    self.tensor(paths.fractions[some, draws]),
                    self.tensor(paths.weights[draws]),
                )
                result.add(some, Attribution(scalars, cells.sum(axis=(2, 3)), cells))
        return result

    def tensor(self, values: Floats) -> Tensor:
        """Copy an array, which may be read-only, to the module's device."""
        return torch.from_numpy(np.array(values, np.float32, order="C")).to(self.device)

    def _along(
        self, starts: list[Tensor], ends: list[Tensor], fractions: Tensor, weights: Tensor
    ) -> list[Floats]:
        """Sum over some draws for some days; in between, tensors are ``(day, draw, ...)``."""
        spans = [end.unsqueeze(1) - start for start, end in zip(starts, ends, strict=True)]
        points = [
            start.addcmul(span, fractions.view(*fractions.shape, *[1] * (span.ndim - 2)))
            for start, span in zip(starts, spans, strict=True)
        ]
        with torch.enable_grad():
            output = self.module(*(each.requires_grad_().flatten(0, 1) for each in points))
        of_output = weights.repeat(len(fractions))
        gradients = torch.autograd.grad(output, points, of_output, materialize_grads=True)
        parts = (gradient * span for gradient, span in zip(gradients, spans, strict=True))
        return [part.sum(dim=1).numpy(force=True) for part in parts]

    @torch.no_grad()
    def _evaluate(self, function: Callable[..., Tensor], days: Days, *arrays: Floats) -> Floats:
        self._mode(training=False)
        step = self._rows(*arrays)
        # torch picks its kernels by shape, so the same bits need every pass filled up to the same
        # number of days. A GPU promises no such thing, and its passes are far too large to fill.
        filled = np.resize(days, len(days) + -len(days) % step) if self.device == "cpu" else days
        batches = (filled[first : first + step] for first in range(0, len(days), step))
        results = [function(*(self.tensor(a[batch]) for a in arrays)).cpu() for batch in batches]
        return torch.cat(results)[: len(days)].numpy() if results else np.empty(0, np.float32)

    def _mode(self, training: bool) -> None:
        if self.module.training != training:
            self.module.train(training)

    def _rows(self, *arrays: Floats) -> int:
        values_a_row = max(sum(math.prod(array.shape[1:]) for array in arrays), 1)
        values, rows = CPU_PASS if self.device == "cpu" else GPU_PASS
        return min(max(values // values_a_row, 1), rows)
