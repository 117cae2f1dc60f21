"""Several files for one component of one sample. They must show the same picture, and the most exact one is read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.imaging.color import COLOR_SPACES, ColorSpace, Image, as_rgb, in_space, linearised
from flowiid.imaging.io import read_stored
from flowiid.imaging.resize import resize_area, scaled, size_of

# The mean difference, as a share of white, that saving can explain.
_ROUNDING, _COMPRESSION = 1 / 255, 4 / 255
_JPEG_BLOCK = 8


class Best(NamedTuple):
    file: File
    values: NDArray[Any]
    linear_beside_codes: bool = False  # floats, of which an integer file holds a display encoding


def best_of(files: list[File]) -> Best:
    def exactness(candidate: Best) -> tuple[bool, int, bool]:
        return candidate.values.dtype.kind == "f", candidate.values.nbytes, not _is_lossy(candidate.file)

    best, *others = sorted((Best(file, read_stored(file)) for file in files), key=exactness, reverse=True)
    for other in others:
        exact, shown = _unit(best.values), _unit(other.values)
        stretched = exact - np.nanmin(exact)  # as a preview from its least to its greatest value is
        differences = {
            space: min(_difference(values, shown, space, _is_lossy(other.file)) for values in (exact, stretched))
            for space in COLOR_SPACES
        }
        space = min(differences, key=differences.__getitem__)
        resized = size_of(best.values) != size_of(other.values)
        if not differences[space] <= (_COMPRESSION if resized or _is_lossy(other.file) else _ROUNDING):
            raise FlowIIDError(
                f"{best.file} and {other.file} are for one sample, and differ. Keep only the prediction."
            )
        if differences[space] < 0.5 * differences["linear"] and other.values.dtype.kind != "f":
            best = best._replace(linear_beside_codes=True)
    return best


def _is_lossy(file: File) -> bool:
    return file.suffix in (".jpg", ".jpeg", ".webp")


def _unit(values: NDArray[Any]) -> Image:
    """Return codes as values in [0, 1], whatever they encode."""
    return as_rgb(values.astype(np.float32) / np.float32(np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1))


def _difference(exact: Image, shown: Image, space: ColorSpace, lossy: bool) -> float:
    """Return how far `shown` is from `exact` at its best exposure in `space`. Values that it clips are left out."""
    exact = np.nan_to_num(resize_area(exact, size_of(shown)))
    white = max(float(shown.max()), 1)
    unclipped = (shown < white) & (shown > 0.02 * white)
    ratios = linearised(shown, space)[unclipped] / np.maximum(exact[unclipped], 1e-12)
    gain = np.float32(np.median(ratios)) if ratios.size else np.float32(1)
    error = np.clip(in_space(exact * gain, space), 0, white) - np.maximum(shown, 0)
    if lossy:  # compression keeps the mean of each block
        error = resize_area(error.astype(np.float32), scaled(size_of(error), 1 / _JPEG_BLOCK))
    return float(np.abs(error).mean() / white)
