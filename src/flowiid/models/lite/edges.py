"""What the guided network gives: the share of each edge that is paint. Integrating those edges gives the albedo."""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv_transpose2d, interpolate, pad

from flowiid.models.lite.log_image import differences, folding_kernel, log_grey

_GATES = 8  # down and across, for each of 2×2 pixels
EDGE_MAPS = _GATES + 1  # and a smooth correction
_CORRECTION_GAIN = 0.3  # below 1, so that an untrained correction does not drown the edges
_LOG_RANGE = -12, 6  # far beyond real shading: it only keeps the exponential finite


def _cosine_basis(length: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Return the eigenvectors, as rows, and the eigenvalues of the second difference with free ends."""
    index = torch.arange(length, dtype=like.dtype, device=like.device)
    angle = index * math.pi / (index[-1:] + 1)  # the length as a tensor, which ONNX can leave free
    basis = (angle[:, None] * (index + 0.5)).cos()
    return basis * basis.square().sum(dim=1, keepdim=True).rsqrt(), 4 * (angle / 2).sin() ** 2


def integrate(down: Tensor, across: Tensor, known_down: Tensor, known_across: Tensor) -> Tensor:
    """Return the field whose differences are closest to those that are known (Poisson's equation).

    Taking the unknown ones as zero halves the field along their border. A second solve with twice the first one's
    differences there undoes that: exactly for a straight or round border, and nearly for others.
    """
    (rows, row_values), (columns, column_values) = (_cosine_basis(length, down) for length in down.shape[2:])
    values = row_values[:, None] + column_values
    inverse = (values > 0) / values.clamp_min(1e-12)

    def solve(dy: Tensor, dx: Tensor) -> Tensor:
        divergence = pad(dy[..., :-1, :], (0, 0, 1, 0)) - dy + pad(dx[..., :-1], (1, 0)) - dx
        return rows.T @ (rows @ divergence @ columns.T * inverse) @ columns

    down, across = down * known_down, across * known_across
    free_down, free_across = differences(2 * solve(down, across))
    return solve(down + free_down * (1 - known_down), across + free_across * (1 - known_across))


def shading_from_edges(maps: Tensor, image: Tensor) -> Tensor:
    """Return N×1×H×W shading, from the decoder's N×9×H/2×W/2 maps and the linear N×3×H×W image."""
    gates = conv_transpose2d(maps[:, :_GATES].sigmoid(), folding_kernel(2, image), stride=2)
    correction = interpolate(maps[:, _GATES:], scale_factor=2.0, mode="bilinear")
    grey, lit = log_grey(image), (image.sum(dim=1, keepdim=True) > 0).float()  # masked pixels are black
    down, across = differences(grey)
    known_down, known_across = (lit * (1 + change) for change in differences(lit))  # both ends are lit
    log_albedo = integrate(down * gates[:, :1], across * gates[:, 1:], known_down, known_across)
    return (grey - log_albedo + _CORRECTION_GAIN * correction).clamp(*_LOG_RANGE).exp()
