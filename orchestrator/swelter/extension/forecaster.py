"""The protocol of a forecaster."""

from typing import ClassVar

from swelter.extension.plugin import Plugin


class Forecaster(Plugin):
    """Fit and predict weekly residuals, and declare a search space."""

    kind: ClassVar[str] = "forecaster"
