"""The network written out once as two flat lists of kernel calls on fixed buffers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from swelter.extension.inputs import Days, Floats, Layout
from swelter_plugins.architectures.convnext.module import PATCH
from swelter_plugins.architectures.convnext.tuned import (
    dense,
    depthwise,
    halving,
    moves,
    norms,
    perceptron,
    stem,
)
from swelter_plugins.architectures.convnext.tuned.lanes import LANES

Call = Callable[[], object]
STEPS_DRAWN = 64
NOTHING = np.zeros(0, np.float32)


class Job(Enum):
    """How much of the backward pass a program must make possible."""

    PREDICT = auto()
    EXPLAIN = auto()
    TRAIN = auto()


def buffer(*shape: int) -> Floats:
    """Return zeros of ``(*shape, lane)`` that start on a cache line, as torch's arrays do."""
    return torch.zeros((*shape, LANES)).numpy()


@dataclass(frozen=True)
class Signal:
    """Values ``(tile, channel, lane)`` between two layers, and the slope of the loss at them."""

    values: Floats
    slope: Floats
    grid: tuple[int, int] = (1, 1)

    @classmethod
    def new(cls, groups: int, channels: int, grid: tuple[int, int] = (1, 1)) -> "Signal":
        """Return one of zeros."""
        tiles = groups * grid[0] * grid[1]
        return cls(buffer(tiles, channels), buffer(tiles, channels), grid)


