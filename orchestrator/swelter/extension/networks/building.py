"""Building an architecture's torch module, and moving weights in and out of it."""

from collections.abc import Mapping

import torch
from torch import nn

from swelter.errors import PluginError
from swelter.extension.inputs import Layout
from swelter.extension.networks.architecture import Architecture, initial_weights
from swelter.extension.networks.member import Weights
from swelter.extension.networks.runtime import one_thread, seeded

PROBE_DAYS = 3


def weights_of(module: nn.Module) -> Weights:
    """Return a copy of a module's ``state_dict`` as arrays."""
    return {name: each.numpy(force=True).copy() for name, each in module.state_dict().items()}


def shared_weights(module: nn.Module) -> Weights:
    """Return the ``state_dict`` of a module on the CPU, as arrays that share its memory."""
    return {name: each.numpy() for name, each in module.state_dict().items()}


def shared_gradients(tensors: Mapping[str, torch.Tensor]) -> Weights:
    """Return each CPU tensor's ``grad`` as an array that shares its memory, zero if it had none."""
    gradients = {}
    for name, each in tensors.items():
        if each.grad is None:
            each.grad = torch.zeros_like(each)
        gradients[name] = each.grad.numpy()
    return gradients


def load_weights(module: nn.Module, weights: Weights) -> nn.Module:
    """Copy weights into a module, and return it."""
    module.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return module


@one_thread()
def build(architecture: Architecture, layout: Layout, seed: int) -> nn.Module:
    """Return an architecture's untrained module, having tried it on a few days."""
    subject = f"the architecture '{architecture.name}'"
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
            raise PluginError(f"{subject} built a {type(module).__name__}, not a module.", remedy)
        try:
            with torch.no_grad():
                output = module.eval()(*probe)
        except (RuntimeError, TypeError, ValueError) as error:
            raise PluginError(
                f"{subject} fails on {len(layout.scalars)} scalars and fields of shape "
                f"{layout.field_shape} ({error}).",
                remedy,
            ) from error
    returned = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
    if returned != (PROBE_DAYS,):
        raise PluginError(f"{subject} returned {returned} for {PROBE_DAYS} days.", remedy)
    weights = initial_weights(architecture, layout, seed)
    return load_weights(module, weights) if weights else module
