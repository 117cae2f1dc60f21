"""The UNet that moves a latent along the flow."""

import torch
from torch import Tensor, nn

from flowiid.models.paper import PaperSettings
from flowiid.models.paper.blocks import NormConv, ResidualBlock, conv3
from flowiid.models.paper.encoder import Features


def sinusoids(t: Tensor, width: int) -> Tensor:
    angles = t[:, None] / 10000 ** (torch.arange(width // 2, device=t.device) / (width // 2))
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class UNet(nn.Module):
    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        fine, middle, coarse = settings.unet_widths
        groups, time, heads = settings.groups, settings.time_width, settings.heads
        self.time_width, self.concatenate = time, settings.concatenate
        self.time = nn.Sequential(
            nn.Linear(time, time), nn.SiLU(), nn.Linear(time, time), nn.SiLU(), nn.Linear(time, time)
        )
        self.entry = conv3(settings.latent_channels + fine * settings.concatenate, fine)
        self.down1 = ResidualBlock(fine, middle, groups, time)
        self.down2 = ResidualBlock(middle, coarse, groups, time, heads, "halve")
        # The paper does not say where its fifth block goes. Here it adds the 7.6 M parameters that the paper states.
        self.bottom = ResidualBlock(coarse, coarse, groups, time, heads) if settings.fifth_block else None
        self.up1 = ResidualBlock(coarse, middle, groups, time, heads, "double")
        self.up2 = ResidualBlock(2 * middle, fine, groups, time)
        self.exit = NormConv(2 * fine, settings.latent_channels, groups)

    def forward(self, latent: Tensor, t: Tensor, features: Features) -> Tensor:
        time = self.time(sinusoids(t, self.time_width))
        entered = self.entry(
            torch.cat([latent.to(features.f3.dtype), features.f3], dim=1) if self.concatenate else latent
        )
        skip = self.down1(entered + features.f4, time)
        x = self.down2(skip + features.f5, time) + features.f6
        if self.bottom is not None:
            x = self.bottom(x, time)
        x = self.up2(torch.cat([self.up1(x, time), skip], dim=1), time)
        return self.exit(torch.cat([x, entered], dim=1))
