"""The guided decoder: the latent and the image's features decide which of the image's edges are paint.

Edges then never have to pass through the latent, and deciding is a local task that a small network learns quickly.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d, interpolate, pad

from flowiid.models.blocks import conv3
from flowiid.models.config import ModelConfig
from flowiid.models.vae import ShadingDecoder

LOG_OFFSET = 0.002  # about where a camera's noise begins
PATCH_CHANNELS = 32


def log_grey(image: Tensor) -> Tensor:
    return (image.mean(dim=1, keepdim=True) + LOG_OFFSET).log()


def differences(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return forward differences down and across, zero in the last row and column."""
    return pad(x[..., 1:, :] - x[..., :-1, :], (0, 0, 0, 1)), pad(x[..., 1:] - x[..., :-1], (0, 1))


def _folding(channels: int, like: Tensor) -> Tensor:
    """Return the kernel that folds 2×2 pixels into channels. ONNX Runtime's own pixel shuffles are ten times slower."""
    return torch.eye(4 * channels, device=like.device).view(-1, channels, 2, 2)


def log_patches(image: Tensor) -> Tensor:
    """Return log grey, log chromaticity and their edges, with 2×2 pixels folded into channels."""

    def compressed(x: Tensor) -> Tensor:
        return 3 * x / (x.abs() + 0.15)

    grey = log_grey(image)
    chroma = (image + 5 * LOG_OFFSET).log()  # the colour of very dark pixels is noise
    chroma = chroma - chroma.mean(dim=1, keepdim=True)
    edges = [*differences(grey), *(d.abs().sum(dim=1, keepdim=True) for d in differences(chroma))]
    planes = torch.cat([(grey + 2.5) / 2, 2 * chroma, compressed(torch.cat(edges, dim=1))], dim=1)
    return conv2d(planes, _folding(PATCH_CHANNELS // 4, image), stride=2)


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


class Guide(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        sources = config.unet_widths[0], config.encoder_widths[2], config.encoder_widths[1]
        self.projections = nn.ModuleList(
            nn.Conv2d(a, b, 1) for a, b in zip(sources, config.vae_widths[3:0:-1], strict=True)
        )
        self.exit = conv3(config.vae_widths[0], 9)  # two gates for each of 2×2 pixels, and a smooth correction

    def forward(self, decoder: ShadingDecoder, latent: Tensor, guides: tuple[Tensor, ...], image: Tensor) -> Tensor:
        projected = [project(guide) for project, guide in zip(self.projections, guides[::-1], strict=True)]
        maps = self.exit(decoder.features(latent, projected)).float().contiguous()
        with torch.autocast(image.device.type, enabled=False):
            gates, correction = (
                conv_transpose2d(maps[:, :8].sigmoid(), _folding(2, image), stride=2),
                interpolate(maps[:, 8:], scale_factor=2.0, mode="bilinear"),
            )
            grey, lit = log_grey(image), (image.sum(dim=1, keepdim=True) > 0).float()  # masked pixels are black
            down, across = differences(grey)
            known_down, known_across = (lit * (1 + change) for change in differences(lit))
            log_albedo = integrate(down * gates[:, :1], across * gates[:, 1:], known_down, known_across)
            return (grey - log_albedo + 0.3 * correction).clamp(-12, 6).exp()
