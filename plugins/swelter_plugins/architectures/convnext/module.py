"""The network as an ordinary torch module. It defines what the tuned path must compute."""

from timm.models.convnext import ConvNeXt
from torch import Tensor, nn

from swelter.extension.inputs import Layout
from swelter.extension.networks.modules import CombinedModel

PATCH = 4
DEPTHS = (1, 2, 2, 1)
WIDTHS = (4, 6, 6, 16)
STOCHASTIC_DEPTH = 0.05


def combined_model(layout: Layout) -> CombinedModel:
    """Return the untrained network, padded so that every cell reaches the output."""
    trunk = ConvNeXt(
        in_chans=len(layout.fields),
        num_classes=0,
        global_pool="fast",  # a plain mean, which torch.vmap can stack
        depths=DEPTHS,
        dims=WIDTHS,
        patch_size=PATCH,
        drop_path_rate=STOCHASTIC_DEPTH,
    )
    for layer in trunk.modules():
        if isinstance(layer, nn.Conv2d) and layer.stride != (1, 1):
            layer.register_forward_pre_hook(_fill_last_patches)
    return CombinedModel(trunk, WIDTHS[-1], len(layout.scalars))


def _fill_last_patches(layer: nn.Conv2d, inputs: tuple[Tensor]) -> Tensor:
    """Add zeros to the north and east, where a strided convolution would drop the remainder."""
    rows, columns = inputs[0].shape[-2:]
    return nn.functional.pad(inputs[0], (0, -columns % layer.stride[1], 0, -rows % layer.stride[0]))
