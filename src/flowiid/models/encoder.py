"""The image encoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_unshuffle

from flowiid.models.blocks import ResidualBlock, conv3, group_norm
from flowiid.models.config import ModelConfig

LOG_OFFSET = 0.002  # about where a camera's noise begins


class Features(NamedTuple):
    """The outputs of blocks 3 to 6, and for a guided decoder those of blocks 1 to 3 before they halve."""

    f3: Tensor
    f4: Tensor
    f5: Tensor
    f6: Tensor
    guides: tuple[Tensor, ...]


def log_grey(image: Tensor) -> Tensor:
    return (image.mean(dim=1, keepdim=True) + LOG_OFFSET).log()


def log_patches(image: Tensor) -> Tensor:
    """Return log grey and log chromaticity, in which light and paint add up, with 2×2 pixels folded into channels."""
    grey = log_grey(image)
    return pixel_unshuffle(torch.cat([grey + 2, 3 * ((image + LOG_OFFSET).log() - grey)], dim=1), 2)


class ImageEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        (stem, first, second), (fine, middle, coarse) = config.encoder_widths, config.unet_widths
        groups, early_groups = config.groups, min(config.groups, 2)
        self.guided = config.guided
        self.stem = nn.Sequential(conv3(16 if self.guided else 3, stem), group_norm(early_groups, stem), nn.SiLU())
        self.block1 = ResidualBlock(stem, first, early_groups, resample="halve")
        self.block2 = ResidualBlock(first, second, groups, resample="halve")
        self.block3 = ResidualBlock(second, fine, groups, resample="halve")
        self.block4 = ResidualBlock(fine, fine, groups)
        self.block5 = ResidualBlock(fine, middle, groups)
        self.block6 = ResidualBlock(middle, coarse, groups, resample="halve")

    def forward(self, image: Tensor) -> Features:
        """Encode linear N×3×H×W images in [0, 1]."""
        x = log_patches(image) if self.guided else 2 * image - 1
        x = self.stem(x.contiguous(memory_format=torch.channels_last) if self.guided else x)
        guides = []
        for block in (self.block1, self.block2, self.block3):
            x = block.transform(x)
            if self.guided:
                guides.append(x)
            x = block.shrink(x)
        f4 = self.block4(x)
        f5 = self.block5(f4)
        return Features(x, f4, f5, self.block6(f5), tuple(guides))
