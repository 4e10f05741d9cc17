"""Any of timm's image models as the trunk of the paper's network."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from swelter.extension import Architecture, hookimpl
from swelter.extension.networks.runtime import seeded

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.inputs import Layout
    from swelter.extension.networks.architecture import Work
    from swelter.extension.networks.passes import Passes

LARGEST_NUMBER = 16_384
LOADING = ("pretrained", "checkpoint", "cache_dir")
"""The prefixes of the keywords with which timm fetches or reads weights."""
SET_BY_SWELTER = ("in_chans", "img_size", "num_classes", "features_only", "device", "dtype")


class Timm(Architecture):
    """A backbone from timm, trained from scratch, joined with a perceptron for the scalars."""

    name: ClassVar[str] = "timm"
    stackable: ClassVar[bool] = False  # torch.vmap cannot run every backbone

    backbone: str = Field("test_resnet", max_length=100)
    """A name in ``timm.list_models()``."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keywords for the backbone, such as ``drop_path_rate``: numbers, words, or lists of them."""

    @field_validator("backbone")
    @classmethod
    def _built_in(cls, backbone: str) -> str:
        # timm itself would also take the address of a hub's repository, or a folder.
        import timm

        names = timm.list_models()
        if backbone not in names:
            nearest = difflib.get_close_matches(backbone.lower(), names, n=5, cutoff=0)
            raise ValueError(
                f"timm has no backbone '{backbone}'. The nearest are {', '.join(nearest)}. Give a "
                "name in timm.list_models(), with no tag or address: no weights are ever loaded"
            )
        return backbone

    @field_validator("options")
    @classmethod
    def _only_shape_the_network(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key, value in options.items():
            if key.startswith(LOADING):
                raise ValueError(f"backbones are trained from scratch and load nothing. Drop {key}")
            if key in SET_BY_SWELTER:
                raise ValueError(f"swelter sets {key} to suit the study. Drop it")
            if not all(map(_plain, value if isinstance(value, list | tuple) else [value])):
                raise ValueError(
                    f"{key} must be true, false, a number up to {LARGEST_NUMBER:,}, a single "
                    "word, or a list of those"
                )
        return options

    @model_validator(mode="after")
    def _options_suit_the_backbone(self) -> Self:
        if self.options:
            from swelter_plugins.architectures.timm.trunk import create

            with seeded(0):
                create(self.backbone, self.options)
        return self

    def build(self, layout: Layout) -> nn.Module:
        from swelter.extension.networks.modules import CombinedModel
        from swelter_plugins.architectures.timm.trunk import padded_trunk

        trunk, features = padded_trunk(self.backbone, self.options, layout.field_shape)
        return CombinedModel(trunk, features, len(layout.scalars))

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        return True  # even a small grid is padded to the size of a picture

    def passes(self, module: nn.Module, layout: Layout, device: str) -> Passes:
        from swelter_plugins.architectures.timm.trunk import CanvasPasses

        return CanvasPasses(module, device)


def _plain(value: object) -> bool:
    if isinstance(value, str):
        return value.isidentifier()
    return isinstance(value, int | float) and abs(value) <= LARGEST_NUMBER


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``timm``."""
    return [Timm]
