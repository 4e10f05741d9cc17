"""`ArrayPasses` for `convnext` on a CPU."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from swelter.extension.inputs import Attribution, Days, Floats, Inputs, Layout, PathPoints
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.member import Weights
from swelter_plugins.architectures.convnext.tuned.lanes import LANES
from swelter_plugins.architectures.convnext.tuned.moves import gather
from swelter_plugins.architectures.convnext.tuned.paths import integrate
from swelter_plugins.architectures.convnext.tuned.program import Job, Program, run
from swelter_plugins.architectures.convnext.weights import (
    DEPTHS,
    PATCH,
    STATISTICS,
    STOCHASTIC_DEPTH,
    initial_weights,
)

TILES_AT_ONCE = 64
"""On a small grid a pass takes several groups of days, so that Python's share stays small."""
MOST_GROUPS = 10
STEPS_DRAWN = 64


class TunedPasses(ArrayPasses):
    """The module's arithmetic as numba kernels."""

    statistics = STATISTICS

    def __init__(self, layout: Layout, weights: Weights) -> None:
        super().__init__(layout, weights)
        patches = math.ceil(len(layout.lat) / PATCH) * math.ceil(len(layout.lon) / PATCH)
        self.groups = int(np.clip(TILES_AT_ONCE // patches, 1, MOST_GROUPS))
        self._programs: dict[tuple[int, Job], Program] = {}
        self._survivals: dict[int, Iterator[Floats]] = {}

    @classmethod
    def initial_weights(cls, layout: Layout, random: np.random.Generator) -> Weights:
        return initial_weights(layout, random)

    def forward(self, inputs: Inputs, days: Days) -> Floats:
        program = self.latest = self._program(math.ceil(len(days) / LANES), Job.TRAIN)
        share = program.share.reshape(-1)
        share[: len(days)], share[len(days) :] = 1 / len(days), 0
        if program.groups not in self._survivals:
            self._survivals[program.groups] = _survivals(program.groups, self.random)
        program.survival[:] = next(self._survivals[program.groups])
        return self._predict(program, inputs, days)

    def backward(self, slopes: Floats) -> None:
        seed = self.latest.log_odds.slope.reshape(-1)
        seed[: len(slopes)], seed[len(slopes) :] = slopes, 0
        run(self.latest.backward)
        self.latest.embed_backward()

    def log_odds(self, inputs: Inputs, days: Days) -> Floats:
        program = self._program(self.groups, Job.PREDICT)
        parts = [self._predict(program, inputs, some) for some in _cut(days, program)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def encode(self, fields: Floats) -> Floats:
        program = self._program(self.groups, Job.PREDICT)
        embedding = np.empty((len(fields), program.embedding.values.shape[1]), np.float32)
        for days in _cut(np.arange(len(fields)), program):
            program.embed(fields, days)
            run(program.trunk)
            by_day = program.embedding.values.transpose(0, 2, 1).reshape(-1, embedding.shape[1])
            embedding[days] = by_day[: len(days)]
        return embedding

    def head(self, scalars: Floats, embedding: Floats) -> Floats:
        # The head is the same on any grid, and the smallest leaves room for the most rows a pass.
        one_cell = replace(self.layout, lat=self.layout.lat[:1], lon=self.layout.lon[:1])
        program = Program(one_cell, self.weights, {}, MOST_GROUPS, Job.PREDICT)
        log_odds = np.empty(len(scalars), np.float32)
        scalars, embedding = np.asarray(scalars, np.float32), np.asarray(embedding, np.float32)
        for rows in _cut(np.arange(len(scalars)), program):
            gather(scalars, rows, program.scalars.values)
            gather(embedding, rows, program.embedding.values)
            run(program.head)
            log_odds[rows] = program.log_odds.values.reshape(-1)[: len(rows)]
        return log_odds

    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        return integrate(self._program(self.groups, Job.EXPLAIN), days, background, paths, maps)

    def _program(self, groups: int, job: Job) -> Program:
        if (groups, job) not in self._programs:
            self._programs[groups, job] = Program(
                self.layout, self.weights, self.gradients, groups, job
            )
        return self._programs[groups, job]

    def _predict(self, program: Program, inputs: Inputs, days: Days) -> Floats:
        program.embed(inputs.fields, days)
        scalars = np.asarray(inputs.scalars, np.float32)
        gather(scalars, np.ascontiguousarray(days), program.scalars.values)
        run(program.trunk)
        run(program.head)
        return program.log_odds.values.reshape(-1)[: len(days)].copy()


def _survivals(groups: int, random: np.random.Generator) -> Iterator[Floats]:
    """Yield each step's `Program.survival`. Many are drawn at once, which is quicker."""
    keep = 1 - np.linspace(0, STOCHASTIC_DEPTH, sum(DEPTHS), dtype=np.float32)[:, None, None]
    while True:
        yield from (random.random((STEPS_DRAWN, len(keep), groups, LANES), "f4") < keep) / keep


def _cut(days: Days, program: Program) -> list[Days]:
    step = program.groups * LANES
    return [days[first : first + step] for first in range(0, len(days), step)]
