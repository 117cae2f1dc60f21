"""Losses. Images are N×C×H×W, and a mask is N×1×H×W with 1 for valid pixels."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

_IMAGE = (1, 2, 3)

# These keep a crop that is all masked or all black from dividing by zero. Each is far below the sum that it joins.
_TINY_MEAN, _TINY_WINDOW, _TINY_SUM = 1e-6, 1e-9, 1e-3

_FILL_CELLS = 16, 4  # coarse first, so that the finer pass has something to fall back on
_FILL_FALLBACK = 0.01  # a cell with less than this share of valid pixels mostly keeps the coarser fill

_HALF_WINDOW = 8  # the benchmarks' LMSE has windows of 16 pixels, at steps of 8
_SHADING_FLOOR = 0.005  # about inference's floor: below it, dividing by the shading magnifies only noise
_ROOT_OFFSET = 1e-4  # bounds the slope of the root at 50, where it would be infinite for a perfect sample
_WHOLE_WEIGHT = 0.4  # the whole image's error is the larger, and this brings it near the windows'
_EDGE_OFFSET = 0.02  # in logs, shadows darker than this would outweigh every edge that can be seen


def valid_share(mask: Tensor) -> Tensor:
    return mask.mean().clamp_min(_TINY_MEAN)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).mean() / valid_share(mask)


def fill_masked(shading: Tensor, mask: Tensor) -> Tensor:
    """Continue the shading smoothly into masked pixels, so that the VAE spends nothing on the mask's outline."""
    filled = (shading * mask).mean(_IMAGE, keepdim=True) / mask.mean(_IMAGE, keepdim=True).clamp_min(_TINY_MEAN)
    for cell in _FILL_CELLS:
        total, weight = (
            interpolate(avg_pool2d(x, cell), scale_factor=cell, mode="bilinear") for x in (shading * mask, mask)
        )
        filled = (total + _FILL_FALLBACK * filled) / (weight + _FILL_FALLBACK)
    return torch.lerp(filled, shading, mask)


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From N(mean, variance) to N(0, 1), averaged over the latent's elements."""
    return (mean**2 + log_variance.exp() - 1 - log_variance).mean() / 2


def scale_invariant_errors(prediction: Tensor, truth: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return each sample's relative squared error after the best scaling: window by window, and as a whole.

    The best factor for prediction p and truth t leaves Σt² − (Σpt)² / Σp², which is then divided by Σt².
    """
    prediction, truth = prediction * mask, truth * mask
    cells = avg_pool2d(torch.cat([prediction * truth, prediction**2, truth**2], dim=1), _HALF_WINDOW)

    def error(sums: Tensor) -> Tensor:
        cross, predicted, true = sums.split(1, dim=1)
        left = (true - cross**2 / (predicted + _TINY_WINDOW)).sum(_IMAGE).clamp_min(0)
        return left / (true.sum(_IMAGE) + _TINY_MEAN)

    return error(avg_pool2d(cells, 2, stride=1)), error(cells.mean((2, 3), keepdim=True))


def levelled(predicted: Tensor, shading: Tensor, mask: Tensor) -> Tensor:
    """Give each sample's prediction the mean of its truth."""
    return (
        predicted
        * ((shading * mask).sum(_IMAGE, keepdim=True) + _TINY_SUM)
        / ((predicted * mask).sum(_IMAGE, keepdim=True) + _TINY_SUM)
    )


def decomposition_error(predicted: Tensor, shading: Tensor, albedo: Tensor, mask: Tensor) -> Tensor:
    """Return the scale-invariant error of predicted shading and of the albedo that it implies.

    Roots keep the hardest samples from drowning out the rest, as a geometric mean does.
    """
    grey = albedo.mean(dim=1, keepdim=True)
    predicted = levelled(predicted, shading, mask)
    implied = grey * (shading + _SHADING_FLOOR) / (predicted + _SHADING_FLOOR)
    shading_local, shading_whole = scale_invariant_errors(predicted, shading, mask)
    albedo_local, albedo_whole = scale_invariant_errors(implied, grey, mask)
    local, whole = torch.stack([shading_local, albedo_local]), torch.stack([shading_whole, albedo_whole])
    return (local + _ROOT_OFFSET).sqrt().mean() + _WHOLE_WEIGHT * (whole + _ROOT_OFFSET).sqrt().mean()


def edge_error(predicted: Tensor, shading: Tensor, mask: Tensor) -> Tensor:
    """Return the L1 error of log gradients: it sees the faint ghosts of print and shadow that squares forgive."""
    difference = ((levelled(predicted, shading, mask) + _EDGE_OFFSET) / (shading + _EDGE_OFFSET)).log()
    across = masked_mean(difference.diff(dim=3).abs(), mask[..., 1:] * mask[..., :-1])
    down = masked_mean(difference.diff(dim=2).abs(), mask[..., 1:, :] * mask[..., :-1, :])
    return across + down
