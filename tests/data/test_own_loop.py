"""Shards for a user's own training loop, and as a benchmark's data."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import figure
from helpers import flowiid as command
from torch.utils.data import DataLoader, DistributedSampler

import flowiid
from flowiid import FlowIIDError
from flowiid.imaging.io import write_image

TENSORS = "image", "albedo", "shading", "mask", "residual"
RNG = np.random.default_rng(0)
ALBEDO, SHADING, RESIDUAL = (
    RNG.uniform(*span, (32, 32, 3)).astype(np.float32) for span in ((0.1, 0.6), (7, 10), (0, 2))
)


@pytest.fixture(scope="module")
def colored(renders):
    folder = renders.with_name("my shards é")
    options = "--size", 48, "--samples-per-shard", 4, "--shading", "rgb", "--true-image", "--workers", 1
    command("data", "convert", "folder", renders, "--out", folder, *options)
    return folder


def convert(*options):
    for role, layer in {"": ALBEDO * SHADING + RESIDUAL, "_albedo": ALBEDO, "_residual": RESIDUAL}.items():
        write_image(Path(f"raw/test/a{role}.npy"), layer)
    command("data", "convert", "folder", "raw", "--out", "shards", "--workers", 1, *options)
    command("data", "verify", "shards")


def test_shards_hold_rgb_shading_the_true_image_and_its_residual():
    convert("--size", 32, "--shading", "rgb", "--true-image")
    (sample,) = flowiid.Dataset("shards", "test")
    scale = 0.8 / np.percentile(SHADING.mean(axis=2), 90)
    expected = {"albedo": ALBEDO, "shading": scale * SHADING, "residual": scale * RESIDUAL}
    for name, values in (expected | {"image": scale * (ALBEDO * SHADING + RESIDUAL)}).items():
        np.testing.assert_allclose(sample[name].permute(1, 2, 0), values, atol=3e-5, err_msg=name)


def test_the_default_is_grey_and_its_image_the_product(shards):
    sample = flowiid.Dataset(shards, "train")[0]
    assert {name: (tuple(sample[name].shape), sample[name].dtype) for name in TENSORS if name in sample} == {
        "image": ((3, 48, 48), torch.float32),
        "albedo": ((3, 48, 48), torch.float32),
        "shading": ((1, 48, 48), torch.float32),
        "mask": ((1, 48, 48), torch.bool),
    }
    assert torch.equal(sample["image"], sample["albedo"] * sample["shading"])


def test_the_stream_and_the_table_give_the_same_samples(colored):
    dataset = pickle.loads(pickle.dumps(flowiid.Dataset(colored, "train")))
    expected = {sample["key"]: sample for sample in dataset}
    streams = [DataLoader(dataset.to_webdataset(shuffle), None, num_workers=2) for shuffle in (False, True)]
    for samples in map(list, (*streams, dataset.to_huggingface().with_format("torch"))):
        assert sorted(sample["key"] for sample in samples) == sorted(expected)
        assert all(torch.equal(sample[name], expected[sample["key"]][name]) for sample in samples for name in TENSORS)


def test_augmentation_keeps_the_identity_and_follows_torchs_seed(colored):
    everything = dict.fromkeys(("rotate", "retexture", "recolor", "tone", "camera"), 0.5)
    dataset = flowiid.Dataset(colored, "train", augment={"crop": 32, "zoom": [0.7, 1.4], **everything})

    def epoch(rank=0):
        sampler = DistributedSampler(dataset, 2, rank, shuffle=False)
        return next(iter(DataLoader(dataset, 9, sampler=sampler, num_workers=2)))

    torch.manual_seed(0)
    first, second = epoch(), epoch()
    torch.manual_seed(0)
    assert torch.equal(epoch()["image"], first["image"])
    assert not torch.equal(second["image"], first["image"])
    assert len({*first["key"], *epoch(1)["key"]}) == len(dataset) == 18
    torch.testing.assert_close(first["image"], first["albedo"] * first["shading"] + first["residual"])
    assert first["shading"].shape == (9, 3, 32, 32)


def test_our_networks_refuse_rgb_shading(colored):
    with pytest.raises(FlowIIDError, match="has RGB shading"):
        command("train", "vae", "--shards", colored, "--profile", "tiny", "--out", "vae")


@pytest.mark.parametrize(("protocol", "shading"), [("holdout", "grey"), ("holdout-rgb", "rgb")])
def test_shards_score_as_their_raw_data_does(renders, protocol, shading):
    shutil.copytree(renders / "test", "raw/test")
    command("data", "convert", "folder", "raw", "--out", "shards", "--shading", shading, "--workers", 1)
    raw, converted = (flowiid.bench(protocol, data, "constant-albedo").scores for data in ("raw", "shards"))
    pd.testing.assert_frame_equal(raw, converted, rtol=2e-3, atol=1e-6)


def test_shards_are_refused_where_they_lack_what_a_protocol_needs(shards):
    for protocol, message in (
        ("holdout-rgb", "convert with --shading rgb"),
        ("mit-barron", "defined on the raw files"),
    ):
        with pytest.raises(FlowIIDError, match=message):
            flowiid.bench(protocol, shards, "chromaticity")


def test_holdout_rgb_scores_the_lights_colour():
    image = ALBEDO * np.float32([4, 2, 1])
    for role, layer in {"": image, "_albedo": ALBEDO}.items():
        write_image(Path(f"raw/test/a{role}.npy"), layer)
    methods = {
        "tinted": lambda image, mask: (None, np.ones_like(image) * np.float32([4, 2, 1])),
        "grey": lambda image, mask: (None, np.ones(mask.shape)),
    }
    result = flowiid.bench("holdout-rgb", "raw", methods)
    true = np.minimum(np.array([4, 2, 1]) * 0.8 / (7 / 3), 1)
    assert figure(result, "grey", "shading", "rmse") == pytest.approx(true.std(), rel=1e-4)
    assert figure(result, "tinted", "shading", "rmse") < 0.5 * true.std()
