"""As Realistic As Possible, as one flat folder or as Luo's `input/ reflectance/ shading/ mask/`."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from flowiid.common.listing import File, list_files
from flowiid.data.fetch import by_hand
from flowiid.data.naming import add_file, lit_views, named_images, without_light
from flowiid.data.sample import Frame, Sample
from flowiid.data.sources import Source, built_in
from flowiid.imaging.color import Image, Mask, as_rgb, percentile
from flowiid.imaging.io import FLOAT_SUFFIXES, is_finite, read_image, read_stored, to_linear

_LEVEL_RANK, _LEVEL = 99, 0.8
_SPARSE = np.s_[::4, ::4]  # enough pixels for a percentile


def list_frames(root: Path, hdr_first: bool = True) -> list[Frame]:
    """Of several copies of a file, take the HDR one or else the 8-bit one, and a PNG before a JPEG."""
    copies: dict[tuple[str, str], list[File]] = defaultdict(list)
    for parts, role, file in named_images(list_files(root)):
        copies[parts[-1].lower(), role].append(file)

    def merit(file: File) -> tuple[bool, bool]:
        return (file.suffix in FLOAT_SUFFIXES) == hdr_first, file.suffix not in (".jpg", ".jpeg")

    groups: dict[str, dict[str, File]] = defaultdict(dict)
    for (name, role), files in copies.items():
        for file in (file for file in files if merit(file) == max(map(merit, files))):
            add_file(groups[name], role, file)
    return [
        Frame(name, without_light(name), "test", files, problem, lacks_only_truth="image" in files)
        for name, files, problem in lit_views(groups)
    ]


def _level(values: Image, mask: Mask | None, role: str) -> float:
    """Every HDR file has a scale of its own. Return the value that is to become 1."""
    if role == "albedo":  # it has no lamps or fireflies, and must stay within [0, 1]
        return float(values.max() if is_finite(values) else values[np.isfinite(values)].max(initial=0))
    some = values[_SPARSE][mask[_SPARSE]] if mask is not None and mask.shape == values.shape[:2] else values[_SPARSE]
    return percentile(some[np.isfinite(some) & (some > 0)], _LEVEL_RANK) / _LEVEL


def read(frame: Frame) -> Sample:
    """ARAP's 8-bit files are linear."""
    files, truth, hdr = frame.files, {}, False
    mask = read_image(files["mask"], "linear").mean(axis=2) > 0.5 if "mask" in files else None
    for role in (role for role in ("image", "albedo", "shading") if role in files):
        layer = to_linear(stored := read_stored(files[role]), "linear", files[role])
        if stored.dtype.kind == "f":
            layer /= np.float32(_level(layer, mask, role) or 1)
            hdr |= role == "image"
        truth[role] = as_rgb(layer)
    image = truth.pop("image")
    return replace(frame.sample(image, mask, **truth), hdr=hdr, rough_shading=True)


ARAP = built_in(
    Source(
        "arap",
        list_frames,
        read,
        credit="ARAP: Bonneel, Kovacs, Paris and Bala, Intrinsic Decompositions for Image Editing, 2017.",
        license="other",
        fetch=by_hand(
            "ARAP is fetched by hand, from https://perso.liris.cnrs.fr/nicolas.bonneel/intrinsicstar/ground_truth/. "
            "Put each scene's images, _albedo, _shading and _alpha files in {}."
        ),
        title="ARAP",
        obtained="By hand; `flowiid data fetch arap` says how",
        aliases=("As Realistic As Possible", "Bonneel"),
        test_only=True,
    )
)
EIGHT_BIT = built_in(replace(ARAP, list_frames=partial(list_frames, hdr_first=False)), "arap-8bit")
