"""One member's torch module and optimiser."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from swelter.attribution.training.progress import Progress
from swelter.errors import PluginError
from swelter.extension import Architecture
from swelter.extension.inputs import Floats, Inputs, Layout
from swelter.extension.loss import ClassTargets, RegressionTargets, Targets
from swelter.extension.networks.architecture import array_passes_of
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.building import build, shared_gradients, shared_weights, weights_of
from swelter.extension.networks.member import Epoch
from swelter.extension.networks.passes import Passes

BETAS, EPSILON = (0.9, 0.999), 1e-8
"""AdamW's constants: torch's defaults."""


class Learner:
    """Everything that belongs to one member, so that no other can affect it.

    The parameters are views of one vector and their gradients of another, so AdamW is one call.
    Unless ``stacked``, a CPU uses the architecture's `ArrayPasses`, if any, on those same views.
    """

    def __init__(
        self,
        architecture: Architecture,
        layout: Layout,
        progress: Progress,
        device: str,
        *,
        stacked: bool,
    ) -> None:
        self.architecture, self.progress = architecture, progress
        self.dropout_seed = int(np.random.SeedSequence([progress.seed, 1]).generate_state(1)[0])
        """Independent of the stream that draws the initial weights."""
        self.module = build(architecture, layout, progress.seed).to(device)
        arrays = None if stacked or device != "cpu" else array_passes_of(architecture)
        state = {**dict(self.module.named_parameters()), **dict(self.module.named_buffers())}
        trained = {
            name: tensor
            for name, tensor in state.items()
            if (not name.endswith(arrays.statistics) if arrays else tensor.requires_grad)
        }
        if not trained:
            raise PluginError(
                f"the architecture '{architecture.name}' has no parameter to train.",
                "Mend the plugin, or use another architecture.",
            )
        self.trained = trained
        """The tensors that training changes, in their order in the flat vector."""
        self.other_state = {name: each for name, each in state.items() if name not in trained}
        """The module's other tensors, such as batch norm's statistics."""
        self.parameters, self.gradients = _flatten(trained)
        self.moments = torch.zeros_like(self.parameters), torch.zeros_like(self.parameters)
        self.steps = torch.zeros((), device=device)

        self.passes: Passes | ArrayPasses
        if arrays:
            self.passes = arrays(layout, shared_weights(self.module))
            random = np.random.default_rng(self.dropout_seed)
            self.passes.start_descent(shared_gradients(trained), random)
        else:
            self.passes = architecture.passes(self.module, layout, device)

    def solve(self, inputs: Inputs) -> Epoch | None:
        """Let the architecture set the weights directly. If it does, return the only epoch."""
        targets = self.progress.train, self.progress.validation
        match targets:
            case ClassTargets() as train, ClassTargets() as validation:
                solved = self.architecture.solve(self.module, inputs, train, validation)
            case RegressionTargets() as days, RegressionTargets() as held_out:
                solved = self.architecture.solve_degrees(self.module, inputs, days, held_out)
        if not solved:
            return None
        return self.validate(inputs, targets[0], self.passes.log_odds(inputs, targets[0].days))

    def differentiate(self, inputs: Inputs, batch: Targets) -> Floats:
        """Fill the gradients, and return the log-odds of the batch."""
        log_odds = self.passes.forward(inputs, batch.days)
        self.gradients.zero_()
        self.passes.backward(batch.gradients(log_odds))
        return log_odds

    def validate(self, inputs: Inputs, trained_on: Targets, log_odds: Floats) -> Epoch:
        """Predict the validation days, and record the epoch."""
        predicted = self.passes.log_odds(inputs, self.progress.validation.days)
        return self.progress.record(
            inputs, trained_on, log_odds, predicted, lambda: weights_of(self.module)
        )


def update(learners: Sequence[Learner]) -> None:
    """Take one step of AdamW for each of some learners with the same settings, in one call."""
    settings = learners[0].progress.settings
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


def _flatten(tensors: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Make the tensors views of one vector, and their gradients of another; return both."""
    values = torch.cat([each.detach().flatten() for each in tensors.values()])
    gradients = torch.zeros_like(values)
    sizes = [each.numel() for each in tensors.values()]
    for each, value, gradient in zip(
        tensors.values(), values.split(sizes), gradients.split(sizes), strict=True
    ):
        each.data, each.grad = value.view_as(each), gradient.view_as(each)
    return values, gradients
