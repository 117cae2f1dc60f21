"""The modified residual block (the paper's figure 1), and the layers that it is made of."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


def conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def halving_conv(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=bias)


def doubling_conv(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1)


def normalisation(groups: int, width: int, affine: bool = True) -> nn.Module:
    return nn.GroupNorm(groups, width, affine=affine) if groups else nn.BatchNorm2d(width, affine=affine)


class NormConv(nn.Module):
    """Norm, SiLU, 3×3 convolution. With time, the norm's scale and shift come from the time embedding."""

    def __init__(self, inputs: int, outputs: int, groups: int, time_width: int = 0) -> None:
        super().__init__()
        self.norm = normalisation(groups, inputs, affine=not time_width)
        self.modulation = nn.Linear(time_width, 2 * inputs) if time_width else None
        self.activation: nn.Module = nn.SiLU()
        self.conv: nn.Module = conv3(inputs, outputs)

    def forward(self, x: Tensor, time: Tensor | None = None) -> Tensor:
        x = self.norm(x)
        if self.modulation is not None:
            scale, shift = self.modulation(time)[:, :, None, None].chunk(2, dim=1)
            x = torch.addcmul(shift, x, 1 + scale)
        return self.conv(self.activation(x))


class SelfAttention(nn.Module):
    def __init__(self, width: int, groups: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = normalisation(groups, width)
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.project_in(self.norm(x).flatten(2).transpose(1, 2))
        query, key, value = tokens.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = scaled_dot_product_attention(query, key, value).permute(0, 2, 1, 3).flatten(2)
        return self.project_out(mixed).transpose(1, 2).reshape(x.shape)


class ResidualBlock(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        groups: int,
        time_width: int = 0,
        heads: int = 0,
        resample: Literal["halve", "double"] | None = None,
    ) -> None:
        super().__init__()
        self.enlarge = doubling_conv(inputs, inputs) if resample == "double" else nn.Identity()
        self.first = NormConv(inputs, outputs, groups, time_width)
        self.time_bias = (
            nn.Sequential(nn.SiLU(), nn.Linear(time_width, outputs), nn.SiLU(), nn.Linear(outputs, outputs))
            if time_width
            else None
        )
        self.second = NormConv(outputs, outputs, groups, time_width)
        self.shortcut = nn.Conv2d(inputs, outputs, 1)
        self.attention = SelfAttention(outputs, groups, heads) if heads else None
        self.shrink = halving_conv(outputs, outputs) if resample == "halve" else nn.Identity()

    def transform(self, x: Tensor, time: Tensor | None = None) -> Tensor:
        """Return the block's result before any halving."""
        x = self.enlarge(x)
        hidden = self.first(x, time)
        if self.time_bias is not None:
            hidden = hidden + self.time_bias(time)[:, :, None, None]
        hidden = self.shortcut(x).add_(self.second(hidden, time))
        return hidden if self.attention is None else hidden + self.attention(hidden)

    def forward(self, x: Tensor, time: Tensor | None = None) -> Tensor:
        return self.shrink(self.transform(x, time))
