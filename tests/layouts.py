"""Rendered scenes, written in each dataset's own layout and encoding. They stand in for the real files."""

import json
import zipfile
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from flowiid.data.render.writer import render_scene
from flowiid.imaging.io import write_codes, write_image
from flowiid.imaging.resize import resize_area


@cache
def scene(index, height=48, width=64):
    """Return the HDR image, albedo and mask of a room whose shading is grey."""
    image, albedo, mask = render_scene("room", index, min(width, 256), seed=7)
    shading = image.mean(axis=2, keepdims=True) / np.maximum(albedo.mean(axis=2, keepdims=True), 1e-3)
    albedo, shading, cover = (resize_area(x, (height, width)) for x in (albedo, shading, mask.astype(np.float32)))
    return albedo * shading, albedo, cover > 0.99


def write_hdf5(path, values, level=9):
    path.parent.mkdir(parents=True, exist_ok=True)
    chunks = (min(96, values.shape[0] - 8), min(128, values.shape[1] - 8), 1)[: values.ndim]
    with h5py.File(path, "w") as file:
        file.create_dataset("dataset", data=values, chunks=chunks, compression="gzip", compression_opts=level)


def hypersim_frame(root, name, number, image, albedo, mask, camera="cam_00"):
    stem = f"{name}/images/scene_{camera}_{{}}_hdf5/frame.{number:04d}.{{}}.hdf5"
    write_hdf5(root / stem.format("final", "color"), image.astype(np.float16))
    write_hdf5(root / stem.format("final", "diffuse_reflectance"), albedo.astype(np.float16))
    write_hdf5(root / stem.format("geometry", "render_entity_id"), np.where(mask, 5, -1).astype(np.int16))


def hypersim_splits(root, frames):
    header = "scene_name,camera_name,frame_id,included_in_public_release,exclude_reason,split_partition_name\n"
    rows = "".join(f"{name},cam_00,{number},True,,{split}\n" for name, number, split in frames)
    (root / "metadata_images_split_scene_v1.csv").write_text(header + rows)


def hypersim(root, scenes=("train", "train", "val", "test"), frames=(0, 1, 3)):
    listed = []
    for index, split in enumerate(scenes):
        for number in frames:
            image, albedo, mask = scene(index % 8)
            hypersim_frame(root, name := f"ai_001_{index + 1:03d}", number, image * (1 + number), albedo, mask)
            listed.append((name, number, split))
    hypersim_splits(root, listed)
    return root


def zip_folder(folder, archive, inside):
    archive.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for path in sorted(folder.rglob("*.*")):
            zipped.write(path, Path(inside, path.relative_to(folder)))


def interiorverse_frame(stem, image, albedo, mask):
    for name, layer in (("im", image), ("albedo", albedo), ("mask", np.atleast_3d(mask).astype(np.float32))):
        write_image(Path(f"{stem}_{name}.exr"), layer, half=True)


def mid_scene(folder, image, albedo, lights=(0, 7, 24), tint=(1.6, 1.0, 0.5)):
    """The light is tinted, and the albedo has an arbitrary scale."""
    y, x = np.mgrid[:64, :64]
    probe = (np.hypot(x - 32, y - 32) < 28)[..., None] * np.float32(tint) * np.float32(0.3)
    for light in lights:
        write_image(folder / f"dir_{light}_mip2.exr", image * np.float32(tint), half=True)
        write_image(folder / "probes" / f"dir_{light}_gray256.exr", probe, half=True)
    write_image(folder / "albedo.exr", 3 * albedo, half=True)
    boxes = {"chrome": {"x": 0, "y": 0, "w": 1500, "h": 750}, "gray": {"x": 3000, "y": 1500, "w": 750, "h": 750}}
    (folder / "meta.json").write_text(json.dumps({ball: {"bounding_box": box} for ball, box in boxes.items()}))


def arap(root, names, luo=False, suffixes=("hdr", "png", "jpg")):
    """`bedroom2` and `classroom2` repeat the scenes that they are named after."""
    scenes = sorted({name.split("_")[0].removesuffix("2") for name in names})

    def write(role, name, suffix, layer):
        folder = {"": "input", "_albedo": "reflectance", "_shading": "shading", "_alpha": "mask"}[role]
        path = root / folder / f"{name}.{suffix}" if luo else root / f"{name}{role}.{suffix}"
        if suffix == "hdr":
            write_image(path, layer * np.float32(0.006 if role == "_albedo" else 1))
        else:
            write_codes(path, np.round(255 * layer.clip(0, 1)).astype(np.uint8))

    for name in names:
        base = name.split("_")[0]
        index = scenes.index(base.removesuffix("2"))
        image, albedo, mask = scene(index)
        image, suffix = image / np.percentile(image, 99), suffixes[index % len(suffixes)]
        write("", name, suffix, image)
        write("_albedo", base, suffix, albedo)
        if index % 2 == 0:
            write("_alpha", base, "png", mask[..., None].astype(np.float32))
        if index % 3 != 2:
            write("_shading", name, suffix, 0.3 * image / np.maximum(albedo, 0.01))
    return root
