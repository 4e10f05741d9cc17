"""An autoencoder, which Goode et al. (2026) propose in place of EOFs."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from swelter.extension import Reducer, hookimpl
from swelter.extension.forecaster import Array, State
from swelter_plugins.reducers.eof import Eof

HELD_OUT = 0.2
"""The share of the training weeks, the latest, that decides when training stops."""
BATCH = 64
PATIENCE = 20


class Autoencoder(Reducer):
    """A network that squeezes a field through a few numbers, and is trained to restore it.

    Encoder and decoder are each a linear map plus one layer of tanh units. They start as the EOFs,
    and keep the epoch that best restores the latest fifth of the training weeks, so the result
    departs from the EOFs only where the field's structure is not linear.
    """

    name: ClassVar[str] = "autoencoder"

    units: int = Field(64, ge=1, le=2000)
    """In the hidden layer of the encoder, and in that of the decoder."""
    basis: int = Field(200, ge=1, le=2000)
    """The network sees the field through so many EOFs, which bounds its size on a fine grid."""
    epochs: int = Field(300, ge=1, le=10_000)
    """At most. It stops after 20 without a better reconstruction."""
    learning_rate: PositiveFloat = 0.003
    """Of Adam."""

    def fit(self, anomalies: Array, area: Array, components: int, seed: int) -> State:
        from swelter.extension.networks.runtime import one_thread, seeded

        loadings = Eof().fit(anomalies, area, max(self.basis, components), seed)["loadings"]
        field = anomalies @ loadings
        # One scale for all, so that the loss remains the area-weighted squared error.
        scale = np.linalg.norm(field.std(axis=0)) or np.float32(1)
        with one_thread(), seeded(seed):
            encoder = self._train(field / scale, min(components, field.shape[1]))
        return encoder | {"loadings": loadings / scale}

    def transform(self, state: State, anomalies: Array) -> Array:
        return _layers(state, anomalies @ state["loadings"], np.tanh)

    def _train(self, values: Array, components: int) -> State:
        """Return the encoder's weights for ``(week, EOF)``."""
        import torch

        def half(inputs: int, outputs: int) -> dict[str, torch.Tensor]:
            weights = {
                "linear": torch.eye(inputs, outputs),
                "hidden": torch.randn(inputs, self.units),
                "bias": torch.randn(self.units) / 2,
                "output": torch.zeros(self.units, outputs),
            }
            return {name: each.requires_grad_() for name, each in weights.items()}

        def loss(weeks: torch.Tensor) -> torch.Tensor:
            restored = _layers(decoder, _layers(encoder, weeks, torch.tanh), torch.tanh)
            error: torch.Tensor = (restored - weeks).square().sum(dim=1).mean()
            return error

        encoder, decoder = half(values.shape[1], components), half(components, values.shape[1])
        optimiser = torch.optim.Adam([*encoder.values(), *decoder.values()], self.learning_rate)
        learnt, held_out = torch.tensor(values).tensor_split([round((1 - HELD_OUT) * len(values))])
        best: State = {}
        lowest, best_epoch = np.inf, 0
        for epoch in range(self.epochs):
            if (error := loss(held_out).item()) < lowest:
                lowest, best_epoch = error, epoch
                best = {name: each.detach().numpy().copy() for name, each in encoder.items()}
            elif epoch >= best_epoch + PATIENCE:
                break
            for batch in learnt[torch.randperm(len(learnt))].split(BATCH):
                optimiser.zero_grad()
                loss(batch).backward()
                optimiser.step()
        return best


def _layers(weights: dict[str, Any], inputs: Any, tanh: Any) -> Any:
    """Apply an encoder or a decoder, in NumPy or in torch."""
    hidden = tanh(inputs @ weights["hidden"] + weights["bias"])
    return inputs @ weights["linear"] + hidden @ weights["output"]


@hookimpl
def swelter_reducers() -> list[type[Reducer]]:
    """Offer ``autoencoder``."""
    return [Autoencoder]
