import json
import shutil
from collections import Counter
from pathlib import Path

import h5py
import layouts
import numpy as np
import pytest
from helpers import flowiid

from flowiid import FlowIIDError
from flowiid.common.listing import File
from flowiid.data.data_settings import Recipe
from flowiid.data.recipe import apply_recipe
from flowiid.data.sample import Sample
from flowiid.data.shards import ShardFolder
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.data.sources.hypersim import read_split_file
from flowiid.data.sources.mid import room_of
from flowiid.imaging.hdf5 import read_hdf5
from flowiid.imaging.io import read_image, read_mask, write_codes, write_image


def tars(folder):
    return {name: entry.sha256 for name, entry in ShardFolder(folder).index.shards.items()}


@pytest.mark.parametrize("grey", ["least-squares", "brightness"])
def test_the_recipe_recovers_grey_shading_and_masks_what_it_cannot(grey):
    rng = np.random.default_rng(0)
    albedo, shading = (
        rng.uniform(0.1, 0.9, (32, 32, 3)).astype(np.float32),
        rng.uniform(1, 50, (32, 32, 1)).astype(np.float32),
    )
    albedo[0, 0], albedo[2, 2, 1:] = 0.001, 0
    image = albedo * shading
    image[1, 1, 0] = np.inf
    sample, scale = apply_recipe(
        Sample("k", "s", "train", image, np.ones((32, 32), bool), {"albedo": albedo}), Recipe(size=32, grey=grey)
    )
    assert np.argwhere(~sample.mask).tolist() == [[0, 0], [1, 1]]
    assert scale == pytest.approx(0.8 / np.percentile(shading[sample.mask], 90), rel=1e-5)
    np.testing.assert_allclose(
        sample.truth["shading"][sample.mask], np.minimum(scale * shading, 1)[sample.mask], rtol=1e-5
    )
    np.testing.assert_array_equal(sample.image, sample.truth["albedo"] * sample.truth["shading"])


def test_the_real_hypersim_frame_and_split(shared):
    path = shared / "data/hypersim/ai_007_008/images/scene_cam_00_final_hdf5/frame.0000.color.hdf5"
    with h5py.File(path) as file:
        np.testing.assert_array_equal(read_hdf5(File.at(path), 3), file["dataset"][()].astype(np.float32))
    splits = read_split_file(File.at(shared / "data/hypersim/metadata_images_split_scene_v1.csv"))
    assert Counter(splits.values()) == {"train": 59543, "val": 7386, "test": 7690}


def test_hypersim_reads_the_same_from_zips(tmp_path):
    raw = layouts.hypersim(tmp_path / "raw")
    for scene in raw.glob("ai_*"):
        layouts.zip_folder(scene, tmp_path / f"zips/{scene.name}.zip", scene.name)
    shutil.copy(next(raw.glob("*.csv")), "zips")
    for name in ("raw", "zips"):
        flowiid("data", "convert", "hypersim", name, "--out", f"{name}-shards", "--size", 32)
    assert tars("raw-shards") == tars("zips-shards")
    assert Counter(row["split"] for row in ShardFolder("zips-shards").rows()) == {"train": 6, "val": 3, "test": 3}


def test_interiorverse_splits_by_scene_across_both_folders(tmp_path):
    image, albedo, mask = layouts.scene(0)
    for folder, channels in (("dataset_85", 1), ("scenes_120", 3)):
        for scene in ("L3D1A", "L3D2B", "L3D3C"):
            layouts.interiorverse_frame(tmp_path / folder / scene / "000", image, albedo, np.dstack([mask] * channels))
    Path("dataset_85/train.txt").write_bytes(b"\xef\xbb\xbfL3D1A\r\n\r\n")
    Path("dataset_85/test.txt").write_text("L3D2B")
    frames = {frame.key: frame for frame in list_frames(SOURCES["interiorverse"], tmp_path)}
    assert [frames[f"L3D2B/{angle}/000"].split for angle in (85, 120)] == ["test", "test"]
    assert "none of train.txt" in frames["L3D3C/85/000"].problem
    np.testing.assert_array_equal(read_frame(SOURCES["interiorverse"], frames["L3D1A/120/000"]).mask, mask)
    Path("dataset_85/val.txt").write_text("L3D1A")
    with pytest.raises(FlowIIDError, match="lists L3D1A"):
        list_frames(SOURCES["interiorverse"], tmp_path)


