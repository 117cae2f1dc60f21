"""The Multi-Illumination Dataset, unpacked or in its zips, with MIDIntrinsics' albedo."""

import re
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.listing import File, list_files
from flowiid.common.progress import say
from flowiid.common.settings import read_json
from flowiid.data.fetch import Download, Order
from flowiid.data.naming import add_file, hashed_split, missing
from flowiid.data.sample import Frame, Sample, Split
from flowiid.data.sources import Source, built_in
from flowiid.imaging.color import Image, Mask
from flowiid.imaging.io import read_rgb
from flowiid.imaging.resize import Size, size_of

_URL = "https://data.csail.mit.edu/multilum/multi_illumination_{}_mip2_exr.zip"
_MEMBER = re.compile(r"([^/]+)/(dir_\d+_mip2\.exr|probes/dir_\d+_gray256\.exr|albedo\.exr|meta\.json)$")
_ORIGINAL_WIDTH = 6000


def room_of(scene: str) -> str:
    """Scenes are named for their room and numbered; a second visit adds `revisit` or `revis_`."""
    return re.sub(r"revis_|[-_]?(revisit)?\d+$", "", scene)


def list_frames(root: Path) -> list[Frame]:
    scenes: dict[str, dict[str, File]] = defaultdict(dict)
    for file in list_files(root, archives=True):
        if match := _MEMBER.search(file.name.lower()):
            add_file(scenes[match[1]], match[2], file)
    frames = []
    for scene, names in scenes.items():
        split: Split = "test" if scene.startswith("everett") else hashed_split(room_of(scene), with_test=False)
        for light in {name.split("_")[1] for name in names if "dir_" in name}:
            wanted = {
                "image": f"dir_{light}_mip2.exr",
                "probe": f"probes/dir_{light}_gray256.exr",
                "albedo": "albedo.exr",
            }
            files = {role: names[name] for role, name in (wanted | {"boxes": "meta.json"}).items() if name in names}
            problem = missing(files, {role: f"{scene}/{name}" for role, name in wanted.items()})
            frames.append(
                Frame(
                    f"{scene}/dir_{int(light):02d}",
                    scene,
                    split,
                    files,
                    problem,
                    lacks_only_truth={"image", "probe"} <= files.keys(),
                )
            )
    return frames


def remark(_root: Path, frames: list[Frame]) -> str | None:
    unmasked = sorted({frame.scene for frame in frames if "boxes" not in frame.files})
    return f"Without a meta.json, the probe balls stay unmasked in: {some(unmasked, 3)}." if unmasked else None


def _white_balance(probe_file: File) -> Image:
    probe = read_rgb(probe_file, None)
    ball = cv2.erode((probe > 0.01).any(axis=2).astype(np.uint8), np.ones((11, 11), np.uint8)) > 0
    color = np.median(probe[ball], axis=0) if ball.any() else np.zeros(3)
    if not (np.isfinite(color).all() and (color > 0).all()):
        raise FlowIIDError(f"{probe_file} shows no grey ball to take the white balance from.")
    return color[1] / color


def _outside_probes(meta_file: File, size: Size) -> Mask:
    mask, meta, scale = np.ones(size, bool), read_json(meta_file), size[1] / _ORIGINAL_WIDTH
    try:
        for ball in ("chrome", "gray"):
            x, y, w, h = (scale * meta[ball]["bounding_box"][name] for name in "xywh")
            mask[max(int(y), 0) : int(np.ceil(y + h)), max(int(x), 0) : int(np.ceil(x + w))] = False
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise FlowIIDError(f"{meta_file} lacks a bounding_box {{x, y, w, h}} for chrome and for gray.") from error
    return mask


@lru_cache(maxsize=1)  # a scene's 25 lights come one after another
def _albedo(file: File, _modified: int) -> Image:
    albedo = read_rgb(file, None)
    peak = np.max(albedo, where=np.isfinite(albedo), initial=0)
    return albedo / peak if peak > 0 else albedo


def read(frame: Frame) -> Sample:
    files = frame.files
    image = cv2.transform(read_rgb(files["image"], None), np.diag(_white_balance(files["probe"])))
    mask = _outside_probes(files["boxes"], size_of(image)) if "boxes" in files else None
    if "albedo" not in files:
        return frame.sample(image, mask)
    return frame.sample(image, mask, albedo=_albedo(files["albedo"], files["albedo"].status().st_mtime_ns))


def fetch(order: Order) -> list[Download]:
    """The validation rooms are in the training zip, and the zips are read as they are."""
    if order.scenes:
        raise FlowIIDError("mid comes by split. Leave out --scene.")
    say(f"Fetch MID's albedo by hand, by the link at github.com/compphoto/MIDIntrinsics, and put it in {order.folder}.")
    parts = sorted({"test" if split == "test" else "train" for split in order.splits or ("train", "test")})
    urls = {order.folder / url.rpartition("/")[2]: url for url in map(_URL.format, parts)}
    remotes = {path: order.locate(url) for path, url in urls.items() if not path.exists()}
    return [Download(remote.size, partial(remote.download, path)) for path, remote in remotes.items()]


MID = built_in(
    Source(
        "mid",
        list_frames,
        read,
        credit="Multi-Illumination: Murmann et al., 2019. Albedo, a model's estimate: Careaga and Aksoy, 2023.",
        license="cc-by-nc-sa-4.0",
        fetch=fetch,
        remark=remark,
        aliases=("Multi-Illumination", "Multilum", "MIDIntrinsics", "Murmann"),
        corpus=True,
    )
)
