"""Small stages that join others.

A stage cannot depend on a list from the parameters, and a folder also holds the outputs of stages that are switched
off. So `mix` and `collect` read the folder and write down only what is in use, and the costly stages depend on that.
"""

import shutil
from pathlib import Path

from flowiid.common.files import atomic_folder, digest, file_digest, write_json
from flowiid.common.listing import list_files
from flowiid.models.checkpoint import Checkpoint
from flowiid.pipelines.datasets import raw_folder
from flowiid.pipelines.params import Params


def mix(params: Params) -> None:
    write_json(
        Path("data/mix.json"), {name: file_digest(Path("data/shards", name, "dataset.json")) for name in params.mix}
    )


def collect(params: Params) -> None:
    models = {name: Checkpoint.open(Path("models", name).absolute()).digest() for name in params.models}
    benched = {name for benchmark in params.benchmarks.values() for name in (benchmark.data, benchmark.extra)}
    renders = {
        name: digest([file.digest() for file in list_files(raw_folder(params, name))])
        for name in params.renders
        if name in benched
    }
    write_json(Path("data/roster.json"), {"models": models, "renders": renders})


def pretrained(params: Params, name: str) -> None:
    source = Checkpoint.open(params.pretrained[name])
    with atomic_folder(Path("models", name), "checkpoint") as folder:
        for file in source.files():
            shutil.copyfile(file, folder / file.name)
