import errno
import io
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import contents, flowiid, shell

from flowiid import FlowIIDError
from flowiid.common.locks import exclusive
from flowiid.data import convert
from flowiid.data.data_settings import Augmentation, Recipe
from flowiid.data.loader import Loader, Portion
from flowiid.data.recipe import apply_recipe
from flowiid.data.sample import Frame
from flowiid.data.shards import ShardFolder
from flowiid.data.sources import SOURCES, list_frames, read_frame

OPTIONS = "--size", 48, "--samples-per-shard", 4


def test_shards_hold_the_recipe_at_16_bits(renders, shards):
    folder, frames = ShardFolder(shards), {frame.key: frame for frame in list_frames(SOURCES["folder"], renders)}
    for row in folder.rows():
        sample, scale = apply_recipe(read_frame(SOURCES["folder"], frames[row["key"]]), Recipe(size=48))
        np.testing.assert_allclose(folder.read(row).shading / 65535, sample.truth["shading"], atol=0.51 / 65535)
        assert (row["tonemap_scale"], row["valid_share"]) == (scale, sample.mask.mean())
        assert (renders / row["source_file"]).exists()


def test_the_same_bytes_from_one_worker_and_from_dask(renders, shards):
    from distributed import LocalCluster

    flowiid("data", "convert", "folder", renders, "--out", "one", "--workers", 1, *OPTIONS)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        flowiid(
            "data", "convert", "folder", renders, "--out", "dask", "--scheduler", cluster.scheduler_address, *OPTIONS
        )
    assert contents("one") == contents("dask") == contents(shards)


def test_a_new_scene_moves_few_shards():
    frames = [
        Frame(f"scene{scene:03d}/{view}", f"scene{scene:03d}", "train") for scene in range(300) for view in range(10)
    ]
    before, after = (
        convert.plan_shards([f for f in frames if f.scene != "scene150"], 32),
        convert.plan_shards(frames, 32),
    )
    assert len(after) > 60
    assert sum(before.get(name) != members for name, members in after.items()) <= 3


def test_datasets_and_webdataset_open_the_folder(shards, tmp_path):
    import datasets
    import webdataset

    folder = ShardFolder(shards)
    expected = {row["key"]: folder.read(row).albedo for row in folder.rows("test")}
    loaded = datasets.load_dataset(str(shards), cache_dir=tmp_path)
    assert {split: len(part) for split, part in loaded.items()} == {"train": 18, "val": 2, "test": 2}
    plain = webdataset.WebDataset([str(path) for path in shards.glob("test/*.tar")], shardshuffle=False).decode()
    for samples in (loaded["test"], datasets.load_dataset(str(shards), streaming=True, split="test"), plain):
        found = {sample["json"]["key"]: sample["albedo.npy"] for sample in samples}
        assert found.keys() == expected.keys()
        assert all(np.array_equal(found[key], expected[key]) for key in expected)


def test_bad_frames_are_recorded_until_there_are_too_many(tmp_path):
    raw = layouts.hypersim(tmp_path / "raw")
    image, albedo, mask = layouts.scene(0)
    layouts.hypersim_frame(raw, "ai_001_001", 0, 0 * image, albedo, mask)
    layouts.hypersim_frame(raw, "ai_001_001", 1, np.nan * image, albedo, mask)
    next(raw.glob("ai_001_002/**/*0000.diffuse_reflectance.hdf5")).unlink()
    os.truncate(next(raw.glob("ai_001_002/**/*0001.color.hdf5")), 5000)
    with pytest.raises(FlowIIDError, match="frames are bad"):
        flowiid("data", "convert", "hypersim", raw, "--out", "out", *OPTIONS)
    assert not Path("out").exists()
    flowiid("data", "convert", "hypersim", raw, "--out", "out", "--max-rejected", 0.5, *OPTIONS)
    reasons = [reason for reason in ShardFolder("out").manifest["rejected"].to_pylist() if reason]
    for reason, expected in zip(reasons, ["black", "not finite", "missing", "damaged"], strict=True):
        assert expected in reason
        assert str(tmp_path) not in reason
    assert len(ShardFolder("out").rows()) == 8


