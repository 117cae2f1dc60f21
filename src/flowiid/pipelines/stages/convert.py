"""The convert stages."""

import os
from pathlib import Path

from flowiid.common.progress import say
from flowiid.data.convert import convert_dataset
from flowiid.data.settings import ConvertSettings
from flowiid.data.shards import MANIFEST
from flowiid.pipelines.datasets import raw_folder
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import work_folder


def convert_to(
    settings: ConvertSettings, raw: Path, out: Path, workers: int | None = None, scheduler: str | None = None
) -> None:
    # How many bad frames are allowed changes no shard, so raising it keeps the finished ones.
    work = work_folder(
        out, [__name__, f"flowiid.data.sources.{settings.kind}"], settings.model_dump(exclude={"max_rejected"})
    )
    rows = convert_dataset(settings, raw, out, work, workers, scheduler)
    rejected = [row["rejected"] for row in rows if "rejected" in row]
    say(f"{out}: {len(rows) - len(rejected)} samples.")
    if rejected:
        say(f"{len(rejected)} rejected, as {MANIFEST} records. The first: {rejected[0]}")


def convert(params: Params, name: str) -> None:
    scheduler = os.environ.get("FLOWIID_SCHEDULER")
    convert_to(params.conversion(name), raw_folder(params, name), Path("data/shards", name), scheduler=scheduler)
