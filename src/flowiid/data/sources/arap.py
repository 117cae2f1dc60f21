"""As Realistic As Possible, as one flat folder or as Luo's `input/ reflectance/ shading/ mask/`."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from flowiid.common.listing import File, list_files
from flowiid.data.fetch import by_hand
from flowiid.data.naming import add_file, lit_views, named_images, without_light
from flowiid.data.sample import Frame, Sample
from flowiid.data.sources import Source, built_in
from flowiid.imaging.io import FLOAT_SUFFIXES, read_image, read_rgb


def list_frames(root: Path) -> list[Frame]:
    groups: dict[str, dict[str, File]] = defaultdict(dict)
    for parts, role, file in named_images(list_files(root)):
        add_file(groups[parts[-1].lower()], role, file)
    return [Frame(name, without_light(name), "test", files, problem) for name, files, problem in lit_views(groups)]


def read(frame: Frame) -> Sample:
    files = frame.files
    # ARAP's 8-bit files are linear.
    image = read_rgb(files["image"], "linear")
    truth = {role: read_rgb(files[role], "linear") for role in ("albedo", "shading") if role in files}
    if files["albedo"].suffix in FLOAT_SUFFIXES and (peak := truth["albedo"].max()) > 0:
        truth["albedo"] = truth["albedo"] / peak
    mask = read_image(files["mask"], "linear").mean(axis=2) > 0.5 if "mask" in files else None
    return replace(frame.sample(image, mask, **truth), hdr=files["image"].suffix in FLOAT_SUFFIXES, rough_shading=True)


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
        aliases=("As Realistic As Possible", "Bonneel"),
        test_only=True,
    )
)
