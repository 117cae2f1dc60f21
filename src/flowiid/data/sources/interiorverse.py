"""InteriorVerse. Its 85° and 120° folders show the same scenes, so one split covers both."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File, list_files
from flowiid.data.fetch import by_hand
from flowiid.data.naming import add_file, missing
from flowiid.data.sample import SPLITS, Frame, Sample, Split
from flowiid.data.sources import Source, built_in
from flowiid.imaging.io import read_image, read_rgb

_LAYERS = {"im": "image", "albedo": "albedo", "mask": "mask"}
_MEMBER = re.compile(rf"([^/]+)/(\d+)_({'|'.join(_LAYERS)})\.exr$", re.IGNORECASE)
_ANGLE = re.compile(r"(?:dataset|scenes)_(85|120)", re.IGNORECASE)


def _read_splits(files: list[File], root: Path) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for file in files:
        if not file.name.lower().endswith(".txt") or file.stem.lower() not in SPLITS:
            continue
        split = SPLITS[SPLITS.index(file.stem.lower())]
        for scene in re.findall(r"[\w-]+", file.read().decode("utf-8-sig", "replace").upper()):
            if splits.setdefault(scene, split) != split:
                raise FlowIIDError(f"{file} lists {scene}, which is also in {splits[scene]}.txt. Keep it in one.")
    if not splits:
        raise FlowIIDError(f"{root} lacks InteriorVerse's train.txt, val.txt and test.txt.")
    return splits


def official(root: Path) -> dict[str, Split]:
    return _read_splits(list_files(root), root)


def _views(files: list[File], root: Path) -> dict[tuple[str, str], dict[str, File]]:
    """Return the files of each scene and key."""
    found: dict[tuple[str, str], dict[str, File]] = defaultdict(dict)
    for file in files:
        if match := _MEMBER.search(file.name):
            scene, angle = match[1].upper(), _ANGLE.findall(f"{root.resolve().name}/{file.name}")
            add_file(found[scene, "/".join([scene, *angle[-1:], match[2]])], _LAYERS[match[3].lower()], file)
    return found


def list_marigold_frames(root: Path) -> list[Frame]:
    """Marigold has a test list of its own, and needs no mask. A folder that names no angle is the 85° one."""
    frames = []
    for (scene, key), layers in _views(list_files(root), root).items():
        key, files = re.sub(r"^([^/]+)/(\d+)$", r"\1/85/\2", key), {r: f for r, f in layers.items() if r != "mask"}
        problem = missing(files, {"image": f"{key}_im.exr", "albedo": f"{key}_albedo.exr"})
        frames.append(Frame(key, scene, "test", files, problem))
    return frames


def list_frames(root: Path) -> list[Frame]:
    files = list_files(root)
    splits, found = _read_splits(files, root), _views(files, root)
    frames = []
    for (scene, key), layers in found.items():
        problem = missing(layers, {role: f"{key}_{name}.exr" for name, role in _LAYERS.items()})
        unlisted = None if scene in splits else f"{scene} is in none of train.txt, val.txt and test.txt."
        frames.append(Frame(key, scene, splits.get(scene, "train"), layers, problem or unlisted))
    return frames


def read(frame: Frame) -> Sample:
    image, albedo = read_rgb(frame.files["image"], None), read_rgb(frame.files["albedo"], None)
    mask = read_image(frame.files["mask"], None)[..., 0] > 0.5 if "mask" in frame.files else None
    return frame.sample(image, mask, albedo=albedo)


INTERIORVERSE = built_in(
    Source(
        "interiorverse",
        list_frames,
        read,
        credit="InteriorVerse: Zhu et al., 2022. Its terms do not allow these shards to be shared.",
        license="cc-by-nc-nd-4.0",
        fetch=by_hand(
            "InteriorVerse is given out by its authors on a signed form (Zhu et al. 2022). "
            "Unpack dataset_85 and dataset_120, with train.txt, val.txt and test.txt, in {}."
        ),
        official=official,
        all_scenes=official,
        title="InteriorVerse",
        obtained="By signed form; `flowiid data fetch interiorverse` says how",
        corpus=True,
    )
)
MARIGOLD = built_in(
    replace(INTERIORVERSE, list_frames=list_marigold_frames, official=None, all_scenes=None), "interiorverse-marigold"
)
