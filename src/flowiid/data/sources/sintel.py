"""MPI Sintel as Fan et al. 2018 distribute it: `MPI-main-{clean,albedo,shading}/<scene>_frame_NNNN.png`."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from flowiid.common.listing import File, list_files
from flowiid.data.fetch import by_hand
from flowiid.data.naming import add_file, missing
from flowiid.data.sample import Frame, Sample
from flowiid.data.sources import Source, built_in
from flowiid.imaging.io import read_rgb

_LAYERS = {"clean": "image", "albedo": "albedo", "shading": "shading"}
_MEMBER = re.compile(rf"(?:^|/)mpi-main-({'|'.join(_LAYERS)})/(([^/]+)_frame_\d+)\.png$")


def list_frames(root: Path) -> list[Frame]:
    found: dict[tuple[str, str], dict[str, File]] = defaultdict(dict)
    for file in list_files(root):
        if match := _MEMBER.search(file.name.lower()):
            add_file(found[match[2], match[3]], _LAYERS[match[1]], file)
    return [
        Frame(key, scene, "test", files, missing(files, {r: f"MPI-main-{n}/{key}.png" for n, r in _LAYERS.items()}))
        for (key, scene), files in found.items()
    ]


def read(frame: Frame) -> Sample:
    """The codes are taken as they are, and not decoded."""
    layers = {role: read_rgb(file, "linear") for role, file in frame.files.items()}
    return replace(frame.sample(mask=None, **layers), hdr=False, rough_shading=True)


SINTEL = built_in(
    Source(
        "sintel",
        list_frames,
        read,
        credit="MPI Sintel: Butler et al., 2012, in the version of Fan et al., 2018.",
        license="other",
        fetch=by_hand(
            "Fan et al.'s Sintel is fetched by hand, from the link at github.com/fqnchina/IntrinsicImage. "
            "Put MPI-main-clean, MPI-main-albedo and MPI-main-shading in {}."
        ),
        title="Fan's Sintel",
        obtained="By hand; `flowiid data fetch sintel` says how",
        met_real_files="Twelve frames of another release",
        test_only=True,
    )
)
