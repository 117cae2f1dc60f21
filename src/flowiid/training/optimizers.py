"""Optimisers, the learning-rate schedule and weight averaging."""

import torch
from torch import Tensor, nn

from flowiid.training.training_settings import Training

# Muon's published values. The quintic a·x + b·x³ + c·x⁵ raises small singular values as fast as it can.
_A, _B, _C, _ITERATIONS = 3.4445, -4.775, 2.0315, 5
_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.02  # Muon's updates never shrink, so without it the weights only grow
_ADAM_SIZE = 0.2  # the usual root mean square of Adam's update: with it, one learning rate serves both
_MIN_MUON_CHANNELS = 8  # Muon is meant for hidden layers. The first and the last are thinner, and go to Adam
_MAX_WARM_UP = 100  # steps; a short run warms up for a tenth of its own


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x.T if tall else x


class ConvMuon(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024) for convolutions, which torch's own refuses. Its updates have the size of Adam's."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": lr})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not (state := self.state[weight]):
                state["momentum"] = torch.zeros_like(weight)
            momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = weight.grad.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)  # Nesterov's, with channels last
            matrix = orthogonalised(update.flatten(1).to(self.dtype))
            step = _ADAM_SIZE * group["lr"] * max(matrix.shape) ** 0.5
            weight.mul_(1 - _WEIGHT_DECAY * group["lr"])
            weight.add_(matrix.reshape(update.shape).permute(0, 3, 1, 2), alpha=-step)


def make_optimizers(
    module: nn.Module, settings: Training, betas: tuple[float, float], dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    def for_muon(weight: Tensor) -> bool:
        return settings.optimizer == "muon" and weight.ndim == 4 and min(weight.shape[:2]) >= _MIN_MUON_CHANNELS

    trained = [weight for weight in module.parameters() if weight.requires_grad]
    adam = torch.optim.Adam([w for w in trained if not for_muon(w)], settings.learning_rate, betas, fused=True)
    kernels = [weight for weight in trained if for_muon(weight)]
    return [adam, ConvMuon(kernels, settings.learning_rate, dtype)] if kernels else [adam]


def learning_rate(settings: Training, step: int, steps: int) -> float:
    """Constant, or a short warm-up and then a straight line down to zero."""
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * min((step + 1) / min(_MAX_WARM_UP, 1 + steps / 10), 1 - step / steps)


@torch.no_grad()
def update_average(average: list[Tensor], current: list[Tensor], decay: float, step: int) -> None:
    """An exponential moving average that forgets faster at first, so that short runs do not keep their random start."""
    torch._foreach_lerp_(average, current, 1 - min(decay, (1 + step) / (10 + step)))
