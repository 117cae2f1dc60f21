"""Knows a frame by what it holds, whatever it or its dataset is called. That is how test data is found in training.

A *mark* is a short hash, of a file or of the picture in it. The second stays the same in another lossless format.
"""

import hashlib
from collections.abc import Mapping

import numpy as np

from flowiid.common.listing import File
from flowiid.data.sample import Frame, Sample
from flowiid.imaging.color import Image
from flowiid.imaging.resize import resize_area

ROLES = "image", "albedo"  # an albedo is shared by a scene's lights; masks are shared by unrelated scenes too
_THUMBNAIL = 8, 8
_LEVELS_PER_DEVIATION = 2  # coarse, so that rounding in another file format seldom moves a value to the next level
_FLAT = 1e-3  # a layer whose relative spread is smaller could belong to any scene
_MIN_COLORS = 8  # and so could a thumbnail with fewer


def training_marks(frame: Frame, sample: Sample, with_files: bool) -> list[str]:
    varied = _varied_thumbnails(sample)
    files = [frame.files[role] for role in varied if with_files and role in frame.files]
    return [*filter(None, map(_picture_mark, varied.values())), *(file.digest()[:16] for file in files)]


def picture_marks(sample: Sample) -> list[str]:
    return list(filter(None, map(_picture_mark, _varied_thumbnails(sample).values())))


def file_marks(frame: Frame, hashes: Mapping[File, str]) -> list[str]:
    return [*frame.marks.split(), *(hashes[frame.files[role]][:16] for role in ROLES if role in frame.files)]


def _varied_thumbnails(sample: Sample) -> dict[str, Image]:
    """Return each at zero mean and unit spread, so that a file's scale does not count."""
    layers, varied = {"image": sample.image, **sample.truth}, {}
    for role in (role for role in ROLES if role in layers):
        thumbnail = np.nan_to_num(resize_area(layers[role], _THUMBNAIL), posinf=0, neginf=0).astype(float)
        if (spread := thumbnail.std(axis=(0, 1)).max()) > _FLAT * abs(thumbnail.mean()):
            varied[role] = (thumbnail - thumbnail.mean(axis=(0, 1))) / spread
    return varied


def _picture_mark(thumbnail: Image) -> str | None:
    levels = np.round(_LEVELS_PER_DEVIATION * thumbnail).astype(np.int8)
    colors = {cell.tobytes() for row in levels for cell in row}
    return hashlib.sha256(levels.tobytes()).hexdigest()[:16] if len(colors) >= _MIN_COLORS else None
