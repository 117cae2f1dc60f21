"""Stand-ins for torch's layers, for inference on a CPU. Wide convolutions go through Winograd's method.

That method needs stride 1. A 4×4 convolution of stride 2 gets there by folding: each 2×2 pixels, the four phases,
become channels of one pixel, and the kernel becomes 2×2. A halving layer folds its input, and a doubling layer unfolds
its output. A 6×6 tile then takes 49 multiplications, and not 144.
"""

import math
from itertools import product

import torch
from torch import Tensor, nn

from flowiid.models.runtime.onednn import PackedConv
from flowiid.models.runtime.winograd import TiledConv

_MIN_CHANNELS, _MIN_PIXELS = 64, 600  # below these, the transforms cost more than they save
_TILE, _SMALL_TILE = 6, 4  # large tiles overhang a small map
# Kernel, stride and padding.
_POINTWISE, _SAME_SIZE, _BY_TWO = ((1, 1), (1, 1), (0, 0)), ((3, 3), (1, 1), (1, 1)), ((4, 4), (2, 2), (1, 1))


class FastConv(nn.Module):
    """Stands in for a convolution, on one image at a time, and perhaps for a SiLU before it."""

    @staticmethod
    def fits(layer: nn.Conv2d | nn.ConvTranspose2d) -> bool:
        shapes = [_BY_TWO] if layer.transposed else [_POINTWISE, _SAME_SIZE, _BY_TWO]
        ordinary = (layer.groups, layer.dilation, layer.output_padding, layer.padding_mode) == (
            1,
            (1, 1),
            (0, 0),
            "zeros",
        )
        return ordinary and layer.bias is not None and (layer.kernel_size, layer.stride, layer.padding) in shapes

    def __init__(self, layer: nn.Conv2d | nn.ConvTranspose2d, silu: bool = False) -> None:
        super().__init__()
        assert layer.bias is not None
        self.layer, self.bias, self.silu = layer, layer.bias.detach(), silu
        stride = layer.stride[0]
        self.fold, self.unfold = (1, stride) if layer.transposed else (stride, 1)
        self.wide = layer.kernel_size[0] > 1 and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
        self.direct = (
            layer if layer.transposed else PackedConv(layer.weight.detach, self.bias, stride, int(layer.padding[0]))
        )
        self.tiled: dict[int, TiledConv] = {}  # by the tile's side

    def forward(self, x: Tensor) -> Tensor:
        count, _, height, width = x.shape
        pixels = height * width / self.fold**2
        if count > 1 or not self.wide or pixels < _MIN_PIXELS:
            return self.direct(nn.functional.silu(x) if self.silu else x)
        tile = _TILE if pixels >= 4 * _MIN_PIXELS else _SMALL_TILE
        if tile not in self.tiled:
            self.tiled[tile] = TiledConv(self._folded_weight(), tile)
        return self._convolve(self.tiled[tile], x[0].permute(1, 2, 0)).permute(2, 0, 1)[None]

    def _convolve(self, conv: TiledConv, image: Tensor) -> Tensor:
        """Both images are H×W×C."""
        height, width = (side // self.fold for side in image.shape[:2])
        # A doubling layer's phases straddle the pixels, so it makes one more row and column, and loses half of each.
        spare = self.unfold - 1
        rows, columns = (math.ceil((side + spare) / conv.tile) for side in (height, width))
        margin = conv.span - conv.tile
        padded = self._padded(image, conv.tile * rows + margin, conv.tile * columns + margin)
        # The output image, with each side split into tile, place in the tile, and phase. Tiles are written into it
        # through a view that puts those in the order: tile, tile, place, place, phase, phase.
        out = image.new_empty(rows, conv.tile, self.unfold, columns, conv.tile, self.unfold, self.layer.out_channels)
        conv(padded, self.bias, out.permute(0, 3, 1, 4, 2, 5, 6))
        whole = out.flatten(3, 5).flatten(0, 2)
        return whole[spare : spare + height * self.unfold, spare : spare + width * self.unfold]

    def _folded_weight(self) -> Tensor:
        """Return the weights of the equal convolution of stride 1."""
        weight = self.layer.weight.detach()
        if self.fold == self.unfold == 1:
            return weight
        split = weight.unflatten(3, (2, 2)).unflatten(2, (2, 2))  # each side of the kernel into tap and phase
        if self.fold == 2:  # out, in, tap, phase, tap, phase → out, (phase, phase, in), tap, tap
            return split.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)
        # in, out, tap, phase, tap, phase → (phase, phase, out), in, tap, tap. Transposing also reverses the taps.
        return split.permute(3, 5, 1, 0, 2, 4).flatten(0, 2).flip(2, 3)

    def _padded(self, image: Tensor, height: int, width: int) -> Tensor:
        """Copy an H×W×C image into a frame of zeros. The SiLU and the folding happen in that one pass."""
        fold = self.fold
        padded = image.new_empty(height, width, fold, fold, image.shape[2])
        for row_phase, column_phase in product(range(fold), repeat=2):
            # The zero border shifts the image by one pixel. Phase 0 starts with the border, and goes on with the
            # image's odd pixels; phase 1 starts with the image's first.
            frame = padded[:, :, row_phase, column_phase]
            part = image[(row_phase + 1) % fold :: fold, (column_phase + 1) % fold :: fold]
            top, left = 1 - row_phase, 1 - column_phase
            bottom, right = top + part.shape[0], left + part.shape[1]
            frame[:top] = frame[bottom:] = frame[:, :left] = frame[:, right:] = 0
            if self.silu:
                torch.ops.aten.silu.out(part, out=frame[top:bottom, left:right])
            else:
                frame[top:bottom, left:right] = part
        return padded.flatten(2)


class FastLinear(nn.Module):
    """A linear layer on N×L×C tokens, through oneDNN's kernels: on AMD processors torch's own take twice as long."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.conv = PackedConv(lambda: layer.weight.detach()[:, :, None, None], layer.bias.detach())

    def forward(self, tokens: Tensor) -> Tensor:
        return self.conv(tokens.transpose(1, 2)[..., None])[..., 0].transpose(1, 2)
