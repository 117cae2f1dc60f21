"""The image encoder."""

from typing import NamedTuple

from torch import Tensor, nn

from flowiid.models.paper import PaperSettings
from flowiid.models.paper.blocks import ResidualBlock, conv3, normalisation


class Features(NamedTuple):
    """The outputs of blocks 3 to 6. The last has a sixteenth of the image's side, the others an eighth."""

    f3: Tensor
    f4: Tensor
    f5: Tensor
    f6: Tensor


class ImageEncoder(nn.Module):
    def __init__(self, settings: PaperSettings, channels: int = 3) -> None:
        super().__init__()
        (stem, first, second), (fine, middle, coarse) = settings.encoder_widths, settings.unet_widths
        groups, early_groups = settings.groups, min(settings.groups, 2)
        self.stem = nn.Sequential(conv3(channels, stem), normalisation(early_groups, stem), nn.SiLU())
        self.block1 = ResidualBlock(stem, first, early_groups, resample="halve")
        self.block2 = ResidualBlock(first, second, groups, resample="halve")
        self.block3 = ResidualBlock(second, fine, groups, resample="halve")
        self.block4 = ResidualBlock(fine, fine, groups)
        self.block5 = ResidualBlock(fine, middle, groups)
        self.block6 = ResidualBlock(middle, coarse, groups, resample="halve")

    def forward(self, image: Tensor) -> Features:
        """Encode linear N×3×H×W images in [0, 1]."""
        f3 = self.block3(self.block2(self.block1(self.stem(2 * image - 1))))
        f4 = self.block4(f3)
        f5 = self.block5(f4)
        return Features(f3, f4, f5, self.block6(f5))
