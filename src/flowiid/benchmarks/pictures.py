"""The small pictures that a gallery shows. They are made while scoring, since predictions may be too large to keep."""

from pathlib import Path

import cv2
import numpy as np

from flowiid.benchmarks.metrics.pair import Pair
from flowiid.benchmarks.results import picture_name
from flowiid.benchmarks.selection import TestSet, first_views
from flowiid.data.sample import Components, Sample
from flowiid.imaging.color import Image, Mask, display_gain
from flowiid.imaging.io import write_codes, write_image
from flowiid.imaging.resize import resize_area, scaled, size_of

MAX_PICTURED = 60
LONG_SIDE = 320
FULL_ERROR = 0.3  # of the truth's white: where an error map saturates


def pictured_samples(test_set: TestSet) -> list[str]:
    """The first sample of each scene; of very many scenes, an even spread."""
    firsts = sorted(frame.key for frame in first_views(test_set.frames).values())
    spread = np.linspace(0, len(firsts) - 1, min(len(firsts), MAX_PICTURED))
    return [firsts[index] for index in spread.round().astype(int)]


def _small(image: Image, mask: Mask | None = None) -> Image:
    image = np.ascontiguousarray(image if mask is None else image * mask[..., None], np.float32)
    return resize_area(image, scaled(size_of(image), min(1, LONG_SIDE / max(size_of(image)))))


def _write(path: Path, image: Image) -> None:
    write_image(path, image, gain=display_gain(image))


def write_truth(folder: Path, sample: Sample) -> None:
    for layer, image in {"input": sample.image, **sample.truth}.items():
        _write(folder / picture_name(sample.key, layer), _small(image, None if layer == "input" else sample.mask))


def write_prediction(folder: Path, key: str, prediction: Components, pairs: dict[str, Pair]) -> None:
    """Where there is a truth, show the scaled prediction at the truth's exposure, and its error."""
    for component, image in prediction.items():
        if pair := pairs.get(component):
            truth, fitted = _small(pair.truth, pair.mask), _small(pair.prediction, pair.mask) * np.float32(pair.scale)
            gain = display_gain(truth)
            write_image(folder / picture_name(key, component), fitted, gain=gain)
            error = cv2.convertScaleAbs(np.abs(truth - fitted).mean(axis=2), alpha=255 * gain / FULL_ERROR)
            write_codes(
                folder / picture_name(key, f"{component}-error"),
                cv2.applyColorMap(error, cv2.COLORMAP_INFERNO)[..., ::-1],
            )
        else:
            _write(folder / picture_name(key, component), _small(image))