def test_after_a_full_disk_finished_shards_are_kept(renders, shards, monkeypatch):
    written, write_tar = [], convert.write_tar

    def failing_once(path, records):
        written.append(path.name)
        if len(written) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_tar(path, records)

    monkeypatch.setattr(convert, "write_tar", failing_once)
    with pytest.raises(OSError, match="No space"):
        flowiid("data", "convert", "folder", renders, "--out", "out", *OPTIONS)
    flowiid("data", "convert", "folder", renders, "--out", "out", *OPTIONS)
    assert [name for name, count in Counter(written).items() if count > 1] == [written[2]]
    assert contents("out") == contents(shards)


def test_after_a_kill_the_result_is_the_same(renders):
    arguments = [
        "flowiid",
        "data",
        "convert",
        "folder",
        str(renders),
        "--size",
        "700",
        "--samples-per-shard",
        "2",
        "--out",
    ]
    with subprocess.Popen([*arguments, "killed"]) as process:
        while process.poll() is None and not list(Path().glob(".killed-*/receipts/[!.]*")):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    shell(*arguments, "killed")
    flowiid(*arguments[1:], "whole")
    assert contents("killed") == contents("whole")


def test_a_second_writer_and_a_small_disk_are_refused(renders, monkeypatch):
    with exclusive(Path("out")):
        assert (
            "Another flowiid command"
            in shell("flowiid", "data", "convert", "folder", renders, "--out", "out", check=False).stderr
        )
    monkeypatch.setattr(convert, "_BYTES_PER_PIXEL", 10**12)
    with pytest.raises(FlowIIDError, match="GB free"):
        flowiid("data", "convert", "folder", renders, "--out", "out")


def test_verify_finds_a_changed_byte_and_preview_draws(renders):
    flowiid("data", "convert", "folder", renders, "--out", "out", *OPTIONS)
    flowiid("data", "verify", "out")
    flowiid("data", "preview", "out")
    assert Path("preview.png").stat().st_size > 50_000
    with next(Path("out/val").iterdir()).open("r+b") as shard:
        shard.seek(2000, io.SEEK_SET)
        shard.write(b"rot")
    with pytest.raises(FlowIIDError, match=r"val/\w+\.tar fails its checksum"):
        flowiid("data", "verify", "out")


def test_ranks_share_out_each_batch_and_an_epoch_sees_everything(shards):
    folder, settings = (
        ShardFolder(shards),
        Augmentation(crop=32, zoom=(0.7, 1.4), rotate=0.5, retexture=0.5, recolor=0.5, tone=0.5, camera=0.5),
    )
    portions = [Portion(folder, folder.rows("train"))]
    whole = Loader(portions, settings, 14)
    parts = [Loader(portions, settings, 2, rank=rank, ranks=7)[5] for rank in range(7)]
    for name, values in whole[5].items():
        np.testing.assert_array_equal(values, np.concatenate([part[name] for part in parts]))
        assert 0 <= values.min() < values.max() <= 1
    assert len({whole.pick(position)[1]["key"] for position in range(18, 36)}) == 18


def test_sources_are_mixed_by_weight(shards):
    folder = ShardFolder(shards)
    loader = Loader(
        [Portion(folder, folder.rows("train"), 1), Portion(folder, folder.rows("val"), 3)], Augmentation(), 1
    )
    assert Counter(loader.pick(position)[1]["split"] for position in range(200)) == {"val": 150, "train": 50}


def test_an_unaugmented_sample_is_the_stored_one(shards):
    folder = ShardFolder(shards)
    rows = folder.rows()[:1]
    batch = Loader([Portion(folder, rows)], Augmentation(crop=48, flip=False), 1)[0]
    np.testing.assert_allclose(batch["albedo"][0], folder.read(rows[0]).albedo / 65535, atol=1e-7)


def test_each_epoch_has_an_order_of_its_own(shards):
    folder = ShardFolder(shards)
    loader = Loader([Portion(folder, folder.rows("train"))], Augmentation(), 1)
    first, second = ([loader.pick(start + at)[1]["key"] for at in range(18)] for start in (0, 18))
    assert first != second
    assert sorted(first) == sorted(second)