class Program:
    """One pass over ``groups`` times 32 days, reading the module's own tensors as it goes.

    Fill `scalars`, `embed` some fields, run `trunk` and `head`, and read `log_odds`. To go back,
    fill that one's slope, run `backward`, and in training call `embed_backward`.
    """

    def __init__(self, module: Any, layout: Layout, groups: int, job: Job) -> None:
        self.groups, self.job = groups, job
        self.backward: list[Call] = []
        trunk = module.trunk
        blocks = [block for stage in trunk.stages for block in stage.blocks]
        dropped = [getattr(block.drop_path, "drop_prob", 0) for block in blocks]
        self.survivals = _survivals(1 - np.array(dropped, np.float32).reshape(-1, 1, 1), groups)
        """What `survival` is to be in each step of training."""
        self.survival = buffer(len(blocks), groups) + 1
        """Stochastic depth's factor for ``(block, group, lane)``."""
        self.share = buffer(groups if job is Job.TRAIN else 0)
        """One over the batch's size, in the lanes that hold a day."""

        rows, columns = (-(-size // PATCH) for size in layout.field_shape[1:])
        self.embedded = Signal.new(groups, trunk.stem[0].out_channels, (rows, columns))
        """The output of the stem's convolution, where an explanation starts."""
        self._stem = _view(trunk.stem[0].weight), _view(trunk.stem[0].bias)
        self._of_stem = self._gradients(trunk.stem[0].weight, trunk.stem[0].bias)

        self.trunk = self._part()
        x = self._layer_norm(trunk.stem[1], self.embedded)
        for stage in trunk.stages:
            if isinstance(stage.downsample, nn.Sequential):
                x = self._halve(stage.downsample[0], stage.downsample[1], x)
            for block in stage.blocks:
                x = self._block(block, self.survival[blocks.index(block)], x)
        self.embedding = self._layer_norm(trunk.head.norm, self._mean(x))

        self.head = self._part()
        self.scalars = Signal.new(groups, len(layout.scalars))
        joined = self._join(self._sequence(module.local, self.scalars), self.embedding)
        self.log_odds = self._sequence(module.joint, joined)

    def embed(self, fields: Floats, days: Days) -> None:
        """Put some of ``(day, field, lat, lon)`` through the stem; spare lanes repeat the last."""
        if fields.dtype != np.float32 or not fields.flags.c_contiguous:
            fields, days = np.ascontiguousarray(fields[days], np.float32), np.arange(len(days))
        lanes = days.take(np.arange(self.groups * LANES), mode="clip")
        self._source = np.asarray(fields).reshape(len(fields), -1), fields.shape[1:], lanes
        stem.forward(*self._source, *self._stem, self._grid(self.embedded.values, self.embedded))

    def embed_backward(self) -> None:
        """Add the gradients of the stem's convolution, for the days that were embedded last."""
        slope = self._grid(self.embedded.slope, self.embedded)
        stem.gradients(*self._source, slope, *self._of_stem)

    def by_group(self, array: Floats) -> Floats:
        """View tiles as ``(group, slot, lane)``."""
        return array.reshape(self.groups, array.size // (self.groups * LANES), LANES)

    def _grid(self, array: Floats, like: Signal) -> Floats:
        """View tiles as ``(group, row, column, channel, lane)``."""
        return array.reshape(self.groups, *like.grid, -1, LANES)

    def _part(self) -> list[Call]:
        """Start the list that forward calls go to from now on."""
        self._calls: list[Call] = []
        return self._calls

    def _forward(self, kernel: Callable[..., object], *arguments: object) -> None:
        self._calls.append(partial(kernel, *arguments))

    def _back(self, kernel: Callable[..., object], *arguments: object) -> None:
        """Put a call before all that are in the backward pass so far."""
        self.backward.insert(0, partial(kernel, *arguments))

    def _learn(self, kernel: Callable[..., object], x: Floats, slope: Floats, layer: Any) -> None:
        if self.job is Job.TRAIN:
            self._back(kernel, x, slope, _gradient(layer.weight), _gradient(layer.bias))

    def _linear(self, layer: Any, x: Signal) -> Signal:
        out = Signal.new(self.groups, len(layer.weight), x.grid)
        self._forward(dense.linear, x.values, _view(layer.weight), _view(layer.bias), out.values)
        self._learn(dense.linear_gradients, x.values, out.slope, layer)
        self._back(dense.linear, out.slope, _view(layer.weight).T, NOTHING, x.slope)
        return out

    def _sharing(self, slope: Floats, grid: tuple[int, int]) -> Signal:
        """Return a signal whose values, unless gradients need them, give way to its slope."""
        return Signal(buffer(*slope.shape[:2]) if self.job is Job.TRAIN else slope, slope, grid)

    def _gradients(self, *parameters: Tensor) -> tuple[Floats, ...]:
        """Return where the parameters' gradients are added, with no room unless in training."""
        training = self.job is Job.TRAIN
        return tuple(_gradient(each) if training else _view(each)[:0] for each in parameters)

    def _layer_norm(self, layer: Any, x: Signal) -> Signal:
        tiles, channels, _ = x.values.shape
        out, factors = self._sharing(x.slope, x.grid), buffer(tiles)
        given = tuple(range(channels)), x.values, _view(layer.weight)
        bias, epsilon = _view(layer.bias), np.float32(layer.eps)
        self._forward(norms.layer_norm, *given, bias, epsilon, factors, out.values)
        gradients = self._gradients(layer.weight, layer.bias)
        self._back(norms.layer_norm_backward, *given, factors, x.slope, *gradients)
        return out

    def _halve(self, norm: Any, layer: Any, x: Signal) -> Signal:
        tiles, channels, _ = x.values.shape
        rows, columns = (-(-size // halving.SIDE) for size in x.grid)
        out = self._sharing(
            buffer(self.groups * rows * columns, layer.out_channels), (rows, columns)
        )
        parameters = norm.weight, norm.bias, layer.weight, layer.bias
        weights, scratch = tuple(map(_view, parameters)), buffer(2, channels * halving.SIDE**2)
        given = tuple(range(channels)), x.values, x.grid, buffer(tiles), weights, scratch
        self._forward(halving.forward, *given, np.float32(norm.eps), out.values)
        self._back(halving.backward, *given, out.slope, x.slope, self._gradients(*parameters))
        return out

    def _batch_norm(self, layer: Any, x: Signal) -> Signal:
        out = Signal(buffer(*x.values.shape[:2]), x.slope)
        state = tuple(map(_view, (layer.weight, layer.bias, layer.running_mean, layer.running_var)))
        constants = np.float32(layer.eps), np.float32(layer.momentum)
        factors = np.zeros_like(state[0])
        tracked = state, layer.num_batches_tracked.numpy().reshape(1)
        self._forward(
            norms.batch_norm, x.values, self.share, *tracked, *constants, factors, out.values
        )
        given = x.values, self.share, state[0], factors, x.slope
        self._back(norms.batch_norm_backward, *given, *self._gradients(layer.weight, layer.bias))
        return out

    def _relu(self, layer: Any, x: Signal) -> Signal:
        self._forward(moves.gate, x.values, x.values)
        self._back(moves.gate, x.values, x.slope)
        return x

    def _sequence(self, layers: nn.Sequential, x: Signal) -> Signal:
        known = {nn.Linear: self._linear, nn.BatchNorm1d: self._batch_norm, nn.ReLU: self._relu}
        for layer in layers:
            x = known[type(layer)](layer, x)
        return x

    def _place(self, x: Signal, out: Signal, slots: Days) -> None:
        """Copy all of ``x`` to some slots of ``out``; the others stay zero."""
        every, view = np.arange(len(slots)), self.by_group
        self._forward(moves.move, view(x.values), every, view(out.values), slots)
        self._back(moves.move, view(out.slope), slots, view(x.slope), every)

    def _join(self, left: Signal, right: Signal) -> Signal:
        middle, end = left.values.shape[1], left.values.shape[1] + right.values.shape[1]
        out = Signal.new(self.groups, end)
        self._place(left, out, np.arange(middle))
        self._place(right, out, np.arange(middle, end))
        return out

    def _mean(self, x: Signal) -> Signal:
        cells, channels = x.grid[0] * x.grid[1], x.values.shape[1]
        out = Signal.new(self.groups, channels)
        mean = np.tile(np.eye(channels, dtype=np.float32) / cells, cells)
        self._forward(dense.linear, self.by_group(x.values), mean, NOTHING, out.values)
        self._back(dense.linear, out.slope, mean.T, NOTHING, self.by_group(x.slope))
        return out

    def _block(self, block: Any, survival: Floats, x: Signal) -> Signal:
        tiles, channels, _ = x.values.shape
        mlp = block.mlp

        grid = partial(self._grid, like=x)
        mixed = buffer(tiles, channels)  # on the way back, its slope takes its place
        taps, bias = _view(block.conv_dw.weight), _view(block.conv_dw.bias)
        self._forward(depthwise.depthwise, grid(x.values), taps, bias, grid(mixed))
        # The shortcut's slope is the output's, so they share a buffer and the branch's is added.
        self._back(depthwise.depthwise, grid(mixed), taps[:, ::-1], NOTHING, grid(x.slope))
        self._learn(depthwise.depthwise_gradients, grid(x.values), grid(mixed), block.conv_dw)

        out = self._sharing(x.slope, x.grid)
        layers = block.norm, mlp.fc1, mlp.fc2
        parameters = [
            *(each for layer in layers for each in (layer.weight, layer.bias)),
            block.gamma,
        ]
        weights, scratch = tuple(map(_view, parameters)), buffer(3, mlp.fc1.out_features)
        given = tuple(range(channels)), mixed, buffer(tiles), weights, survival, scratch
        self._forward(perceptron.forward, *given, np.float32(block.norm.eps), x.values, out.values)
        self._back(perceptron.backward, *given, out.slope, self._gradients(*parameters))
        return out


def run(calls: list[Call]) -> None:
    """Make the calls of one part of a program."""
    for call in calls:
        call()


def _survivals(keep: Floats, groups: int) -> Iterator[Floats]:
    """Draw which days pass through which block, for many steps at once: a call of torch is slow."""
    while True:
        yield from (torch.rand(STEPS_DRAWN, len(keep), groups, LANES).numpy() < keep) / keep


def _view(tensor: Tensor | None) -> Floats:
    """Return a tensor's own memory, with a convolution's weights as one row an output channel."""
    if tensor is None:
        return NOTHING
    array = tensor.detach().numpy()
    return array.reshape(len(array), -1) if array.ndim > 2 else array


def _gradient(parameter: Tensor | None) -> Floats:
    return _view(None if parameter is None else parameter.grad)
