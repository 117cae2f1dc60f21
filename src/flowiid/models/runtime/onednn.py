"""oneDNN's convolution, with the weights kept in its own layout."""

from collections.abc import Callable

import torch
from torch import Tensor


class PackedConv:
    """A convolution whose weights are put into oneDNN's layout once for each input size, and not at every call.

    `weight` makes the plain weights. Doing that again is quicker than unpacking them, and smaller than keeping a copy.
    """

    def __init__(
        self, weight: Callable[[], Tensor], bias: Tensor | None, stride: int = 1, padding: int = 0, groups: int = 1
    ) -> None:
        self.make_weight, self.bias = weight, bias
        self.geometry = [padding] * 2, [stride] * 2, [1, 1], groups  # the third is the dilation
        self.packed_for: torch.Size | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if self.packed_for != x.shape:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.make_weight(), *self.geometry, x.shape)
            self.packed_for = x.shape
        x = x.contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(x, self.packed, self.bias, *self.geometry, "none", [], None)
