"""A network ready for use: what explainers are given, and what predictions come from."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from swelter.attribution.member import Weights
from swelter.attribution.passes import Passes
from swelter.attribution.runtime import one_thread, seeded, using
from swelter.errors import PluginError
from swelter.extension import Architecture
from swelter.extension.inputs import Attribution, Days, Floats, Inputs, Layout, PathPoints

PROBE_DAYS = 3


class Network:
    """An architecture's module with its weights, in evaluation mode.

    Every method computes on one thread and in bounded memory. A call takes some milliseconds to
    set up, so give it many days.
    """

    def __init__(
        self, architecture: Architecture, layout: Layout, module: nn.Module, device: str = "cpu"
    ) -> None:
        self.architecture = architecture
        self.layout = layout
        self.device = device
        self.module = module.to(device).eval()

    @classmethod
    def untrained(cls, architecture: Architecture, layout: Layout, seed: int) -> "Network":
        """Return the network that the member with this seed starts from."""
        return cls(architecture, layout, build(architecture, layout, seed))

    @classmethod
    def restore(
        cls, architecture: Architecture, layout: Layout, weights: Weights, device: str = "cpu"
    ) -> "Network":
        """Return the network that has a member's weights."""
        module = build(architecture, layout, seed=0)
        try:
            module.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        except RuntimeError as error:
            raise PluginError(
                f"the stored weights do not fit the architecture '{architecture.name}' "
                f"({' '.join(str(error).split())}).",
                "Install the version of the plugin that trained them, or train again.",
            ) from error
        return cls(architecture, layout, module, device)

    @property
    def weights(self) -> Weights:
        """A copy of the module's ``state_dict``."""
        return weights_of(self.module)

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

    @contextmanager
    def _passes(self) -> Iterator[Passes]:
        # New for each call, so that threads share no buffers and an idle network holds none.
        with one_thread(), using(self.device):
            yield self.architecture.passes(self.module, self.layout, self.device)


def check_shapes(layout: Layout, inputs: Inputs) -> None:
    """Refuse inputs of another layout, to which a convolutional network would still answer."""
    found = inputs.scalars.shape, inputs.fields.shape
    expected = (len(inputs), len(layout.scalars)), (len(inputs), *layout.field_shape)
    if found != expected:
        raise ValueError(f"the scalars and fields have shapes {found}; the layout has {expected}")


def weights_of(module: nn.Module) -> Weights:
    """Return a copy of a module's ``state_dict`` as arrays."""
    return {name: each.numpy(force=True).copy() for name, each in module.state_dict().items()}


@one_thread()
def build(architecture: Architecture, layout: Layout, seed: int) -> nn.Module:
    """Return an architecture's untrained module, having tried it on a few days."""
    blame = f"the architecture '{architecture.name}'"
    remedy = (
        "Its module must turn scalars (day, scalar) and fields (day, field, lat, lon) into "
        "log-odds (day): mend the plugin, or use another architecture."
    )
    probe = (
        torch.zeros(PROBE_DAYS, len(layout.scalars)),
        torch.zeros(PROBE_DAYS, *layout.field_shape),
    )
    with seeded(seed):
        module = architecture.build(layout)
        if not isinstance(module, nn.Module):
            raise PluginError(
                f"{blame} built a {type(module).__name__}, not a module.", f"{remedy}"
            )
        try:
            with torch.no_grad():
                output = module.eval()(*probe)
        except (RuntimeError, TypeError, ValueError) as error:
            raise PluginError(
                f"{blame} fails on {len(layout.scalars)} scalars and fields of shape "
                f"{layout.field_shape} ({error}).",
                f"{remedy}",
            ) from error
    found = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
    if found != (PROBE_DAYS,):
        raise PluginError(f"{blame} returned {found} for {PROBE_DAYS} days.", f"{remedy}")
    return module
