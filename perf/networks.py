"""The paper's network, with random weights, and flowiid-lite."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import torch
from measure import command_row, process, row, side_by_side
from skimage import data

import flowiid
from flowiid.imaging.color import decode
from flowiid.models.checkpoint import Checkpoint, CheckpointInfo, write_checkpoint
from flowiid.models.decomposer import Decomposer
from flowiid.models.paper import VAE_STRIDE, PaperSettings
from flowiid.models.paper.network import FlowIID
from flowiid.training.flow_task import FlowTask
from flowiid.training.loop import compute_type
from flowiid.training.task import Tensors
from flowiid.training.training_settings import FlowTraining


def _photo(width: int, height: int) -> np.ndarray:
    grain = np.random.default_rng(0).integers(0, 6, (height, width, 3), np.uint8)
    return cv2.add(cv2.resize(data.coffee(), (width, height), interpolation=cv2.INTER_CUBIC), grain)


def _paper_network() -> FlowIID:
    """Batch norms are fitted to the random weights, so that the shading varies as a trained network's does."""
    torch.manual_seed(0)
    network = FlowIID(PaperSettings())
    with torch.no_grad():
        for _ in range(40):
            network.vae.decoder(torch.randn(1, 8, 8, 8))
    Path("paper").mkdir()
    write_checkpoint(Path("paper"), network.state_dict(), CheckpointInfo(kind="flow", model=network.settings))
    return network.eval()


def _training_step(network: FlowIID) -> None:
    task, batch = (
        FlowTask(network, VAE_STRIDE, FlowTraining()).train(),
        Tensors(*(torch.rand(1, c, 256, 256) for c in (3, 1, 1))),
    )

    def step(fused: bool, dtype: torch.dtype) -> float:
        optimizer = torch.optim.Adam(task.parameters(), 1e-5, fused=fused)

        def run() -> None:
            with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
                loss = task(batch, True)["loss"]
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

        return side_by_side(run, rounds=2)[0]

    plain = step(False, torch.float32)
    task.to(memory_format=torch.channels_last)
    dtype = compute_type(FlowTraining(), torch.device("cpu"))
    row(
        f"Paper's flow, one training sample, {str(dtype).removeprefix('torch.')}",
        step(True, dtype),
        None,
        "eager float32",
        plain,
    )


@cache
def _plain_network() -> FlowIID:
    return Checkpoint.open("paper").network()


@torch.no_grad()
def _eager(image: np.ndarray, count: int = 1) -> np.ndarray:
    images = torch.from_numpy(image).permute(2, 0, 1).repeat(count, 1, 1, 1).contiguous()
    return (
        _plain_network()(images, torch.zeros(count, 8, image.shape[0] // 8, image.shape[1] // 8))[0, 0]
        .clamp_min(0.004)
        .numpy()
    )


def _inference(image: np.ndarray) -> None:
    # The baseline has a process of its own, since our engine also changes how its process keeps memory.
    with ProcessPoolExecutor(1, get_context("spawn")) as other:

        def eager(count: int = 1) -> np.ndarray:
            return other.submit(_eager, image, count).result()

        fast, rough = (Decomposer.load("paper", precision, noise="zero") for precision in ("float32", "bfloat16"))
        plain, tuned, *times = side_by_side(
            eager, lambda: _eager(image), lambda: fast(image), lambda: rough(image), rounds=9
        )
        for name, decomposer, seconds in zip(("float32", "bfloat16"), (fast, rough), times, strict=True):
            error = np.abs(decomposer(image).shading[..., 0] - eager()).max()
            row(f"Paper's network, 256×256, {name}, within {error:.0e}", seconds, None, "eager float32", plain)
        row("The float32 row again", times[0], None, "eager with our memory setting", tuned)
        ours, batched = side_by_side(lambda: [fast(image) for _ in range(8)], lambda: eager(8), rounds=1, warm=False)
        row("Paper's network, 8 images", ours, None, "eager float32, one batch", batched)
        shapes = [np.resize(image, (height, width, 3)) for height, width in ((208, 304), (288, 224), (192, 336))]
        ours, plain = side_by_side(lambda: list(map(fast, shapes)), lambda: list(other.map(_eager, shapes)), rounds=3)
        row("Paper's network, each image of another shape", ours / 3, None, "eager float32", plain / 3)
        plain, lite = side_by_side(eager, lambda: [flowiid.decompose(image) for _ in range(30)])
        row("`flowiid.decompose()`, flowiid-lite, 256×256", lite / 30, None, "paper's network, eager", plain)


def measure(_mit: Path) -> None:
    network = _paper_network()
    _inference(decode(_photo(256, 256), "srgb"))
    _training_step(network)
    for name, size in {"small": (256, 256), "1.2": (1264, 948), "12": (4000, 3000), "24": (6000, 4000)}.items():
        cv2.imwrite(f"{name}.jpg", _photo(*size))
    row(
        "`decompose`, paper's network, start-up and one image",
        *process("flowiid", "decompose", "small.jpg", "--model", "paper", "--out", "p"),
    )
    command_row("`decompose`, paper's network, 24 megapixels", "decompose", "24.jpg", "--model", "paper", "--out", "p")
    command_row("`decompose`, 256×256 JPEG", "decompose", "small.jpg")
    for name in ("1.2", "12", "24"):
        command_row(f"`decompose`, {name}-megapixel JPEG", "decompose", f"{name}.jpg")
    command_row("`model export`, flowiid-lite", "model", "export", "flowiid-lite", "--out", "lite.onnx")
    command_row("`model info`", "model", "info")
