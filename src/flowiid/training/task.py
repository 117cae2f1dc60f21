"""What the loop trains. A task turns a batch into a loss, and says how to judge its weights."""

from typing import NamedTuple

from torch import Tensor, nn

Terms = dict[str, Tensor]


class Tensors(NamedTuple):
    """A batch. Each is N×C×H×W, and zero outside the mask."""

    albedo: Tensor
    shading: Tensor
    mask: Tensor

    @property
    def image(self) -> Tensor:
        return self.albedo * self.shading


class Task(nn.Module):
    model: nn.Module  # the part that is averaged and saved
    betas = 0.9, 0.999  # Adam's own defaults
    max_gradient_norm = float("inf")

    def phase(self, step: int, steps: int) -> bool:
        """Return the switch that `forward` gets at this step."""
        return False

    def may_keep(self, step: int, steps: int) -> bool:
        return True

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        """Return `loss`, and the terms that it is made of."""
        raise NotImplementedError

    def validate(self, model: nn.Module, batch: Tensors) -> tuple[Tensor, Tensor]:
        """Return the error of the averaged `model`, and its shading."""
        raise NotImplementedError
