"""The network written out once as two flat lists of kernel calls on fixed buffers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from swelter.extension.inputs import Days, Floats, Layout
from swelter_plugins.architectures.convnext.tuned import dense, depthwise, moves, norms
from swelter_plugins.architectures.convnext.tuned.lanes import LANES

Call = Callable[[], object]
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

    Fill `scalars` and `patches`, run `stem`, `trunk` and `head`, and read `log_odds`. To go back,
    fill that one's slope and run `backward`.
    """

    def __init__(self, module: Any, layout: Layout, groups: int, job: Job) -> None:
        self.groups, self.job = groups, job
        self.backward: list[Call] = []
        trunk = module.trunk
        blocks = [block for stage in trunk.stages for block in stage.blocks]
        dropped = [getattr(block.drop_path, "drop_prob", 0) for block in blocks]
        self.keep = 1 - np.array(dropped, np.float32).reshape(-1, 1, 1)
        """The chance that a day passes through a block in training."""
        self.survival = buffer(len(blocks), groups) + 1
        """Stochastic depth's factor for ``(block, group, lane)``."""
        self.share = buffer(groups if job is Job.TRAIN else 0)
        """One over the batch's size, in the lanes that hold a day."""

        self.stem = self._part()
        fields, *grid = layout.field_shape
        side = trunk.stem[0].stride[0]
        slots, patched = patch_slots(fields, grid, side)
        self.slots = slots.transpose(2, 0, 1).ravel()
        """Where each value of ``(field, lat, lon)`` goes in a group of `patches`."""
        self.embedded = Signal.new(groups, trunk.stem[0].out_channels, patched)
        """The stem's linear part, where an explanation starts."""
        self.patches = buffer(
            0 if job is Job.EXPLAIN else len(self.embedded.values), fields * side**2
        )
        if job is not Job.EXPLAIN:
            self._affine(trunk.stem[0], self.patches, self.embedded)

        self.trunk = self._part()
        x = self._layer_norm(trunk.stem[1], self.embedded)
        for stage in trunk.stages:
            if isinstance(stage.downsample, nn.Sequential):
                x = self._halve(stage.downsample[1], self._layer_norm(stage.downsample[0], x))
            for block in stage.blocks:
                x = self._block(block, self.survival[blocks.index(block)], x)
        self.embedding = self._layer_norm(trunk.head.norm, self._mean(x))

        self.head = self._part()
        self.scalars = Signal.new(groups, len(layout.scalars))
        joined = self._join(self._sequence(module.local, self.scalars), self.embedding)
        self.log_odds = self._sequence(module.joint, joined)

    def by_group(self, array: Floats) -> Floats:
        """View tiles as ``(group, slot, lane)``."""
        return array.reshape(self.groups, array.size // (self.groups * LANES), LANES)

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

    def _affine(self, layer: Any, x: Floats, out: Signal) -> None:
        self._forward(dense.linear, x, _view(layer.weight), _view(layer.bias), out.values)
        self._learn(dense.linear_gradients, x, out.slope, layer)

    def _linear(self, layer: Any, x: Signal) -> Signal:
        out = Signal.new(self.groups, len(layer.weight), x.grid)
        self._affine(layer, x.values, out)
        self._back(dense.linear, out.slope, _view(layer.weight).T, NOTHING, x.slope)
        return out

    def _layer_norm(self, layer: Any, x: Signal) -> Signal:
        out = Signal(buffer(*x.values.shape[:2]), x.slope, x.grid)
        weight, bias, factors = _view(layer.weight), _view(layer.bias), buffer(len(x.values))
        epsilon = np.float32(layer.eps)
        self._forward(norms.layer_norm, x.values, weight, bias, epsilon, factors, out.values)
        self._back(norms.layer_norm_backward, x.values, weight, factors, x.slope)
        self._learn(norms.norm_gradients, x.values, x.slope, layer)
        return out

    def _batch_norm(self, layer: Any, x: Signal) -> Signal:
        out = Signal(buffer(*x.values.shape[:2]), x.slope)
        state = tuple(map(_view, (layer.weight, layer.bias, layer.running_mean, layer.running_var)))
        constants = np.float32(layer.eps), np.float32(layer.momentum)
        factors = np.zeros_like(state[0])
        self._forward(
            norms.batch_norm, x.values, self.share, state, *constants, factors, out.values
        )
        if self.job is Job.TRAIN:
            count = layer.num_batches_tracked.numpy()
            self._forward(np.add, count, 1, count)
        self._back(norms.batch_norm_backward, x.values, self.share, state[0], factors, x.slope)
        self._learn(norms.norm_gradients, x.values, x.slope, layer)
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

    def _halve(self, layer: Any, x: Signal) -> Signal:
        slots, grid = patch_slots(layer.in_channels, x.grid, layer.stride[0])
        patches = Signal.new(self.groups, layer.weight[0].numel(), grid)
        self._place(x, patches, slots.ravel())
        return self._linear(layer, patches)

    def _mean(self, x: Signal) -> Signal:
        cells, channels = x.grid[0] * x.grid[1], x.values.shape[1]
        out = Signal.new(self.groups, channels)
        mean = np.tile(np.eye(channels, dtype=np.float32) / cells, cells)
        self._forward(dense.linear, self.by_group(x.values), mean, NOTHING, out.values)
        self._back(dense.linear, out.slope, mean.T, NOTHING, self.by_group(x.slope))
        return out

    def _block(self, block: Any, survival: Floats, x: Signal) -> Signal:
        tiles, channels, _ = x.values.shape
        training, mlp = self.job is Job.TRAIN, block.mlp

        def grid(array: Floats) -> Floats:
            return array.reshape(self.groups, *x.grid, channels, LANES)

        mixed = Signal.new(self.groups, channels, x.grid)
        taps, bias = _view(block.conv_dw.weight), _view(block.conv_dw.bias)
        self._forward(depthwise.depthwise, grid(x.values), taps, bias, grid(mixed.values))
        # The shortcut's slope is the output's, so they share a buffer and the branch's is added.
        reverse = taps[:, ::-1]
        self._back(depthwise.depthwise, grid(mixed.slope), reverse, NOTHING, grid(x.slope))
        self._learn(depthwise.depthwise_gradients, grid(x.values), grid(mixed.slope), block.conv_dw)
        normed = self._layer_norm(block.norm, mixed)

        out = Signal(buffer(tiles, channels) if training else x.values, x.slope, x.grid)
        width, kept = mlp.fc1.out_features, tiles if training else dense.CHUNK
        slopes = buffer(0 if self.job is Job.PREDICT else tiles, width)
        inner = buffer(kept, width), slopes, buffer(kept, channels)
        scratch = buffer(dense.CHUNK, width), buffer(dense.CHUNK, channels)
        parameters = mlp.fc1.weight, mlp.fc1.bias, mlp.fc2.weight, mlp.fc2.bias, block.gamma
        weights = tuple(map(_view, parameters))
        gradients = tuple(_gradient(each) if training else _view(each)[:0] for each in parameters)
        shared = weights, survival, inner
        self._forward(dense.perceptron, normed.values, x.values, *shared, out.values)
        self._back(
            dense.perceptron_backward,
            *(normed.values, out.slope, *shared, scratch, gradients, normed.slope),
        )
        return out


def run(calls: list[Call]) -> None:
    """Make the calls of one part of a program."""
    for call in calls:
        call()


def patch_slots(channels: int, grid: Any, side: int) -> tuple[Days, tuple[int, int]]:
    """Return the slot of each ``(row, column, channel)`` among square patches, and their grid.

    Within a patch, slots are in the order of a convolution's flattened weights.
    """
    rows, columns = (-(-size // side) for size in grid)
    slots = np.arange(rows * columns * channels * side**2).reshape(rows, columns, -1, side, side)
    slots = slots.transpose(0, 3, 1, 4, 2).reshape(rows * side, columns * side, channels)
    return slots[: grid[0], : grid[1]], (rows, columns)


def _view(tensor: Tensor | None) -> Floats:
    """Return a tensor's own memory, with a convolution's weights as one row an output channel."""
    if tensor is None:
        return NOTHING
    array = tensor.detach().numpy()
    return array.reshape(len(array), -1) if array.ndim > 2 else array


def _gradient(parameter: Tensor | None) -> Floats:
    return _view(None if parameter is None else parameter.grad)
