"""Writes rendered scenes as EXR files, in the layout that the `folder` source reads."""

from functools import partial
from pathlib import Path

import numpy as np

from flowiid.common.files import write_json
from flowiid.common.locks import exclusive
from flowiid.common.outputs import publish, require_replaceable
from flowiid.common.parallel import parallel_map
from flowiid.common.progress import progress
from flowiid.data.data_settings import RenderSettings
from flowiid.data.render.arrange import room, single_object
from flowiid.data.render.tracer import render
from flowiid.imaging.color import Image, Mask
from flowiid.imaging.io import write_codes, write_image

_LAYOUTS = {"room": room, "object": single_object}


def render_scene(kind: str, index: int, size: int, seed: int = 0) -> tuple[Image, Image, Mask]:
    rng = np.random.default_rng([seed, list(_LAYOUTS).index(kind), index])
    return render(_LAYOUTS[kind](rng), size, rng)


def _write_scene(settings: RenderSettings, folder: Path, job: tuple[str, int]) -> None:
    kind, index = job
    split = {1: "val", 2: "test"}.get(index % settings.cycle, "train")
    stem = folder / split / f"{kind}-{settings.seed}-{index:05d}"
    if Path(f"{stem}_image.exr").exists():  # written last, by a run that was stopped
        return
    radiance, albedo, mask = render_scene(kind, index, settings.size, settings.seed)
    write_codes(Path(f"{stem}_mask.png"), 255 * mask.astype(np.uint8))
    write_image(Path(f"{stem}_albedo.exr"), albedo, half=True)
    write_image(Path(f"{stem}_image.exr"), radiance, half=True)


def render_dataset(settings: RenderSettings, out: Path, work: Path, workers: int | None = None) -> None:
    """Render into `work`, which belongs to these settings and survives a kill, then move it to `out`."""
    require_replaceable(out, "renders")
    jobs = [("room", index) for index in range(settings.rooms)] + [
        ("object", index) for index in range(settings.objects)
    ]
    with exclusive(out), progress("render", len(jobs)) as advance:
        for _ in parallel_map(partial(_write_scene, settings, work), jobs, workers):
            advance()
        for leftover in work.rglob("._*"):
            leftover.unlink()
        write_json(work / "render.json", settings.plain())
        publish(work, out, "renders")
