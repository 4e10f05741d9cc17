"""A network ready for use: what explainers are given, and what predictions come from."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from swelter.errors import PluginError
from swelter.extension.inputs import Attribution, Days, Floats, Inputs, Layout, PathPoints
from swelter.extension.networks.architecture import Architecture, array_passes_of, initial_weights
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.member import Weights
from swelter.extension.networks.runtime import one_thread, using
from swelter.util.reductions import one_blas_thread

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.networks.passes import Passes


class Network:
    """An architecture's module with its weights, in evaluation mode.

    Every method computes on one thread and in bounded memory. A call takes some milliseconds to
    set up, so give it many days. For an architecture with `ArrayPasses`, the weights may be given
    in place of the module, which is then built only if it is asked for.
    """

    def __init__(
        self,
        architecture: Architecture,
        layout: Layout,
        module: nn.Module | Weights,
        device: str = "cpu",
    ) -> None:
        self.architecture = architecture
        self.layout = layout
        self.device = device
        self._state: nn.Module | Weights
        if isinstance(module, dict):
            self._state = _checked(architecture, layout, module)
        else:
            self._state = module.to(device).eval()

    @classmethod
    def untrained(cls, architecture: Architecture, layout: Layout, seed: int) -> Network:
        """Return the network that the member with this seed starts from."""
        if weights := initial_weights(architecture, layout, seed):
            return cls(architecture, layout, weights)
        from swelter.extension.networks.building import build

        return cls(architecture, layout, build(architecture, layout, seed))

    @classmethod
    def restore(
        cls, architecture: Architecture, layout: Layout, weights: Weights, device: str = "cpu"
    ) -> Network:
        """Return the network that has a member's weights."""
        if array_passes_of(architecture):
            return cls(architecture, layout, weights, device)
        from swelter.extension.networks.building import build, load_weights

        module = build(architecture, layout, seed=0)
        try:
            load_weights(module, weights)
        except RuntimeError as error:
            raise _misfit(architecture, " ".join(str(error).split())) from error
        return cls(architecture, layout, module, device)

    @property
    def module(self) -> nn.Module:
        """The ordinary torch module. Once it has been asked for, it holds the weights."""
        if isinstance(state := self._state, dict):
            from swelter.extension.networks.building import build, load_weights

            built = load_weights(build(self.architecture, self.layout, seed=0), state)
            self._state = state = built.to(self.device).eval()
        return state

    @property
    def weights(self) -> Weights:
        """A copy of the module's ``state_dict``."""
        return {name: each.copy() for name, each in self._arrays().items()}

    def log_odds(self, inputs: Inputs, days: Days | None = None) -> Floats:
        """Return the log-odds ``(day)`` that each day, or each at these positions, is extreme."""
        check_shapes(self.layout, inputs)
        every = np.arange(len(inputs))  # indexing it checks the positions, as kernels do not
        with self._passes() as passes:
            return passes.log_odds(inputs, every if days is None else every[days])

    def encode(self, fields: Floats) -> Floats:
        """Return all that the network keeps of the fields, as ``(day, ...)``.

        That is a short embedding if the module is a `SplitModule`, and else the fields themselves.
        """
        scalars = np.empty((len(fields), len(self.layout.scalars)), np.float32)
        check_shapes(self.layout, Inputs(scalars, fields))
        with self._passes() as passes:
            return passes.encode(fields)

    def head(self, scalars: Floats, embedding: Floats) -> Floats:
        """Return the log-odds ``(day)`` of rows of scalars and rows of what `encode` gave."""
        if scalars.shape != (len(embedding), len(self.layout.scalars)):
            raise ValueError(f"{scalars.shape} is not a row of scalars for each embedding")
        with self._passes() as passes:
            return passes.head(scalars, embedding)

    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, *, maps: bool
    ) -> Attribution:
        """Return the weighted sum over the paths' draws of gradient x (day - origin).

        Expected and integrated gradients are both this sum; they differ only in their paths.
        """
        check_shapes(self.layout, days)
        check_shapes(self.layout, background)
        draws = len(paths.origins)
        if not draws or (paths.fractions.shape, len(paths.weights)) != ((len(days), draws), draws):
            raise ValueError("paths need origins (draw), fractions (day, draw) and weights (draw)")
        with self._passes() as passes:
            return passes.integrate(days, background, paths, maps)

    def _arrays(self) -> Weights:
        if isinstance(self._state, dict):
            return self._state
        return {name: each.numpy(force=True) for name, each in self._state.state_dict().items()}

    @contextmanager
    def _passes(self) -> Iterator[Passes | ArrayPasses]:
        # New for each call, so that threads share no buffers and an idle network holds none.
        if self.device == "cpu" and (passes := array_passes_of(self.architecture)):
            with one_blas_thread():
                yield passes(self.layout, self._arrays())
        else:
            with one_thread(), using(self.device):
                yield self.architecture.passes(self.module, self.layout, self.device)


def _checked(architecture: Architecture, layout: Layout, weights: Weights) -> Weights:
    """Return a copy of weights that have the right names and shapes. Array passes check neither."""
    template = initial_weights(architecture, layout, seed=0) or {}
    wanted, given = ({(k, np.shape(v)) for k, v in each.items()} for each in (template, weights))
    if odd := wanted ^ given:
        raise _misfit(architecture, f"{min(odd)[0]} is missing, unknown or of another shape")
    return {name: np.array(weights[name], like.dtype, order="C") for name, like in template.items()}


def _misfit(architecture: Architecture, detail: str) -> PluginError:
    return PluginError(
        f"the stored weights do not fit the architecture '{architecture.name}' ({detail}).",
        "Install the version of the plugin that trained them, or train again.",
    )


def check_shapes(layout: Layout, inputs: Inputs) -> None:
    """Refuse inputs of another layout, to which a convolutional network would still answer."""
    shapes = inputs.scalars.shape, inputs.fields.shape
    expected = (len(inputs), len(layout.scalars)), (len(inputs), *layout.field_shape)
    if shapes != expected:
        raise ValueError(f"the scalars and fields have shapes {shapes}; the layout has {expected}")
