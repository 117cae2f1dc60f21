"""The scenes and splits of a user's folder."""

from pathlib import Path

import numpy as np
import pytest
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.imaging.io import write_image

FOLDER = SOURCES["folder"]


def pairs(*names, suffix="npy", space="linear", value=None):
    for name in names:
        rng = np.random.default_rng(list(name.encode()))
        for role in ("", "_albedo"):
            layer = np.full((16, 16, 3), value or rng.uniform(0.1, 1, (16, 16, 3)), np.float32)
            write_image(Path(f"raw/{name}{role}.{suffix}"), layer, space)


def places():
    return {f.files["image"].name[:-4]: (f.key, f.scene, f.split) for f in list_frames(FOLDER, Path("raw"))}


def test_a_place_never_depends_on_the_other_files():
    rng = np.random.default_rng(0)
    shapes = "batch{0}/room{1}/view{2}", "hall{0}{1}_view{2}", "flat{0}/cam{1}/{2}", "test/own{0}{1}/{2}", "loft{0}{1}"
    known = {}
    for _ in range(25):
        pairs(rng.choice(shapes).format(*rng.integers(4, size=3)))
        assert known.items() <= (known := places()).items()


@pytest.mark.parametrize(
    "pattern",
    [
        "room{:02d}_view{}",
        "room{:02d}_light_{}",
        "room{:02d}-{}",
        "room{:02d}/cam{}/frame0",
        "room{:02d}/{}",
        "room{:02d}_view{}/0",
    ],
)
def test_the_views_of_a_room_stay_together(pattern):
    pairs(*(pattern.format(room, view) for room in range(25) for view in range(3)))
    found = {(scene, split) for _, scene, split in places().values()}
    assert sorted(scene for scene, _ in found) == [f"room{room:02d}" for room in range(25)]
    assert {split for _, split in found} == {"train", "val", "test"}


def test_split_folders_by_their_usual_names():
    folders = {"testing": "test", "test_set": "test", "Test": "test", "valid": "val", "training": "train"}
    pairs(*(f"{folder}/scene{number}/a" for number, folder in enumerate(folders)))
    assert {name.partition("/")[0]: split for name, (_, _, split) in places().items()} == folders


@pytest.mark.parametrize(
    "names",
    [
        ("train/a/cam0/0", "test/a/cam1/0"),
        ("train/a_view0", "test/a_view1"),
        ("train/kitchen_1", "test/kitchen_2"),
        ("a/train/0", "a/test/1", "b/train/2"),
        ("train/Kitchen/0", "test/kitchen/1"),
    ],
)
def test_one_scene_in_two_splits_is_refused(names):
    pairs(*names)
    with pytest.raises(FlowIIDError, match=r"two splits: (a|kitchen)\."):
        places()


def test_each_split_may_count_from_zero_unless_the_files_are_copies():
    pairs("train/0000", "test/0000")
    assert [split for _, _, split in places().values()] == ["test", "train"]
    Path("raw/train/0000.npy").write_bytes(Path("raw/test/0000.npy").read_bytes())
    with pytest.raises(FlowIIDError, match="the same image, in two splits"):
        places()


def test_too_few_scenes_are_named_and_a_depth_gives_more(capsys):
    pairs(*(f"batch1/room{room:02d}/view{view}" for room in range(20) for view in range(2)))
    command("data", "convert", "folder", "raw", "--out", "shards", "--size", 16, "--workers", 1)
    assert "(batch1) are split by name" in (said := capsys.readouterr().err)
    assert "too few scenes to split" in said
    Path("raw/dataset.yaml").write_text("scene_depth: 2")
    assert {scene for _, scene, _ in places().values()} == {f"batch1/room{room:02d}" for room in range(20)}


def test_a_dataset_file_holds_for_its_own_folder():
    for space in ("linear", "srgb"):
        pairs(f"{space}/a", suffix="png", space=space, value=0.2)
        Path(f"raw/{space}/dataset.yaml").write_text(f"color_space: {space}")
    for frame in list_frames(FOLDER, Path("raw")):
        np.testing.assert_allclose(read_frame(FOLDER, frame).image, 0.2, atol=0.002)
    pairs("undescribed/a", suffix="png")
    with pytest.raises(FlowIIDError, match="colour space is unknown"):
        read_frame(FOLDER, list_frames(FOLDER, Path("raw"))[-1])


def test_a_users_true_shading_is_the_truth():
    pairs("test/a", value=0.5)
    write_image(Path("raw/test/a_shading.npy"), np.full((16, 16, 1), 0.25, np.float32))
    Path("mine.yaml").write_text("name: mine\nmetrics: {mse: {definition: plain_mse, components: [shading]}}")
    result = flowiid.bench("mine.yaml", "raw", lambda image, mask: (None, np.ones(mask.shape)))
    assert result.summary["value"].tolist() == [0.75**2]
