"""Winograd's convolution (Lavin and Gray 2016) in place of torch's layers, for inference on a CPU.

A 6×6 tile of a 3×3 convolution takes 64 multiplications instead of 324. The halving and doubling layers are 2×2
convolutions on 2×2 pixels folded into channels, and take 49 instead of 144.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

_POINTS = 0, 1, -1, 2, -0.5, 0.5, -2  # and infinity; these keep rounding errors smallest
_MIN_CHANNELS, _MIN_PIXELS = 64, 600  # below these, the transforms cost more than they save
_STRIP_VALUES = 400_000  # transformed values in hand at once: they stay in the cache


@cache
def _transforms(tile: int, kernel: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return Aᵀ, G and Bᵀ of y = Aᵀ[(G g) ⊙ (Bᵀ d)], by Toom-Cook interpolation."""
    span = tile + kernel - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: span - 1], terms, increasing=True), np.eye(terms)[-1]])

    output, weights, data = (
        torch.tensor(np.ascontiguousarray(matrix), dtype=torch.float32)
        for matrix in (evaluation(tile).T, evaluation(kernel), np.linalg.inv(evaluation(span)).T)
    )
    return output, weights, data


def _along(matrix: Tensor, blocks: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(blocks), -1, -1), blocks)


class PackedConv:
    """A convolution whose weights are put into oneDNN's own layout once for each input size, and not at every call.

    Making the weights again is quicker than unpacking them, and smaller than keeping a plain copy.
    """

    def __init__(
        self, weight: Callable[[], Tensor], bias: Tensor | None, stride: int = 1, padding: int = 0, groups: int = 1
    ) -> None:
        self.make_weight, self.bias, self.geometry = weight, bias, ([padding] * 2, [stride] * 2, [1, 1], groups)
        self.packed: tuple[torch.Size, Tensor] | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if self.packed is None or self.packed[0] != x.shape:
            self.packed = (
                x.shape,
                torch.ops.mkldnn._reorder_convolution_weight(self.make_weight(), *self.geometry, x.shape),
            )
        x = x.contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(x, self.packed[1], self.bias, *self.geometry, "none", [], None)


