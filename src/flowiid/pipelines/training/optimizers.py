"""Optimisers, the learning-rate schedule and weight averaging."""

import torch
from torch import Tensor, nn

from flowiid.pipelines.training.settings import Training


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by five Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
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
            update = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 0.05), 0.95).permute(0, 2, 3, 1)
            matrix = orthogonalised(update.flatten(1).to(self.dtype))
            weight.mul_(1 - 0.02 * group["lr"])
            weight.add_(
                matrix.reshape(update.shape).permute(0, 3, 1, 2), alpha=-0.2 * group["lr"] * max(matrix.shape) ** 0.5
            )


def make_optimizers(
    module: nn.Module, settings: Training, betas: tuple[float, float], dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    def for_muon(weight: Tensor) -> bool:
        return settings.optimizer == "muon" and weight.ndim == 4 and min(weight.shape[:2]) >= 8

    trained = [weight for weight in module.parameters() if weight.requires_grad]
    adam = torch.optim.Adam([w for w in trained if not for_muon(w)], settings.learning_rate, betas, fused=True)
    kernels = [weight for weight in trained if for_muon(weight)]
    return [adam, ConvMuon(kernels, settings.learning_rate, dtype)] if kernels else [adam]


def learning_rate(settings: Training, step: int, steps: int) -> float:
    """Constant, or a short warm-up and then a straight line down to zero."""
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * min((step + 1) / min(100, 1 + steps / 10), 1 - step / steps)


@torch.no_grad()
def update_average(average: list[Tensor], current: list[Tensor], decay: float, step: int) -> None:
    """An exponential moving average that forgets faster at first, so that short runs do not keep their random start."""
    torch._foreach_lerp_(average, current, 1 - min(decay, (1 + step) / (10 + step)))
