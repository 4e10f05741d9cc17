"""The gradients of many members in one pass, for a GPU."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, vmap

from swelter.attribution.training.learner import Learner
from swelter.errors import PluginError
from swelter.extension import Architecture
from swelter.extension.inputs import Days, Floats, Inputs
from swelter.extension.loss import Targets

Step = Sequence[tuple[Learner, Targets]]
"""The members that take a step, each with its own batch."""

UPLOAD_DAYS = 256


class Stacked:
    """All members through one vectorised pass, so that a GPU launches each kernel once a step."""

    def __init__(self, architecture: Architecture, inputs: Inputs, days: Days, device: str) -> None:
        self.architecture = architecture
        self.days = np.unique(days)
        self.device = device
        self.scalars = torch.tensor(inputs.scalars[self.days], dtype=torch.float32, device=device)
        self.fields = torch.empty((len(self.days), *inputs.fields.shape[1:]), device=device)
        for first in range(0, len(self.days), UPLOAD_DAYS):
            part = slice(first, first + UPLOAD_DAYS)
            self.fields[part] = torch.tensor(inputs.fields[self.days[part]])

    def __call__(self, step: Step) -> list[Floats]:
        """Fill each member's gradients, and return the log-odds of its batch."""
        by_size = defaultdict(list)
        for learner, batch in step:
            by_size[len(batch)].append((learner, batch))
        outputs: dict[Learner, Floats] = {}
        for alike in by_size.values():
            outputs |= zip((learner for learner, _ in alike), self._pass(alike), strict=True)
        return [outputs[learner] for learner, _ in step]

    def _pass(self, step: Step) -> Floats:
        learners, batches = zip(*step, strict=True)
        template = learners[0].module.train()
        shapes = {name: each.shape for name, each in learners[0].trained.items()}
        flat = torch.stack([learner.parameters for learner in learners]).requires_grad_()
        columns = flat.split([shape.numel() for shape in shapes.values()], dim=1)
        state = {
            name: column.view(len(learners), *shape)
            for (name, shape), column in zip(shapes.items(), columns, strict=True)
        }
        others = [learner.other_state for learner in learners]
        rest = {name: torch.stack([each[name] for each in others]) for name in others[0]}
        rows = np.searchsorted(self.days, np.stack([batch.days for batch in batches]))
        where = torch.from_numpy(rows).to(self.device)

        def one_member(tensors: dict[str, Tensor], scalars: Tensor, fields: Tensor) -> Tensor:
            return functional_call(template, tensors, (scalars, fields))

        try:
            every_member = vmap(one_member, randomness="different")
            output = every_member(state | rest, self.scalars[where], self.fields[where])
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise PluginError(
                f"members of the architecture '{self.architecture.name}' cannot be stacked "
                f"({error}).",
                "Set training.device to cpu, or `stackable = False` in the plugin.",
            ) from error
        log_odds = output.numpy(force=True)
        by_member = [batch.gradients(row) for batch, row in zip(batches, log_odds, strict=True)]
        of_output = torch.from_numpy(np.stack(by_member)).to(self.device)
        (gradients,) = torch.autograd.grad(output, flat, of_output)

        torch._foreach_copy_([learner.gradients for learner in learners], gradients.unbind())
        for name, updated in rest.items():
            torch._foreach_copy_([each[name] for each in others], updated.unbind())
        return log_odds
