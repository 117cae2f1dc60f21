"""Resizing. Sizes are (height, width)."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from flowiid.imaging.color import Image

Size = tuple[int, int]


def size_of(image: NDArray[Any]) -> Size:
    return image.shape[0], image.shape[1]


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _resize(image: Image, size: Size, interpolation: int) -> Image:
    if size_of(image) == size:
        return image
    return cv2.resize(image, size[::-1], interpolation=interpolation).reshape(*size, *image.shape[2:])


def resize_bilinear(image: Image, size: Size) -> Image:
    return _resize(image, size, cv2.INTER_LINEAR)


def resize_area(image: Image, size: Size) -> Image:
    """Average over each new pixel's area; enlarging is bilinear."""
    enlarging = size[0] >= image.shape[0] and size[1] >= image.shape[1]
    return _resize(image, size, cv2.INTER_LINEAR if enlarging else cv2.INTER_AREA)


def resize_antialiased(image: Image, size: Size) -> Image:
    """Bilinear, after the Gaussian that scikit-image applies when it shrinks."""
    from skimage.transform import resize

    return resize(image, size, order=1, anti_aliasing=True, preserve_range=True).astype(np.float32)


def padded_size(size: Size, multiple: int) -> Size:
    return size[0] + -size[0] % multiple, size[1] + -size[1] % multiple


def padded(image: NDArray[Any], multiple: int) -> NDArray[Any]:
    """Mirror an image or a mask at its bottom and right, until both sides are multiples."""
    extra = [(0, -side % multiple) for side in size_of(image)]
    return np.pad(image, extra + [(0, 0)] * (image.ndim - 2), "symmetric") if np.any(extra) else image


def unpadded(layer: Image, size: Size, multiple: int) -> Image:
    """Take the part that shows an image of `size`, from a layer of any size that shows it padded."""
    whole = padded_size(size, multiple)
    return layer if whole == size else resize_bilinear(layer, whole)[: size[0], : size[1]].copy()


def centre_crop(image: NDArray[Any], side: int) -> NDArray[Any]:
    top, left = (image.shape[0] - side) // 2, (image.shape[1] - side) // 2
    return image[top : top + side, left : left + side]
