"""The render stage."""

from pathlib import Path

from flowiid.data.render.dataset import render_dataset
from flowiid.data.settings import RenderSettings
from flowiid.pipelines.datasets import raw_folder
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import work_folder


def render_to(settings: RenderSettings, out: Path, workers: int | None = None) -> None:
    render_dataset(settings, out, work_folder(out, [__name__], settings.plain()), workers)


def render(params: Params, name: str) -> None:
    render_to(params.renders[name], raw_folder(params, name))
