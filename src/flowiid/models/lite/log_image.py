"""What the guided network sees. In logs, a change of light or paint is a step of the same size at any exposure."""

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

LOG_OFFSET = 0.002  # about where a camera's noise begins
_PLANES = 8  # log grey, three of chromaticity, and the edges of each, down and across
PATCH_CHANNELS = 4 * _PLANES


def log_grey(image: Tensor) -> Tensor:
    return (image.mean(dim=1, keepdim=True) + LOG_OFFSET).log()


def differences(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return forward differences down and across, zero in the last row and column."""
    return pad(x[..., 1:, :] - x[..., :-1, :], (0, 0, 0, 1)), pad(x[..., 1:] - x[..., :-1], (0, 1))


def folding_kernel(channels: int, like: Tensor) -> Tensor:
    """Return the kernel that folds 2×2 pixels into channels. ONNX Runtime's own pixel shuffles are ten times slower."""
    return torch.eye(4 * channels, device=like.device).view(-1, channels, 2, 2)


def _compressed(edges: Tensor) -> Tensor:
    """Keep faint edges apart and bound strong ones by ±3. A step of 15% comes out at half of that."""
    return 3 * edges / (edges.abs() + 0.15)


def log_patches(image: Tensor) -> Tensor:
    """Return log grey, log chromaticity and their edges, as N×32×H/2×W/2. Each has about zero mean and unit spread."""
    grey = log_grey(image)
    chroma = (image + 5 * LOG_OFFSET).log()  # the colour of very dark pixels is noise
    chroma = chroma - chroma.mean(dim=1, keepdim=True)
    edges = [*differences(grey), *(d.abs().sum(dim=1, keepdim=True) for d in differences(chroma))]
    planes = torch.cat([(grey + 2.5) / 2, 2 * chroma, _compressed(torch.cat(edges, dim=1))], dim=1)
    return conv2d(planes, folding_kernel(_PLANES, image), stride=2)
