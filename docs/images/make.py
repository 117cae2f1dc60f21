"""Draws the pictures in this folder: photograph, albedo and shading from flowiid-lite."""

from pathlib import Path

import numpy as np
from skimage import data

import flowiid
from flowiid.imaging.color import as_rgb, display_gain
from flowiid.imaging.io import write_image
from flowiid.imaging.resize import resize_area, scaled, size_of


def strip(photo: np.ndarray) -> np.ndarray:
    albedo, shading = flowiid.decompose(photo)
    size = scaled(size_of(photo), 400 / photo.shape[1])
    layers = albedo * shading, albedo * display_gain(albedo), as_rgb(shading) * display_gain(shading)
    return np.hstack([resize_area(layer, size) for layer in layers])


write_image(Path(__file__).with_name("coffee.jpg"), strip(data.coffee()))
write_image(Path(__file__).with_name("failures.jpg"), np.vstack([strip(data.astronaut()), strip(data.chelsea())]))
