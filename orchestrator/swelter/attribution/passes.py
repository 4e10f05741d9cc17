"""Forward and backward passes through any torch module, by autograd."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from swelter.attribution.inputs import Attribution, Days, Floats, Inputs, Paths
from swelter.attribution.modules import SplitModule

VALUES_AT_ONCE = 2**20
"""Input values in one pass, which bounds the memory of everything but a training step."""
DAYS_AT_ONCE = 256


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

    def backward(self, slopes: Floats) -> None:
        """Add to each parameter's ``grad`` in place, given d loss / d log-odds ``(day)``."""
        self._output.backward(self.tensor(slopes))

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

    def integrate(self, days: Inputs, background: Inputs, paths: Paths, maps: bool) -> Attribution:
        """Return the weighted sum over draws of gradient x (day - origin), in evaluation mode."""
        self._mode(training=False)
        ends = [days.scalars, days.fields]
        starts = [self.tensor(background.scalars), self.tensor(background.fields)]
        scalars = np.zeros(days.scalars.shape, np.float32)
        totals = np.zeros(days.fields.shape[:2], np.float32)
        cells = np.zeros(days.fields.shape, np.float32) if maps else None
        step = _at_once(*ends)
        for day in range(len(days)):
            for first in range(0, len(paths.origins), step):
                draws = slice(first, first + step)
                parts = self._along(
                    [start[paths.origins[draws]] for start in starts],
                    [self.tensor(end[day]) for end in ends],
                    self.tensor(paths.fractions[day, draws]),
                    self.tensor(paths.weights[draws]),
                )
                scalars[day] += parts[0]
                totals[day] += parts[1].sum(axis=(1, 2))
                if cells is not None:
                    cells[day] += parts[1]
        return Attribution(scalars, totals, cells)

    def tensor(self, values: Floats) -> Tensor:
        """Copy an array, which may be read-only, to the module's device."""
        return torch.from_numpy(np.array(values, np.float32, order="C")).to(self.device)

    def _along(
        self, starts: list[Tensor], ends: list[Tensor], fractions: Tensor, weights: Tensor
    ) -> list[Floats]:
        spans = [end - start for start, end in zip(starts, ends, strict=True)]
        points = [
            start.addcmul(span, fractions.view(-1, *[1] * (span.ndim - 1))).requires_grad_()
            for start, span in zip(starts, spans, strict=True)
        ]
        with torch.enable_grad():
            output = self.module(*points)
        gradients = torch.autograd.grad(output, points, weights, materialize_grads=True)
        return [
            (g * span).sum(0).numpy(force=True) for g, span in zip(gradients, spans, strict=True)
        ]

    @torch.no_grad()
    def _evaluate(self, function: Callable[..., Tensor], days: Days, *arrays: Floats) -> Floats:
        self._mode(training=False)
        step = _at_once(*arrays)
        # torch picks its kernels by shape, so every pass is filled up to the same number of days.
        batches = np.resize(days, (-(-len(days) // step), step))
        results = [function(*(self.tensor(a[batch]) for a in arrays)).cpu() for batch in batches]
        return torch.cat(results)[: len(days)].numpy() if results else np.empty(0, np.float32)

    def _mode(self, training: bool) -> None:
        if self.module.training != training:
            self.module.train(training)


def _at_once(*arrays: Floats) -> int:
    values_a_day = sum(np.prod(array.shape[1:]) for array in arrays)
    return int(np.clip(VALUES_AT_ONCE // max(values_a_day, 1), 1, DAYS_AT_ONCE))
