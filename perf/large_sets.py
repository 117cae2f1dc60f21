"""The metrics of Marigold's protocols, and reruns of a large test set."""

from pathlib import Path

import layouts
import numpy as np
import torch
from measure import command_row, row, side_by_side
from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure

from flowiid.benchmarks.protocol import PROTOCOLS, load_protocol
from flowiid.benchmarks.score import pairs_of, score
from flowiid.data.sample import Sample
from flowiid.imaging.io import write_image

_FRAMES, _SMALL_SAMPLES = 20, 5000


def _torchmetrics(truth: torch.Tensor, prediction: torch.Tensor, aligned: bool) -> list[torch.Tensor]:
    """With the same preparation, in torch."""
    if aligned:
        grey = (truth * torch.tensor([0.3, 0.59, 0.11]).view(3, 1, 1)).sum(1)
        gain = 0.8 / grey.quantile(0.9)
        prediction = prediction * (gain * (prediction * truth).sum() / prediction.square().sum())
        truth, prediction = (truth * gain).clamp(0, 1), prediction.clamp(0, 1)
    else:
        truth, prediction = (layer.clamp(0, 1) ** (1 / 2.2) for layer in (truth, prediction))
    return [
        f(prediction, truth, data_range=1.0) for f in (peak_signal_noise_ratio, structural_similarity_index_measure)
    ]


def _one_frame() -> None:
    image, albedo, _ = layouts.scene(0, 768, 1024)
    truth = {"albedo": albedo, "shading": image / np.maximum(albedo, 0.01)}
    sample = Sample("a", "a", "test", image, np.ones(image.shape[:2], bool), truth)
    prediction = dict.fromkeys(truth, np.sqrt(image))
    protocol = load_protocol("hypersim-marigold").without(["lpips", "psnr_scaled", "ssim_scaled"])
    tensors = {
        name: [torch.from_numpy(layers[name]).permute(2, 0, 1)[None].contiguous() for layers in (truth, prediction)]
        for name in truth
    }
    ours, theirs = side_by_side(
        lambda: score(sample, prediction, pairs_of(sample, prediction, protocol.prepare), protocol),
        lambda: [_torchmetrics(*pair, aligned=name == "shading") for name, pair in tensors.items()],
    )
    row("A Hypersim frame's PSNR and SSIM, albedo and shading", ours, None, "torchmetrics", theirs)

    for number in range(_FRAMES):
        for name, layer in {
            "color": image,
            "diffuse_reflectance": albedo,
            "diffuse_illumination": truth["shading"],
            "residual": 0.1 * image,
        }.items():
            path = Path(f"raw/ai_001_010/images/scene_cam_00_final_hdf5/frame.{number:04d}.{name}.hdf5")
            layouts.write_hdf5(path, (layer * (1 - number / 100)).astype(np.float16), level=1)
    layouts.hypersim_splits(Path("raw"), [("ai_001_010", number, "test") for number in range(_FRAMES)])
    arguments = "--data", "raw", "--subset", "--method", "chromaticity", "--out", "out"
    command_row(f"`bench hypersim-marigold`, {_FRAMES} frames, no LPIPS", "bench", "hypersim-marigold", *arguments)


def _rerun() -> None:
    rng = np.random.default_rng(0)
    for index in range(_SMALL_SAMPLES):
        for name in (f"many/test/s{index // 50}/{index}", f"many/test/s{index // 50}/{index}_albedo"):
            write_image(Path(f"{name}.npy"), rng.uniform(0.1, 1, (32, 32, 3)).astype(np.float32))
    Path("small.yaml").write_text((PROTOCOLS / "holdout.yaml").read_text().replace("size: 256", "size: 32"))
    arguments = "bench", "small.yaml", "--data", "many", "--method", "chromaticity", "--out", "many-out"
    command_row(f"`bench`, as `holdout` at 32×32, {_SMALL_SAMPLES:,} samples", *arguments)
    command_row(f"`bench` again, {_SMALL_SAMPLES:,} cached", *arguments)


def measure(_mit: Path) -> None:
    _one_frame()
    _rerun()
