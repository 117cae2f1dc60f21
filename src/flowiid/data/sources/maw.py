"""Measured Albedo in the Wild: `labels/` and `images_png/`, side by side."""

import csv
import io
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File, list_files
from flowiid.data.fetch import by_hand
from flowiid.data.naming import missing
from flowiid.data.sample import Frame, Patches, Sample
from flowiid.data.sources import Source, built_in
from flowiid.imaging.io import read_rgb, read_stored

_SCORED_SIZE = 320, 240  # width and height, whatever a photograph's own
_ADOBE_TO_XYZ = np.array([[0.57667, 0.18556, 0.18823], [0.29734, 0.62736, 0.07529], [0.02703, 0.07069, 0.99134]])
_XYZ_TO_RGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])


def list_frames(root: Path) -> list[Frame]:
    files = {file.name.lower(): file for file in list_files(root)}
    if (index := next((name for name in files if f"/{name}".endswith("/labels/meta.csv")), None)) is None:
        raise FlowIIDError(f"{root} lacks labels/meta.csv. Give the folder that holds labels and images_png.")
    top, text, frames = index.removesuffix("labels/meta.csv"), files[index].read().decode("utf-8-sig", "replace"), []
    for number, row in enumerate(csv.reader(text.splitlines(), delimiter=max("\t,;", key=text.count)), 1):
        if not any(cells := [cell.strip() for cell in row]):
            continue
        if len(cells) < 4 or not cells[0].lower().endswith(".npy"):
            raise FlowIIDError(f"{files[index]}, line {number}, does not start with colours, mask, scene and name.")
        colors, regions, scene, name = cells[:4]
        wanted = {
            "image": f"images_png/{scene}/{name}.png",
            "colors": f"labels/{colors}",
            "regions": f"labels/{regions}",
        }
        paths = {role: str(PurePosixPath(top + path.lower())) for role, path in wanted.items()}
        found = {role: files[path] for role, path in paths.items() if path in files}
        frames.append(Frame(f"{scene}/{name}", scene, "test", found, missing(found, wanted)))
    return frames


def read_patches(colors: File, regions: File) -> Patches:
    """The labels that remain at the scored size, but for the least, take the colours in turn.

    So a region that vanishes shifts the colours of the later ones. The original does that, and its figures rest on it.
    """
    from PIL import Image as Picture

    table = read_stored(colors)[..., 0]
    try:
        labels = np.asarray(Picture.open(io.BytesIO(regions.read())).resize(_SCORED_SIZE, Picture.Resampling.NEAREST))
    except (OSError, ValueError, SyntaxError, Picture.DecompressionBombError) as error:
        raise FlowIIDError(f"{regions} is damaged or is not an image. Replace it with a whole copy.") from error
    if labels.ndim == 3 and (labels[..., :3] != labels[..., :1]).any() and labels.shape[2] > 2:
        raise FlowIIDError(f"{regions} is in colour, and should hold one label for each pixel.")
    values, places = np.unique(np.atleast_3d(labels)[..., 0], return_inverse=True)
    if table.shape[1] != 3 or not 0 < len(values) - 1 <= len(table):
        raise FlowIIDError(f"{regions} has {len(values) - 1} regions, and {colors} has the shape {table.shape}.")
    true = np.clip(table[: len(values) - 1] @ (_XYZ_TO_RGB @ _ADOBE_TO_XYZ).T, 0, 1)
    return Patches(places.reshape(labels.shape[:2]) - 1, true)


def read(frame: Frame) -> Sample:
    sample = frame.sample(read_rgb(frame.files["image"], "srgb"))
    return replace(sample, patches=read_patches(frame.files["colors"], frame.files["regions"]), hdr=False)


MAW = built_in(
    Source(
        "maw",
        list_frames,
        read,
        credit="Measured Albedo in the Wild: Wu et al., 2023.",
        license="other",
        fetch=by_hand(
            "MAW is fetched by hand, from the link at github.com/MeasuredAlbedo/code. Put labels and images_png in {}."
        ),
        title="MAW",
        obtained="By hand; `flowiid data fetch maw` says how",
        aliases=("Measured Albedo in the Wild",),
        test_only=True,
    )
)
