"""Losses. Images are N×C×H×W, and a mask is N×1×H×W with 1 for valid pixels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d, normalize

from flowiid.common.errors import FlowIIDError

_IMAGE = (1, 2, 3)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).mean() / mask.mean().clamp_min(1e-6)


def fill_masked(shading: Tensor, mask: Tensor) -> Tensor:
    """Continue the shading smoothly into masked pixels, so that the VAE spends nothing on the mask's outline."""
    filled = (shading * mask).mean(_IMAGE, keepdim=True) / mask.mean(_IMAGE, keepdim=True).clamp_min(1e-6)
    for cell in (16, 4):
        total, weight = (
            interpolate(avg_pool2d(x, cell), scale_factor=cell, mode="bilinear") for x in (shading * mask, mask)
        )
        filled = (total + 0.01 * filled) / (weight + 0.01)
    return torch.lerp(filled, shading, mask)


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    return (mean**2 + log_variance.exp() - 1 - log_variance).mean() / 2


def scale_invariant_errors(prediction: Tensor, truth: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return each sample's relative squared error after the best scaling: per 16-pixel window, and as a whole."""
    prediction, truth = prediction * mask, truth * mask
    cells = avg_pool2d(torch.cat([prediction * truth, prediction**2, truth**2], dim=1), 8)

    def error(sums: Tensor) -> Tensor:
        cross, predicted, true = sums.split(1, dim=1)
        return (true - cross**2 / (predicted + 1e-9)).sum(_IMAGE).clamp_min(0) / (true.sum(_IMAGE) + 1e-6)

    return error(avg_pool2d(cells, 2, stride=1)), error(cells.mean((2, 3), keepdim=True))


def levelled(predicted: Tensor, shading: Tensor, mask: Tensor) -> Tensor:
    """Give each sample's prediction the mean of its truth."""
    return (
        predicted
        * ((shading * mask).sum(_IMAGE, keepdim=True) + 1e-3)
        / ((predicted * mask).sum(_IMAGE, keepdim=True) + 1e-3)
    )


def decomposition_error(predicted: Tensor, shading: Tensor, albedo: Tensor, mask: Tensor) -> Tensor:
    """Return the scale-invariant error of predicted shading and of the albedo that it implies.

    Roots keep the hardest samples from drowning out the rest, as a geometric mean does.
    """
    grey = albedo.mean(dim=1, keepdim=True)
    predicted = levelled(predicted, shading, mask)
    implied = grey * (shading + 0.005) / (predicted + 0.005)
    local, whole = (
        torch.stack(pair)
        for pair in zip(
            scale_invariant_errors(predicted, shading, mask), scale_invariant_errors(implied, grey, mask), strict=True
        )
    )
    return (local + 1e-4).sqrt().mean() + 0.4 * (whole + 1e-4).sqrt().mean()


def edge_error(predicted: Tensor, shading: Tensor, mask: Tensor) -> Tensor:
    """Return the L1 error of log gradients: it sees the faint ghosts of print and shadow that squares forgive."""
    difference = ((levelled(predicted, shading, mask) + 0.02) / (shading + 0.02)).log()
    across = masked_mean(difference.diff(dim=3).abs(), mask[..., 1:] * mask[..., :-1])
    down = masked_mean(difference.diff(dim=2).abs(), mask[..., 1:, :] * mask[..., :-1, :])
    return across + down


class PyramidDistance(nn.Module):
    """A perceptual distance that needs no download: L1 between the bands of Laplacian pyramids."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        difference, total = first - second, first.new_zeros(())
        for _ in range(3):
            coarse = avg_pool2d(difference, 2)
            total = total + (difference - interpolate(coarse, scale_factor=2.0, mode="bilinear")).abs().mean()
            difference = coarse
        return total


class VggDistance(nn.Module):
    """LPIPS's distance between unit-length VGG16 features, with every channel weighted alike."""

    _STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for indices in self._STAGES:
            self.stages.append(stage := nn.Sequential())
            for index in indices:
                outputs, inputs = weights[f"features.{index}.weight"].shape[:2]
                stage.extend(nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()))
                stage[-2].load_state_dict({name: weights[f"features.{index}.{name}"] for name in ("weight", "bias")})
        self.requires_grad_(False)

    @classmethod
    def download(cls) -> "VggDistance":
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            return cls(load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")))
        except OSError as error:
            raise FlowIIDError(
                "timm/vgg16.tv_in1k cannot be downloaded. Go online, or set vae.perceptual: pyramid."
            ) from error

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Compare grey images in [-1, 1]."""
        mean, deviation = first.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
        first, second = (((image + 1) / 2 - mean) / deviation for image in (first, second))
        total = first.new_zeros(())
        for index, stage in enumerate(self.stages):
            first, second = (stage(max_pool2d(x, 2) if index else x) for x in (first, second))
            total = (
                total
                + (normalize(first.float(), eps=1e-6) - normalize(second.float(), eps=1e-6)).square().sum(1).mean()
            )
        return total / len(self.stages)
