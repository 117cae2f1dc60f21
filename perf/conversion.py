"""Rendering, conversion and loading, on full-size rendered frames with a path tracer's noise."""

import os
import shutil
from pathlib import Path

import cv2
import h5py
import layouts
import numpy as np
from measure import command_row, process, row, side_by_side

from flowiid.data.data_settings import Augmentation, Recipe
from flowiid.data.loader import Loader, Portion
from flowiid.data.recipe import apply_recipe
from flowiid.data.shards import ShardFolder, encode
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.imaging.io import read_stored


def _noisy(index: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The noise makes a colour file as large as a real Hypersim one, about 3.5 MB."""
    image, albedo, mask = layouts.scene(index, height, width)
    noise = np.random.default_rng(index).standard_normal((2, *image.shape), np.float32)
    return image * (1 + 0.04 * noise[0]), np.clip(albedo * (1 + 0.005 * noise[1]), 0, 1), mask


def _hypersim(root: Path, frames: int) -> None:
    """Link four distinct frames many times over."""
    if not Path("distinct").exists():
        for index in range(4):
            layouts.hypersim_frame(Path("distinct", str(index)), "ai_0_0", 0, *_noisy(index, 768, 1024))
    originals = [list(Path("distinct", str(index), "ai_0_0").rglob("*.hdf5")) for index in range(4)]
    listed = [(f"ai_001_{number // 100:03d}", number % 100, "train") for number in range(frames)]
    for scene, number, _ in listed:
        for path in originals[number % 4]:
            (folder := root / scene / "images" / path.parent.name).mkdir(parents=True, exist_ok=True)
            os.link(path, folder / path.name.replace("0000", f"{number:04d}"))
    layouts.hypersim_splits(root, listed)


def _read_with_h5py(root: Path) -> None:
    for path in root.glob("*/images/*final_hdf5/*.hdf5"):
        with h5py.File(path) as file:
            file["dataset"][()]


def _decoding_share(source: str, root: Path) -> None:
    frames = list_frames(SOURCES[source], root)
    files = {file for frame in frames for file in frame.files.values() if file.suffix == ".exr"}
    whole, decoding = side_by_side(
        lambda: [encode(apply_recipe(read_frame(SOURCES[source], frame), Recipe())[0]) for frame in frames],
        lambda: [read_stored(file).shape for file in files],
        rounds=3,
    )
    row(f"One `{source}` frame, one worker", whole / len(frames), None, f"{decoding / whole:.0%} of it is EXR decoding")


def measure(_mit: Path) -> None:
    for frames in (60, 600):
        _hypersim(raw := Path(f"hypersim{frames}"), frames)
        (reading,) = side_by_side(lambda raw=raw: _read_with_h5py(raw), rounds=1, warm=False)
        converting = process("flowiid", "data", "convert", "hypersim", raw, "--out", f"shards{frames}", "--workers", 2)
        row(f"`data convert hypersim`, {frames} frames", *converting, "h5py only reading them", reading)
        command_row(f"`data verify`, {frames} samples", "data", "verify", f"shards{frames}")
        command_row(f"`data preview`, {frames} samples", "data", "preview", f"shards{frames}")
    for index in range(4):
        layouts.interiorverse_frame(Path(f"interiorverse/A/{index:03d}"), *_noisy(index, 480, 640))
    Path("interiorverse/train.txt").write_text("A")
    _decoding_share("interiorverse", Path("interiorverse"))
    for index in range(2):
        layouts.mid_scene(Path(f"mid/room{index}"), *_noisy(index, 1000, 1500)[:2], lights=range(5))
    _decoding_share("mid", Path("mid"))
    folder = ShardFolder("shards600")
    for label, settings in (
        ("flips", Augmentation()),
        ("flips, zoom and rotation", Augmentation(zoom=(0.7, 1.4), rotate=0.5)),
    ):
        loader = Loader([Portion(folder, folder.rows())], settings, 32)
        cv2.setNumThreads(1)
        (seconds,) = side_by_side(
            lambda loader=loader: [loader[number]["mask"].shape for number in range(20)], rounds=3
        )
        cv2.setNumThreads(-1)
        row(f"Loader, 256×256 with {label}, one core", f"{640 / seconds:.0f} samples/s")
    _hypersim(Path("everything"), 75_000)
    row(
        "Listing 75,000 Hypersim frames",
        *side_by_side(lambda: list_frames(SOURCES["hypersim"], Path("everything")), rounds=1, warm=False),
    )
    shutil.rmtree("everything")
    for count in (2, 20):
        command_row(
            f"`data render`, {2 * count} scenes of 256×256",
            "data",
            "render",
            "--rooms",
            count,
            "--objects",
            count,
            "--out",
            "r",
        )
