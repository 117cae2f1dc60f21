"""Winograd's convolution (Lavin and Gray 2016).

The output is cut into square tiles. With a kernel of side k, a tile of side m depends on a patch d of side
n = m + k − 1, the span. For a kernel g, three fixed matrices give the tile as

    y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A

Only the product ⊙ is needed for every pair of input and output channels. So a 6×6 tile of a 3×3 convolution takes
8 × 8 = 64 multiplications for each pair, and not 6 × 6 × 9 = 324.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from flowiid.models.runtime.onednn import PackedConv

_POINTS = 0, 1, -1, 2, -0.5, 0.5, -2  # and infinity; these keep rounding errors smallest
_STRIP_VALUES = 400_000  # transformed values in hand at once: they stay in the cache
_MIN_STRIP_TILES = 64  # fewer would leave the matrix products too small to be fast


class Transforms(NamedTuple):
    output: Tensor  # Aᵀ, m×n
    kernel: Tensor  # G, n×k
    patch: Tensor  # Bᵀ, n×n


@cache
def transforms(tile: int, kernel: int) -> Transforms:
    """Convolving is multiplying polynomials: evaluate both at n points, multiply, and interpolate (Toom and Cook)."""
    span = tile + kernel - 1

    def evaluation(terms: int) -> np.ndarray:
        """Row i evaluates a polynomial at point i. At infinity that is its highest coefficient."""
        return np.vstack([np.vander(_POINTS[: span - 1], terms, increasing=True), np.eye(terms)[-1]])

    matrices = evaluation(tile).T, evaluation(kernel), np.linalg.inv(evaluation(span)).T
    return Transforms(*(torch.tensor(np.ascontiguousarray(matrix), dtype=torch.float32) for matrix in matrices))


def _times(matrix: Tensor, blocks: Tensor) -> Tensor:
    """Multiply each of N×a×b blocks by `matrix` from the left."""
    return torch.bmm(matrix.expand(len(blocks), -1, -1), blocks)


class TiledConv:
    """A convolution of stride 1 without padding. Channels come last throughout."""

    def __init__(self, weight: Tensor, tile: int) -> None:
        outputs, inputs, kernel, _ = weight.shape
        self.tile, self.span, self.transforms = tile, tile + kernel - 1, transforms(tile, kernel)
        both_sides = torch.kron(self.transforms.kernel, self.transforms.kernel)  # g → G g Gᵀ, on flattened kernels
        taps = weight.reshape(outputs * inputs, -1).T
        # At each of a patch's n² places, ⊙ and the sum over input channels are one matrix product. oneDNN runs them
        # all as the groups of a 1×1 convolution.
        self.products = PackedConv(lambda: (both_sides @ taps).view(-1, inputs, 1, 1), None, groups=self.span**2)

    def __call__(self, image: Tensor, bias: Tensor, out: Tensor) -> None:
        """Convolve an H×W×C image into `out`: a view of rows × columns of tiles, each m × m × the output's channels."""
        rows, columns = out.shape[:2]
        for first, count in self._strips(rows, columns, image.shape[2]):
            top = self.tile * first
            patches = self._transformed_patches(image[top : top + self.tile * (count - 1) + self.span], count)
            # To oneDNN, the strip is an image with a pixel for each patch.
            products = self.products(patches.view(1, count, columns, -1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            target = out[first : first + count]
            torch.add(self._tiles(products, count * columns).view(target.shape), bias, out=target)

    def _strips(self, rows: int, columns: int, channels: int) -> Iterator[tuple[int, int]]:
        """Yield each strip's first row of tiles, and its number of rows."""
        fitting = max(1, _STRIP_VALUES // (columns * self.span**2 * channels), _MIN_STRIP_TILES // columns)
        count = math.ceil(rows / math.ceil(rows / fitting))
        # The last strip overlaps the one before, so that all have the size that the weights are packed for.
        return ((first, count) for first in [*range(0, rows - count, count), rows - count])

    def _transformed_patches(self, strip: Tensor, rows: int) -> Tensor:
        """Return Bᵀ d B for each patch of a strip, as rows × columns × n × n × C values."""
        _, width, channels = strip.shape
        bands = strip.flatten(1).unfold(0, self.span, self.tile).transpose(1, 2)  # rows × n × (W·C), overlapping
        down = _times(self.transforms.patch, bands).view(rows, self.span, width, channels)
        patches = down.unfold(2, self.span, self.tile).permute(0, 2, 1, 4, 3)  # rows × columns × n × n × C
        return _times(self.transforms.patch, patches.reshape(-1, self.span, channels))

    def _tiles(self, products: Tensor, count: int) -> Tensor:
        """Return Aᵀ p A for each of `count` products of n × n × C, as count × m × m × C values."""
        down = _times(self.transforms.output, products.reshape(count, self.span, -1))
        return _times(self.transforms.output, down.view(count * self.tile, self.span, -1))
