"""Enlarges shading along the edges of the full-size image."""

import cv2
import numpy as np

from flowiid.imaging.color import Image, Mask
from flowiid.imaging.resize import resize_bilinear, size_of

_FLAT = 1e-3  # variance of log grey below which a neighbourhood says nothing


def log_plane(grey: Image) -> Image:
    return cv2.log(np.maximum(grey[..., 0], 0) + np.float32(0.002))


def extend_outside(image: Image, mask: Mask) -> Image:
    """Give each masked pixel the value of the nearest valid one."""
    if mask.all() or not mask.any():
        return image
    from scipy.ndimage import distance_transform_edt

    return image[tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True))]


def upsample_shading(shading: Image, small_grey: Image, grey: Image) -> Image:
    """Return `shading`, which belongs to `small_grey`, at the size of `grey`.

    Near each pixel, regression tells what share of the image's changes the shading follows: all of them at a shadow
    and none at print. The shading takes that share of the detail that the small image lacks, so neither leaves a halo.
    """

    def local_mean(values: Image) -> Image:
        return cv2.GaussianBlur(values, (5, 5), 1.0)

    x, y, size = log_plane(small_grey), log_plane(shading), size_of(grey)
    variance = local_mean(x * x) - local_mean(x) ** 2
    covariance = local_mean(x * y) - local_mean(x) * local_mean(y)
    share = np.clip(local_mean(covariance) / (local_mean(variance) + _FLAT), 0, 1)
    result = log_plane(grey)
    result -= resize_bilinear(x, size)
    result *= resize_bilinear(share, size)
    result += resize_bilinear(y, size)
    return (cv2.exp(result, result) - np.float32(0.002))[..., None]
