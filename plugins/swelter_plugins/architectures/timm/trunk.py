"""Make a backbone, and find a canvas on which it sees every cell of a grid."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import timm
import torch
from torch import nn

from swelter.errors import StudyError
from swelter.extension.inputs import Floats
from swelter.extension.networks.passes import Passes

MAX_PARAMETERS, MAX_TENSORS = 200_000_000, 5_000
STRIDES = (32, 64, 56)
"""Nearly every backbone shrinks its input by a factor of one of these."""


class CanvasPasses(Passes):
    """Count a day's fields at their padded size when deciding how many days fit in a pass.

    The canvas may be a thousand times the grid.
    """

    def _rows(self, *arrays: Floats) -> int:
        canvas = next(each for each in self.module.modules() if isinstance(each, nn.ZeroPad2d))
        west, east, south, north = canvas.padding
        margins = (0, 0), (0, 0), (south, north), (west, east)
        return super()._rows(*(np.pad(a[:0], margins) if a.ndim == 4 else a for a in arrays))


def padded_trunk(
    backbone: str, options: Mapping[str, Any], shape: tuple[int, int, int]
) -> tuple[nn.Module, int]:
    """Return a trunk for fields ``(field, lat, lon)``, and the number of features that it gives."""
    fields, rows, columns = shape
    usual = timm.models.get_pretrained_cfg(backbone) or timm.models.PretrainedCfg()
    canvases = [(_round_up(rows, stride), _round_up(columns, stride)) for stride in STRIDES]
    canvases.append((_round_up(max(rows, columns), usual.input_size[-1]),) * 2)
    for height, width in canvases:
        west, south = (width - columns) // 2, (height - rows) // 2
        padding = nn.ZeroPad2d((west, width - columns - west, south, height - rows - south))
        size = {"img_size": (height, width)} if usual.fixed_input_size else {}
        try:
            trunk = nn.Sequential(padding, create(backbone, {**options, **size}, fields))
            return trunk, _features(trunk, shape)
        except TooLargeError:
            raise
        except Exception as error:  # backbones refuse a size with errors of every class
            failure = error
    raise StudyError(
        f"architecture: timm's {backbone} cannot take {fields} fields of {rows} x {columns} cells "
        f"({failure}).",
        "Choose another backbone, or other options.",
    ) from failure


def create(backbone: str, options: Mapping[str, Any], channels: int = 3) -> nn.Module:
    """Return a backbone without its classifier, with random weights."""
    # Unlike timm.create_model, a model's own function reads no checkpoint and no configuration.
    make = timm.models.model_entrypoint(backbone)
    try:
        with _limited(backbone):
            return make(pretrained=False, in_chans=channels, num_classes=0, **options)
    except TooLargeError:
        raise
    except Exception as error:
        raise ValueError(
            f"timm cannot build {backbone} with {dict(options)}: {error!r}. "
            "Use the keywords that timm documents for this family of models"
        ) from error


class TooLargeError(StudyError, ValueError):
    """A backbone is past the limit. As a ValueError, it is given its place in the study file."""


@contextmanager
def _limited(backbone: str) -> Iterator[None]:
    """Count parameters as they are made, so that a huge backbone is refused before it is built."""
    sizes: list[int] = []

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        sizes.append(parameter.numel())
        if sum(sizes) > MAX_PARAMETERS or len(sizes) > MAX_TENSORS:
            raise TooLargeError(
                f"timm's {backbone} would have more than {MAX_PARAMETERS:,} parameters or "
                f"{MAX_TENSORS:,} tensors. Choose a smaller backbone, or smaller options."
            )

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield


@torch.no_grad()
def _features(trunk: nn.Module, shape: tuple[int, int, int]) -> int:
    """Return the width of the output, having checked that the grid's corners reach it.

    A stride drops what is left over at an edge. A NaN shows that whatever the weights are, where a
    gradient could be zero by chance.
    """
    marked = torch.zeros(2, *shape)
    marked[0, :, 0, 0] = marked[1, :, -1, -1] = torch.nan
    output = trunk.eval()(marked)
    if output.ndim != 2:
        raise ValueError("it does not pool its output over space")
    if not output.isnan().any(dim=1).all():
        raise ValueError("it would ignore cells at the edge")
    return output.shape[1]


def _round_up(size: int, multiple: int) -> int:
    return size + -size % multiple
