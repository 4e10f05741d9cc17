"""Passes whose memory is bounded by the canvas, which may be a thousand times the grid."""

import numpy as np
from torch import nn

from swelter.extension.inputs import Floats
from swelter.extension.networks.passes import Passes


class CanvasPasses(Passes):
    """Count a day's fields at their padded size when deciding how many days fit in a pass."""

    def _rows(self, *arrays: Floats) -> int:
        canvas = next(each for each in self.module.modules() if isinstance(each, nn.ZeroPad2d))
        west, east, south, north = canvas.padding
        margins = (0, 0), (0, 0), (south, north), (west, east)
        return super()._rows(*(np.pad(a[:0], margins) if a.ndim == 4 else a for a in arrays))