def test_mid_is_white_balanced_masked_and_read_from_zips(tmp_path):
    image, albedo, _ = layouts.scene(1)
    for scene in ("elm_kitchen1", "everett_lobby2"):
        layouts.mid_scene(tmp_path / "raw" / scene, image, albedo)
    layouts.zip_folder(tmp_path / "raw", tmp_path / "zips/multi_illumination_train_mip2_exr.zip", "")
    frames = list_frames(SOURCES["mid"], tmp_path / "zips")
    assert [frame.key for frame in frames if frame.split == "test"] == [
        f"everett_lobby2/dir_{d}" for d in ("00", "07", "24")
    ]
    sample = read_frame(SOURCES["mid"], frames[0])
    np.testing.assert_allclose(sample.image, image, rtol=3e-3, atol=1e-6)
    np.testing.assert_allclose(sample.truth["albedo"], albedo / albedo.max(), rtol=2e-3, atol=1e-6)
    assert (~sample.mask).sum() == 16 * 8 + 8 * 8


def test_no_real_mid_room_is_split_in_two(shared):
    groups = {}
    for scene in json.loads((shared / "data/lists/mid-scenes.json").read_text()):
        groups.setdefault((scene["building"], scene["room"]), set()).add(room_of(scene["name"]))
    assert all(len(names) == 1 for names in groups.values())


@pytest.mark.parametrize(
    ("image_name", "albedo_name"),
    [
        ("a.exr", "a_albedo.exr"),
        ("x/a_image.EXR", "x/a_Albedo.exr"),
        ("images/a.exr", "albedo/a.exr"),
        ("a_light1.exr", "a_albedo.exr"),
    ],
)
def test_a_folder_in_the_ways_that_people_name_it(tmp_path, image_name, albedo_name):
    image, albedo, _ = layouts.scene(0)
    for name, layer in ((image_name, image), (albedo_name, albedo)):
        write_image(path := tmp_path / "é v1.2" / name.replace("EXR", "exr"), layer)
        path.rename(path.with_name(Path(name).name))
    (frame,) = list_frames(SOURCES["folder"], tmp_path / "é v1.2")
    assert frame.scene == ("x" if image_name.startswith("x/") else "a")
    np.testing.assert_array_equal(read_frame(SOURCES["folder"], frame).truth["albedo"], albedo)


def test_a_folder_needs_a_colour_space_for_integers_and_one_split_per_scene(tmp_path):
    for name in ("train/a.png", "train/a_albedo.png"):
        write_image(tmp_path / name, np.full((8, 8, 3), 0.2, np.float32))
    with pytest.raises(FlowIIDError, match=r"dataset\.yaml"):
        read_frame(SOURCES["folder"], list_frames(SOURCES["folder"], tmp_path)[0])
    Path("dataset.yaml").write_text("color_space: srgb")
    np.testing.assert_allclose(
        read_frame(SOURCES["folder"], list_frames(SOURCES["folder"], tmp_path)[0]).image, 0.2, atol=0.002
    )
    shutil.copytree("train", "test")
    with pytest.raises(FlowIIDError, match="two splits: a"):
        list_frames(SOURCES["folder"], tmp_path)


def test_the_recipe_clips_rescales_masks_whole_pixels_and_can_leave_the_light_its_colour():
    albedo, mask = np.full((64, 64, 3), 2, np.float32), np.ones((64, 64), bool)
    image = albedo * np.float32([3, 2, 1])
    image[:2, :2] *= 50
    mask[10, 10] = False
    sample = Sample("k", "s", "train", image, mask, {"albedo": albedo})
    balanced, colored = (apply_recipe(sample, Recipe(size=32, white_balance=white))[0] for white in (True, False))
    assert np.argwhere(~balanced.mask).tolist() == [[5, 5]]
    np.testing.assert_allclose(balanced.truth["shading"][0, :2, 0], [1, 0.8], rtol=1e-6)
    np.testing.assert_allclose(balanced.truth["albedo"][0, 1], 1)
    np.testing.assert_allclose(colored.truth["albedo"][0, 1], [1, 2 / 3, 1 / 3], rtol=1e-6)


def test_a_masks_faint_edge_is_outside_and_dark_srgb_is_the_straight_part():
    write_codes(Path("ramp.png"), np.uint8([[0, 10, 127, 128, 255]]))
    assert read_mask(File.at("ramp.png"))[0].tolist() == [False, False, False, True, True]
    expected = [0, 10 / 255 / 12.92, 0.212231, 0.215861, 1]  # IEC 61966-2-1
    np.testing.assert_allclose(read_image(File.at("ramp.png"), "srgb")[0, :, 0], expected, rtol=1e-5)
