"""Image files. Colour space is settled here: what leaves this module is linear."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import atomic, write_atomic
from flowiid.common.listing import File
from flowiid.imaging import MAX_PIXELS
from flowiid.imaging.color import ColorSpace, Image, Mask, as_rgb, channel_mean, decode, encode_srgb, in_space, quantise

FLOAT_SUFFIXES = (".npy", ".exr", ".hdr")
IMAGE_SUFFIXES = (*FLOAT_SUFFIXES, ".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".webp")


class UnknownColorSpace(FlowIIDError):
    pass


def require_size(height: int, width: int, origin: object) -> None:
    if height * width > MAX_PIXELS:
        raise FlowIIDError(f"{origin} has more than the limit of {MAX_PIXELS // 10**6} megapixels. Make it smaller.")


def read_stored(file: File) -> NDArray[Any]:
    """Return a file's values as stored: H×W×1 or RGB, upright, without alpha."""
    if file.suffix == ".exr":
        return _read_exr(file)
    if file.suffix == ".npy":
        try:
            with file.open() as stream:
                return as_image(np.lib.format.read_array(stream, allow_pickle=False), file)
        except (ValueError, TypeError, EOFError, SyntaxError, TokenError, MemoryError, OverflowError) as error:
            raise FlowIIDError(f"{file} is not a whole NumPy array of numbers: {error}.") from error
    try:
        # Unlike IMREAD_UNCHANGED, these flags apply the EXIF rotation. Both keep 16 bits.
        values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            require_size(MAX_PIXELS, 2, file)
        values = None
    if values is None:
        raise FlowIIDError(f"{file} is damaged or is not an image. Replace it with a whole copy.")
    return values[..., None] if values.ndim == 2 else cv2.cvtColor(values, cv2.COLOR_BGR2RGB)


def _read_exr(file: File) -> Image:
    import OpenEXR  # pyexr's reader is slower, and a damaged header can crash it

    try:
        with file.on_disk() as path:
            low, high = OpenEXR.File(path, header_only=True).header()["dataWindow"]
            require_size(int(high[1]) - int(low[1]) + 1, int(high[0]) - int(low[0]) + 1, file)
            channels = OpenEXR.File(path, separate_channels=True).channels()
    except (RuntimeError, ValueError, KeyError, TypeError) as error:
        raise FlowIIDError(f"{file} is missing, damaged or not an EXR file. Replace it with a whole copy.") from error
    planes = {name.upper(): channel.pixels for name, channel in channels.items()}
    wanted = ["R", "G", "B"] if {"R", "G", "B"} <= planes.keys() else sorted(planes.keys() - {"A"})
    if (len(wanted) != 1 and wanted != ["R", "G", "B"]) or len({planes[name].shape for name in wanted}) > 1:
        raise FlowIIDError(f"{file} has the channels {some(channels)}. Save it as RGB or grey.")
    return merge_planes([planes[name] for name in wanted])


def merge_planes(planes: Sequence[NDArray[Any]]) -> Image:
    """Stack H×W planes as float32. Unlike NumPy, OpenCV widens halves in hardware."""
    if any(plane.dtype != np.float16 for plane in planes):
        return np.stack(planes, axis=2, dtype=np.float32)
    return cv2.multiply(cv2.merge(planes).reshape(len(planes[0]), -1), 1.0, dtype=cv2.CV_32F).reshape(
        *planes[0].shape, -1
    )


def as_image(values: NDArray[Any], origin: object) -> NDArray[Any]:
    """Bring an array from a file or a caller to H×W×1 or H×W×3."""
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim == 2:
        values = values[..., None]
    elif values.ndim == 3 and values.shape[2] > 4 and values.shape[0] in (1, 3):
        values = values.transpose(1, 2, 0)
    if values.ndim != 3 or values.shape[2] > 4 or not values.size:
        raise FlowIIDError(f"{origin} has the shape {values.shape}; an image is H×W or H×W×C, with up to 4 channels.")
    require_size(values.shape[0], values.shape[1], origin)
    return np.ascontiguousarray(values[..., : 3 if values.shape[2] >= 3 else 1])


def to_linear(values: NDArray[Any], space: ColorSpace | None, origin: object) -> Image:
    """Floats are linear. Integers are in `space`, which must then be known."""
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    if values.dtype not in (np.uint8, np.uint16):
        raise FlowIIDError(f"{origin} holds {values.dtype} values. Save it as floats, or as 8 or 16 unsigned bits.")
    if space is None:
        raise UnknownColorSpace(f"{origin} is {8 * values.itemsize}-bit and its colour space is unknown.")
    return decode(values, space)


def read_image(file: File, space: ColorSpace | None) -> Image:
    """Return linear H×W×3 or H×W×1 floats. `space` is that of an 8- or 16-bit file."""
    return to_linear(read_stored(file), space, file)


def read_rgb(file: File, space: ColorSpace | None) -> Image:
    return as_rgb(read_image(file, space))


def read_mask(file: File) -> Mask:
    """Return H×W booleans."""
    return as_mask(read_stored(file))


def as_mask(stored: NDArray[Any]) -> Mask:
    """Valid is over half of its own maximum, so 0/1, 0/255 and MIT's 0/65025 all read alike."""
    values = channel_mean(stored.astype(np.float32))[..., 0]
    return values > values.max() / 2


def is_finite(image: Image) -> bool:
    """A finite sum settles it several times faster."""
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(np.vecdot(flat := image.ravel(), flat)) or np.isfinite(image).all())


def require_finite(image: Image, origin: object) -> None:
    if not is_finite(image):
        raise FlowIIDError(f"{origin} holds NaN or infinite values.")


def write_image(path: Path, image: Image, space: ColorSpace = "srgb", gain: float = 1.0, half: bool = False) -> None:
    """Write by suffix. Float formats are linear; the others get codes of gain × image: 16 bits if linear, else 8."""
    if path.suffix == ".npy":
        with atomic(path) as scratch:
            np.save(scratch, image)
    elif path.suffix == ".exr":
        import pyexr

        # pyexr would name a single channel Z, which viewers show as black.
        names = ["Y"] if image.shape[2] == 1 else ["R", "G", "B"]
        with atomic(path) as scratch:
            precision = pyexr.HALF if half else pyexr.FLOAT
            pyexr.write(scratch, {"default": image}, {"default": names}, precision, pyexr.ZIP_COMPRESSION)
    elif path.suffix == ".hdr":
        write_codes(path, as_rgb(image))
    elif space == "gamma2.2":
        write_codes(path, np.round(255 * np.minimum(in_space(image * gain, space), 1)).astype(np.uint8))
    else:
        write_codes(path, encode_srgb(image, gain) if space == "srgb" else quantise(image, gain))


def write_codes(path: Path, codes: NDArray[Any]) -> None:
    write_atomic(path, file_bytes(path.suffix, codes))


def file_bytes(suffix: str, codes: NDArray[Any]) -> bytes:
    stored = cv2.cvtColor(codes, cv2.COLOR_RGB2BGR) if codes.ndim == 3 and codes.shape[2] == 3 else codes
    return cv2.imencode(suffix, stored)[1].tobytes()
