"""Metrics, baselines and the benchmark commands."""

import shutil
import sys
from pathlib import Path

import layouts
import numpy as np
from measure import command_row, process, row, side_by_side
from plain_metrics import loop_lmse, scaled_error
from skimage.metrics import structural_similarity

import flowiid
from flowiid.benchmarks.methods import Query
from flowiid.benchmarks.methods.classical import retinex_color
from flowiid.benchmarks.metrics.lmse import grosse_lmse
from flowiid.benchmarks.metrics.pair import Pair
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.imaging.io import write_image

PROTOCOL = """
name: three-metrics
source: arap
prepare: {shading: ratio}  # grey, as the script's shading is
metrics: {lmse: {definition: grosse_lmse, window: 16}, rmse: {definition: rmse}, ssim: {definition: ssim}}
"""


def write_set(name: str, count: int) -> None:
    for index in range(count):
        image, albedo, _ = layouts.scene(index % 5, 384, 512)
        shading = image.mean(axis=2, keepdims=True) / np.maximum(albedo.mean(axis=2, keepdims=True), 1e-3)
        for ending, layer in (("", image), ("_albedo", albedo), ("_shading", shading)):
            write_image(Path(f"{name}/truth/s{index}{ending}.npy"), layer)
        write_image(Path(f"{name}/mine/s{index}_albedo.npy"), image / np.sqrt(shading + 0.1))
        write_image(Path(f"{name}/mine/s{index}_shading.npy"), np.sqrt(shading + 0.1))


def _private_script(name: str) -> list[float]:
    figures = []
    for path in Path(name, "mine").iterdir():
        truth, prediction = (np.load(file).astype(np.float64) for file in (Path(name, "truth", path.name), path))
        mask = np.ones(truth.shape[:2], bool)
        fitted = prediction * np.sum(truth * prediction) / np.sum(prediction**2)
        figures.append(loop_lmse(truth, prediction, mask, 16))
        figures.append(np.sqrt(scaled_error(truth, prediction, mask[..., None]) / truth.size))
        figures.append(structural_similarity(truth, fitted, data_range=1, channel_axis=2))
    return figures


def _large_predictions() -> None:
    """Peak memory must not follow the number of predictions."""
    prediction = np.random.default_rng(0).random((2160, 3840, 3), np.float32)
    for component in ("albedo", "shading"):
        write_image(Path(f"4k-{component}.npy"), prediction)
    for count in (4, 16):
        write_set(name := f"large{count}", count)
        for path in Path(name, "mine").iterdir():
            path.unlink()
            path.hardlink_to(f"4k-{path.stem.partition('_')[2]}.npy")
        arguments = "bench", "three.yaml", "--data", f"{name}/truth", "--method", f"{name}/mine", "--out", f"{name}/out"
        command_row(f"`bench`, {count} predictions of 3840×2160", *arguments)


def measure(mit: Path) -> None:
    image, albedo, mask = layouts.scene(0, 384, 512)
    ours, loop = side_by_side(
        lambda: grosse_lmse(Pair(albedo, image, mask), 16), lambda: loop_lmse(albedo, image, mask, 16), rounds=9
    )
    row("LMSE, 512×384 RGB", ours, None, "per-window loop", loop)
    samples = [
        read_frame(SOURCES["mit"], frame) for frame in list_frames(SOURCES["mit"], mit) if frame.key == frame.scene
    ]
    times = side_by_side(*(lambda s=s: retinex_color(Query(s.key, s.image, s.mask, [])) for s in samples), rounds=1)
    row("Colour Retinex, mean MIT object", float(np.mean(times)), None, "Grosse's code, quoted: 0.9 s")
    row("Colour Retinex, largest MIT object", max(times))
    Path("three.yaml").write_text(PROTOCOL)
    _large_predictions()
    for count in (15, 150):
        write_set(name := f"set{count}", count)
        jobs = lambda n=name: flowiid.bench("three.yaml", f"{n}/truth", f"{n}/mine"), lambda n=name: _private_script(n)
        ours, script = side_by_side(*jobs, rounds=1, warm=count == 15)
        row(f"`flowiid.bench()`, {count} predictions of 512×384", ours, None, "loop and scikit-image", script)
        arguments = "bench", "three.yaml", "--data", f"{name}/truth", "--method", f"{name}/mine", "--out", f"{name}/out"
        row(f"`bench`, the same {count}, with pictures", *process("flowiid", *arguments), "the same", script)
        command_row(f"`bench` again, {count} cached", *arguments)
        process("flowiid", *arguments, "--method", "constant-shading")
        command_row(f"`report`, {count} scenes", "report", f"{name}/out", "--out", f"{name}/site")
        command_row(f"`compare`, {count} scenes", "compare", "mine", "constant-shading", "--results", f"{name}/out")
        command_row(
            f"`inputs`, {count} images", "inputs", "three.yaml", "--data", f"{name}/truth", "--out", f"{name}/in"
        )
        calls = f"import flowiid as f; f.report(r := '{name}/out', 'site'); f.compare(r, 'mine', 'constant-shading')"
        row(f"`flowiid.report()` and `compare()`, {count} scenes, with imports", *process(sys.executable, "-c", calls))
        shutil.rmtree(name)