class _TiledConv:
    """A stride-1 convolution without padding, from H×W×C to tiles."""

    def __init__(self, weight: Tensor, tile: int) -> None:
        outputs, inputs, kernel, _ = weight.shape
        self.tile, self.span = tile, tile + kernel - 1
        self.to_output, to_weights, self.to_data = _transforms(tile, kernel)
        transform, taps = torch.kron(to_weights, to_weights), weight.reshape(outputs * inputs, -1).T
        # One matrix product for each place in the transformed tile, as the groups of a 1×1 convolution.
        self.products = PackedConv(lambda: (transform @ taps).view(-1, inputs, 1, 1), None, groups=self.span**2)

    def __call__(self, x: Tensor, bias: Tensor, out: Tensor) -> None:
        """Fill `out`, a view of the shape rows × columns × tile × tile × channels, the last in any number of axes."""
        tile, span, (rows, columns), (_, width, channels) = self.tile, self.span, out.shape[:2], x.shape
        strips = -(-rows // max(1, _STRIP_VALUES // (columns * span**2 * channels), 64 // columns))
        count = -(-rows // strips)
        # The last strip overlaps the one before, so that all have the size that the weights are packed for.
        for top in [*range(0, rows - count, count), rows - count]:
            strip = x[tile * top : tile * (top + count - 1) + span].flatten(1)
            data = _along(self.to_data, strip.unfold(0, span, tile).transpose(1, 2)).view(count, span, width, channels)
            data = _along(self.to_data, data.unfold(2, span, tile).permute(0, 2, 1, 4, 3).reshape(-1, span, channels))
            tiles = self.products(data.view(1, count, columns, -1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            tiles = _along(self.to_output, tiles.reshape(count * columns, span, -1))
            tiles = _along(self.to_output, tiles.view(count * columns * tile, span, -1))
            target = out[top : top + count]
            torch.add(tiles.view(target.shape), bias, out=target)


class FastConv(nn.Module):
    """Stands in for one of the network's convolutions, on one image at a time, and perhaps a SiLU before it."""

    def __init__(self, layer: nn.Conv2d | nn.ConvTranspose2d, silu: bool = False) -> None:
        super().__init__()
        assert layer.bias is not None
        self.layer, self.bias, self.silu = layer, layer.bias.detach(), silu
        self.doubles = isinstance(layer, nn.ConvTranspose2d)
        self.halves = layer.stride[0] == 2 and not self.doubles
        self.wide = layer.kernel_size[0] > 1 and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
        self.direct = (
            layer
            if self.doubles
            else PackedConv(layer.weight.detach, self.bias, layer.stride[0], int(layer.padding[0]))
        )
        self.tiled: dict[int, _TiledConv] = {}

    def _folded_weight(self) -> Tensor:
        weight = self.layer.weight.detach()
        if self.halves:  # out, in, (tap, phase), (tap, phase) → out, (phase, phase, in), tap, tap
            return weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).permute(0, 3, 5, 1, 2, 4).flatten(1, 3)
        if self.doubles:  # in, out, (tap, phase), (tap, phase) → (phase, phase, out), in, reversed taps
            return weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).permute(3, 5, 1, 0, 2, 4).flatten(0, 2).flip(2, 3)
        return weight

    def _padded(self, x: Tensor, height: int, width: int) -> Tensor:
        """Copy H×W×C values into a frame of zeros, in one pass with the SiLU or with a halving layer's folding."""
        fold = 1 + self.halves
        padded = x.new_empty(height, width, fold, fold, x.shape[2])
        for row, column in product(range(fold), repeat=2):
            # The zero border shifts the pixels by one, so the even phases start with it.
            frame, part = padded[:, :, row, column], x[(row + 1) % fold :: fold, (column + 1) % fold :: fold]
            top, left = 1 - row, 1 - column
            bottom, right = top + part.shape[0], left + part.shape[1]
            frame[:top] = frame[bottom:] = frame[:, :left] = frame[:, right:] = 0
            if self.silu:
                torch.ops.aten.silu.out(part, out=frame[top:bottom, left:right])
            else:
                frame[top:bottom, left:right] = part
        return padded.flatten(2)

    def forward(self, x: Tensor) -> Tensor:
        count, _, height, width = x.shape
        shrink, grow, outputs = 1 + self.halves, 1 + self.doubles, self.layer.out_channels
        if count > 1 or not self.wide or height * width < _MIN_PIXELS * shrink**2:
            return self.direct(nn.functional.silu(x) if self.silu else x)
        tile = 6 if height * width >= 4 * _MIN_PIXELS * shrink**2 else 4  # large tiles overhang a small map
        if tile not in self.tiled:
            self.tiled[tile] = _TiledConv(self._folded_weight(), tile)
        # A doubling layer's phases straddle the pixels, so it makes one more row and column and loses half of each.
        rows, columns = (-(-(side // shrink + self.doubles) // tile) for side in (height, width))
        margin = self.tiled[tile].span - tile
        padded = self._padded(x[0].permute(1, 2, 0), tile * rows + margin, tile * columns + margin)
        out = x.new_empty(rows, tile, grow, columns, tile, grow, outputs)
        self.tiled[tile](padded, self.bias, out.permute(0, 3, 1, 4, 2, 5, 6))
        start = int(self.doubles)
        image = out.view(1, rows * tile * grow, -1, outputs)
        return image[:, start:, start:][:, : height * grow // shrink, : width * grow // shrink].permute(0, 3, 1, 2)


class FastLinear(nn.Module):
    """A linear layer on N×L×C tokens, through oneDNN's kernels: on AMD processors torch's own take twice as long."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.conv = PackedConv(lambda: layer.weight.detach()[:, :, None, None], layer.bias.detach())

    def forward(self, tokens: Tensor) -> Tensor:
        return self.conv(tokens.transpose(1, 2)[..., None])[..., 0].transpose(1, 2)
