"""What all kinds of plugin have in common."""

from abc import ABC
from typing import Any, ClassVar

from pydantic import SerializerFunctionWrapHandler, model_serializer

from swelter.options import Options


class Plugin(Options, ABC):
    """A plugin is the pydantic model of its own options, with the methods of its kind.

    The block ``{use: spi, days: 30}`` of a study file becomes ``Spi(days=30)``.
    """

    kind: ClassVar[str]
    """Set by the protocol that the plugin derives from."""
    name: ClassVar[str]
    """What a study file writes after ``use``."""

    @model_serializer(mode="wrap")
    def _as_block(self, options: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"use": self.name, **options(self)}
