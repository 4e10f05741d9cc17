"""A member in training as a torch module, on any device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from swelter.attribution.study import Training
from swelter.attribution.training.learner import BETAS, EPSILON, Learner
from swelter.errors import PluginError
from swelter.extension.inputs import Floats, Inputs
from swelter.extension.loss import ClassTargets, RegressionTargets, Targets
from swelter.extension.networks.building import build, weights_of
from swelter.extension.networks.member import Weights
from swelter.extension.networks.runtime import one_thread, seeded, using


class TorchLearner(Learner):
    """Its passes are the architecture's `Passes`, and its optimiser is torch's."""

    def start(self) -> None:
        """Make the untrained network."""
        self.module = build(self.architecture, self.layout, self.seed).to(self.device)
        if not trainable(self.module):
            raise PluginError(
                f"the architecture '{self.architecture.name}' has no parameter to train.",
                "Mend the plugin, or use another architecture.",
            )
        self.parameters, self.gradients = _flatten(self.module)
        frozen = {n: each for n, each in self.module.named_parameters() if not each.requires_grad}
        self.other_state: dict[str, Tensor] = {**frozen, **dict(self.module.named_buffers())}
        """What the module owns beside the flat vector, such as batch norm's statistics."""
        self.moments = torch.zeros_like(self.parameters), torch.zeros_like(self.parameters)
        self.steps = torch.zeros((), device=self.device)
        self.passes = self.architecture.passes(self.module, self.layout, self.device)

    def weights(self) -> Weights:
        """Return a copy of the weights as they are now."""
        return weights_of(self.module)

    def solve(self, inputs: Inputs) -> bool:
        """Let the architecture set the weights without gradient descent; say whether it did."""
        match self.train, self.validation:
            case ClassTargets() as train, ClassTargets() as validation:
                return self.architecture.solve(self.module, inputs, train, validation)
            case RegressionTargets() as days, RegressionTargets() as held_out:
                return self.architecture.solve_degrees(self.module, inputs, days, held_out)
        return False

    def differentiate(self, inputs: Inputs, batch: Targets) -> Floats:
        """Fill the gradients, and return the log-odds of the batch."""
        log_odds = self.passes.forward(inputs, batch.days)
        self.gradients.zero_()
        self.passes.backward(batch.gradients(log_odds))
        return log_odds

    @staticmethod
    def update(learners: Sequence["TorchLearner"], settings: Training) -> None:  # type: ignore[override]
        """Take one step of AdamW for each, in one call."""
        adamw(
            [learner.parameters for learner in learners],
            [learner.gradients for learner in learners],
            [learner.moments[0] for learner in learners],
            [learner.moments[1] for learner in learners],
            [],
            [learner.steps for learner in learners],
            fused=True,
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=settings.learning_rate,
            weight_decay=settings.weight_decay,
            eps=EPSILON,
            maximize=False,
        )

    @staticmethod
    @contextmanager
    def computing(device: str) -> Iterator[None]:
        """Set the process up for training."""
        with one_thread(), torch.enable_grad(), using(device):
            yield

    @contextmanager
    def descending(self) -> Iterator[None]:
        """Seed the dropout. Round to zero below 1e-38, where a dead unit's momentum settles."""
        torch.set_flush_denormal(True)
        try:
            with seeded(self.dropout_seed, self.device):
                yield
        finally:
            torch.set_flush_denormal(False)

    @staticmethod
    @contextmanager
    def interrupted() -> Iterator[None]:
        """Keep the dropout's stream from a caller who uses torch's generator too."""
        with torch.random.fork_rng(devices=[]):
            yield


def trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    """Return the parameters that training changes, in their order in the flat vector."""
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


def _flatten(module: nn.Module) -> tuple[Tensor, Tensor]:
    """Make the parameters views of one vector and their gradients of another: AdamW is one call."""
    parameters = list(trainable(module).values())
    values = torch.cat([each.detach().flatten() for each in parameters])
    gradients = torch.zeros_like(values)
    sizes = [each.numel() for each in parameters]
    for each, value, gradient in zip(
        parameters, values.split(sizes), gradients.split(sizes), strict=True
    ):
        each.data, each.grad = value.view_as(each), gradient.view_as(each)
    return values, gradients
