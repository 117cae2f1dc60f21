"""A user's own network: as a method, and with flowiid's data and metrics in its loop."""

import shutil
import sys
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
    network = UNet().eval()
    for step in range(10):
        torch.save(UNet().state_dict() if step else network.state_dict(), f"ep{step}.pt")
    for count in (10, 60):
        write_set(name := f"set{count}", count)
        ours, bare = side_by_side(
            lambda n=name: flowiid.bench("three.yaml", f"{n}/truth", "torch:unet:UNet@ep0.pt"),
            lambda n=name, c=count: _bare_loop(network, n, c),
            rounds=3,
        )
        row(f"`flowiid.bench()`, a small U-Net on {count} images", ours, None, "bare loop, then scoring", bare)
    arguments = "bench", "three.yaml", "--data", "set10/truth", "--method", "torch:unet:UNet@ep*.pt", "--out", "out"
    command_row("`bench`, ten of its checkpoints on 10 images", *arguments)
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
