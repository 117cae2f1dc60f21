"""A small U-Net that predicts RGB shading. The albedo is the image divided by it."""

import torch
from torch import Tensor, nn


def block(inputs: int, outputs: int) -> nn.Module:
    first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
    return nn.Sequential(first, nn.SiLU(), second, nn.SiLU())


class UNet(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.downs = nn.ModuleList([block(3, width), block(width, width), block(width, width), block(width, width)])
        self.ups = nn.ModuleList(block(2 * width, width) for _ in range(3))
        self.head = nn.Conv2d(width + 3, 3, 1)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        logs = (image / image.mean((1, 2, 3), keepdim=True).clamp_min(1e-6) + 0.03).log()
        x, skips = self.downs[0](logs), []
        for down in self.downs[1:]:
            skips.append(x)
            x = down(nn.functional.avg_pool2d(x, 2))
        for up in self.ups:
            x = up(torch.cat([nn.functional.interpolate(x, scale_factor=2, mode="bilinear"), skips.pop()], 1))
        shading = self.head(torch.cat([x, logs], 1)).exp()
        return {"albedo": image / shading, "shading": shading}
