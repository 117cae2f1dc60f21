"""A method that has seen a test scene gets no rank."""

import shutil
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import flowiid as command
from helpers import leaderboard

import flowiid
from flowiid import FlowIIDError
from flowiid.common.listing import File
from flowiid.data.sources.mit import TEST, TRAIN
from flowiid.imaging.io import write_image


def tuned_on(raw):
    command("data", "convert", "folder", raw, "--out", "shards", "--size", 32, "--workers", 1)
    settings = "--profile", "tiny", "--set", "finetune.steps=1"
    command("train", "finetune", "--shards", "shards", "--model", "flowiid-lite", "--out", "tuned", *settings)
    return "tuned"


def seen(result, method):
    return result.record.methods[method].seen_test_scenes


def test_test_objects_are_known_under_other_names_and_formats(mit):
    Path("raw/train").mkdir(parents=True)
    Path("raw/dataset.yaml").write_text("color_space: linear")
    for stem, role in (("light03", ""), ("reflectance", "_albedo")):
        shutil.copyfile(mit / f"data/deer/{stem}.png", f"raw/train/first{role}.png")
    for stem, role in (("diffuse", ""), ("reflectance", "_albedo")):
        for name, scene in (("second", "sun"), ("third", "apple")):
            layer = flowiid.read_image(File.at(mit / f"data/{scene}/{stem}.png"), "linear")
            write_image(Path(f"raw/train/{name}{role}.npy"), layer * np.float32(0.5))
    model = tuned_on("raw")
    command("inputs", "mit-barron", "--data", mit, "--out", "inputs", "--format", "npy")
    command("decompose", "inputs", "--model", model, "--out", "saved", "--format", "npy")
    result = flowiid.bench("mit-barron", mit, [model, "saved", "constant-albedo"], "out")
    assert seen(result, model) == seen(result, "saved") == ["deer", "sun"]
    assert leaderboard(result, "mit-barron")["Rank"].to_dict() == {"constant-albedo": 1, "tuned": 0, "saved": 0}
    with pytest.raises(FlowIIDError, match="trained on test scenes"):
        flowiid.compare(result, model, "constant-albedo")


def test_a_shared_name_is_no_leak_and_shared_contents_are():
    for path, index in {"mine/train/kitchen": 0, "theirs/test/kitchen": 1, "theirs/test/hall": 0}.items():
        image, albedo, _ = layouts.scene(index)
        write_image(Path(f"{path}.exr"), image)
        write_image(Path(f"{path}_albedo.exr"), albedo)
    assert seen(flowiid.bench("holdout", "theirs", tuned_on("mine")), "tuned") == ["hall"]


def declared(protocol, data, **facts):
    method = flowiid.declare(**facts)(lambda image, mask: (image, image))
    return flowiid.bench(protocol, data, {"rival": method}, subset=True)


@pytest.fixture(scope="module")
def two_objects(tmp_path_factory):
    (path := tmp_path_factory.mktemp("protocol") / "two.yaml").write_text(
        "name: two\nsource: mit\nsamples: {split: null, scenes: [box, deer], views: ['']}\n"
        "metrics: {mse: {definition: mse}}"
    )
    return path


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"trained_on": ["MIT Intrinsic"]}, ["box"]),
        ({"trained_on": "the MIT intrinsic images dataset"}, ["box"]),
        ({"trained_on": ["mit-train"], "training_scenes": {"mit": []}}, ["box"]),
        ({"training_scenes": {"MIT": ["Deer"]}}, ["deer"]),
        ({"training_scenes": {"folder": ["deer", "kitchen"]}}, ["deer"]),
        ({"training_scenes": {"mit": ["data/deer/diffuse.png"]}}, ["deer"]),
        ({"training_scenes": {"mti": ["deer_light01"]}}, ["deer"]),
        ({"training_scenes": {"mit": list(TRAIN + TEST)}}, ["box", "deer"]),
        ({"trained_on": ["MIT"], "training_scenes": {"mit": ["apple"]}}, []),
        ({"trained_on": ["Hypersim", "MID", "Mitsuba renders"]}, []),
    ],
)
def test_where_only_names_are_known_they_decide(mit, two_objects, facts, expected):
    assert seen(declared(two_objects, mit, **facts), "rival") == expected


@pytest.mark.parametrize("name", ["kitchen", "test/kitchen", "kitchen/view0.exr", "test/kitchen/view0"])
def test_a_scene_may_be_named_by_its_path(name):
    for scene in ("kitchen", "hall"):
        for role, layer in zip(("", "_albedo"), layouts.scene(0), strict=False):
            write_image(Path(f"rooms/test/{scene}/view0{role}.exr"), layer)
    assert seen(declared("holdout", "rooms", training_scenes={"rooms": [name]}), "rival") == ["kitchen"]


def test_a_misspelt_scene_is_an_error(mit, two_objects):
    with pytest.raises(FlowIIDError, match="name dear, and mit has no such scene"):
        declared(two_objects, mit, training_scenes={"mit": ["dear"]})
