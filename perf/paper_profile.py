"""Runs every stage of the `paper` profile at full model size, for two steps. It downloads VGG16.

The corpora and ARAP are a few rendered scenes in their layouts, so the figures mean nothing.

    python perf/paper_profile.py MIT_FOLDER NEW_WORKSPACE
"""

import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import layouts

PROFILE = """
extends: paper
vae: &brief {steps: 2, batch_size: 2, validations: 1}
flow: *brief
finetune: *brief
benchmarks: {arap-careaga: &few {subset: true}, mit-barron: *few, mit-flowiid: *few}
"""


def main(mit: Path, workspace: Path) -> None:
    subprocess.run(["flowiid", "init", workspace], check=True)
    (workspace / "pipelines/brief.yaml").write_text(PROFILE)
    raw = workspace.resolve() / "raw"
    layouts.hypersim(raw / "hypersim")
    layouts.interiorverse_frame(raw / "interiorverse/dataset_85/L3D1A/000", *layouts.scene(4))
    (raw / "interiorverse/train.txt").write_text("L3D1A\n")
    layouts.mid_scene(raw / "mid/elm_kitchen1", *layouts.scene(5)[:2])
    layouts.arap(raw / "arap", ["alley", "attic"])
    for name in ("apple", "pear"):
        shutil.copytree(next(mit.rglob(name)), raw / "mit" / name)
    paths = [word for folder in raw.iterdir() for word in ("--data", f"{folder.name}={folder}")]
    subprocess.run(["flowiid", "run", "--profile", "brief", *paths], cwd=workspace, check=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
