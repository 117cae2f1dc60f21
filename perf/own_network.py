"""A user's own network: as a method, and with flowiid's data and metrics in its loop."""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
import webdataset
from measure import command_row, process, row, side_by_side
from scoring import PROTOCOL, write_set

import flowiid

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "own-network"
sys.path.append(str(EXAMPLE))


def _bare_loop(network: torch.nn.Module, name: str, count: int) -> None:
    """The forward passes, and then the same scoring on predictions that are already on the disk."""
    with torch.no_grad():
        for index in range(count):
            network(torch.from_numpy(np.load(f"{name}/truth/s{index}.npy").transpose(2, 0, 1).copy())[None])
    flowiid.bench("three.yaml", f"{name}/truth", f"{name}/mine")


def _methods() -> None:
    from unet import UNet

    Path("three.yaml").write_text(PROTOCOL)
    shutil.copy(EXAMPLE / "unet.py", ".")
    for step in range(10):
        torch.save(UNet().state_dict(), f"ep{step}.pt")
    for width, count in ((16, 40), (64, 12)):
        write_set(name := f"set{count}", count)
        torch.save((network := UNet(width).eval()).state_dict(), "weights.pt")
        Path("unet.yaml").write_text(f"method: torch:unet:UNet@weights.pt\narguments: {{width: {width}}}")
        ours, bare = side_by_side(
            lambda n=name: flowiid.bench("three.yaml", f"{n}/truth", "unet.yaml"),
            partial(_bare_loop, network, name, count),
            rounds=3,
        )
        size = sum(weight.numel() for weight in network.parameters()) / 1e6
        what = f"`flowiid.bench()`, a U-Net of {size:.2f}M parameters, {count} images"
        row(what, ours, None, f"{ours / bare - 1:+.0%} on a bare loop and the scoring")
    arguments = "bench", "three.yaml", "--data", "set12/truth", "--method", "torch:unet:UNet@ep*.pt", "--out", "out"
    command_row("`bench`, ten checkpoints of the smaller, 12 images", *arguments)
    command_row("`bench` again, ten checkpoints cached", *arguments)


def _decoded(record: dict) -> tuple[torch.Tensor, ...]:
    """What a user would write."""
    albedo, shading = (
        torch.from_numpy(record[f"{name}.npy"].astype(np.float32) / 65535).permute(2, 0, 1).contiguous()
        for name in ("albedo", "shading")
    )
    return albedo * shading, albedo, shading, torch.from_numpy(record["mask.npy"])


def _datasets() -> None:
    process("flowiid", "data", "render", "--out", "raw", "--rooms", 20, "--objects", 0, "--size", 256)
    torch.set_num_threads(1)
    for label, options in {"grey": (), "RGB": ("--shading", "rgb")}.items():
        process("flowiid", "data", "convert", "folder", "raw", "--out", label, *options)
        plain, augmented = flowiid.Dataset(label), flowiid.Dataset(label, augment=True)
        stream = webdataset.WebDataset(list(map(str, Path(label).glob("train/*.tar"))), shardshuffle=False)
        jobs = (lambda d=d: sum(1 for _ in d) for d in (plain, augmented, stream.decode().map(_decoded)))
        rates = [len(plain) / seconds for seconds in side_by_side(*jobs, rounds=25)]
        row(
            f"`flowiid.Dataset`, 256×256, {label}, one core",
            f"{rates[0]:.0f} samples/s",
            None,
            f"webdataset, decoded by hand: {rates[2]:.0f}",
        )
        row("The same with `augment=True`", f"{rates[1]:.0f} samples/s")


def measure(_mit: Path) -> None:
    threads = torch.get_num_threads()
    _methods()
    _datasets()
    torch.set_num_threads(threads)
