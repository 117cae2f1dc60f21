"""The image encoder."""

from typing import NamedTuple

from torch import Tensor, nn

from flowiid.models.blocks import ResidualBlock, conv3, normalisation
from flowiid.models.config import ModelConfig
from flowiid.models.guide import PATCH_CHANNELS, log_patches


class Features(NamedTuple):
    """The outputs of blocks 3 to 6, and for a guided decoder those of blocks 1 to 3 before they halve."""

    f3: Tensor
    f4: Tensor
    f5: Tensor
    f6: Tensor
    guides: tuple[Tensor, ...]


class ImageEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        (stem, first, second), (fine, middle, coarse) = config.encoder_widths, config.unet_widths
        groups, early_groups = config.groups, min(config.groups, 2)
        self.guided = config.guided
        self.stem = nn.Sequential(
            conv3(PATCH_CHANNELS if self.guided else 3, stem), normalisation(early_groups, stem), nn.SiLU()
        )
        self.block1 = ResidualBlock(stem, first, early_groups, resample="halve")
        self.block2 = ResidualBlock(first, second, groups, resample="halve")
        self.block3 = ResidualBlock(second, fine, groups, resample="halve")
        self.block4 = ResidualBlock(fine, fine, groups)
        self.block5 = ResidualBlock(fine, middle, groups)
        self.block6 = ResidualBlock(middle, coarse, groups, resample="halve")

    def forward(self, image: Tensor) -> Features:
        """Encode linear N×3×H×W images in [0, 1]."""
        x = self.stem(log_patches(image) if self.guided else 2 * image - 1)
        guides = []
        for block in (self.block1, self.block2, self.block3):
            x = block.transform(x)
            if self.guided:
                guides.append(x)
            x = block.shrink(x)
        f4 = self.block4(x)
        f5 = self.block5(f4)
        return Features(x, f4, f5, self.block6(f5), tuple(guides))
