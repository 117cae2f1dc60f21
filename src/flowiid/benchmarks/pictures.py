"""The small pictures that a gallery shows. They are made while scoring, since predictions are not kept."""

from pathlib import Path

import cv2
import numpy as np

from flowiid.benchmarks.method import Prediction
from flowiid.benchmarks.metrics import Pair
from flowiid.benchmarks.results import picture_name
from flowiid.data.sample import Sample
from flowiid.imaging.color import Image, Mask, display_gain
from flowiid.imaging.io import write_codes, write_image
from flowiid.imaging.resize import resize_area, scaled, size_of

LONG_SIDE = 320
FULL_ERROR = 0.3  # of the truth's white: where an error map saturates


def _small(image: Image, mask: Mask | None = None) -> Image:
    image = np.ascontiguousarray(image if mask is None else image * mask[..., None], np.float32)
    return resize_area(image, scaled(size_of(image), min(1, LONG_SIDE / max(size_of(image)))))


def _write(path: Path, image: Image) -> None:
    write_image(path, image, gain=display_gain(image))


def write_truth(folder: Path, sample: Sample) -> None:
    for layer, image in (("input", sample.image), ("albedo", sample.albedo), ("shading", sample.shading)):
        if image is not None:
            _write(folder / picture_name(sample.key, layer), _small(image, None if layer == "input" else sample.mask))


def write_prediction(folder: Path, key: str, prediction: Prediction, pairs: dict[str, Pair]) -> None:
    """Where there is a truth, show the scaled prediction at the truth's exposure, and its error."""
    for component, image in zip(Prediction._fields, prediction, strict=True):
        if pair := pairs.get(component):
            truth, fitted = _small(pair.truth, pair.mask), _small(pair.prediction, pair.mask) * np.float32(pair.scale)
            gain = display_gain(truth)
            write_image(folder / picture_name(key, component), fitted, gain=gain)
            error = cv2.convertScaleAbs(np.abs(truth - fitted).mean(axis=2), alpha=255 * gain / FULL_ERROR)
            write_codes(
                folder / picture_name(key, f"{component}-error"),
                cv2.applyColorMap(error, cv2.COLORMAP_INFERNO)[..., ::-1],
            )
        elif image is not None:
            _write(folder / picture_name(key, component), _small(image))
