"""`flowiid data`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer(help="Fetch, render, convert and inspect datasets.", no_args_is_help=True)

Workers = Annotated[int | None, Option(min=1, help="Processes. [default: all cores]")]


@app.command()
def fetch(
    name: Annotated[
        str, Argument(help="hypersim, hypersim-lighting, mid, mit, iiw, or alexnet for LPIPS. For others, it says how.")
    ],
    out: Annotated[Path | None, Option(help="[default: raw/NAME]")] = None,
    scene: Annotated[list[str] | None, Option(help="Only this Hypersim scene.")] = None,
    split: Annotated[list[str] | None, Option(help="Only this split of Hypersim or MID.")] = None,
    protocol: Annotated[str | None, Option(help="Only what this protocol scores.")] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="A folder that serves the makers' files.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask after showing the size.")] = False,
) -> None:
    """Download a dataset. Run it again to resume."""
    from flowiid.api import datasets

    def confirm() -> bool:
        return yes or not sys.stdin.isatty() or typer.confirm("Fetch it?", default=True)

    if name == "alexnet":
        print(f"LPIPS will use {datasets.fetch_alexnet(mirror)}.")
    else:
        datasets.fetch(name, out or Path("raw", name), scene or [], split or [], mirror, confirm, protocol)


@app.command()
def render(
    out: Annotated[Path, Option()],
    rooms: int = 20,
    objects: int = 20,
    size: int = 256,
    seed: int = 0,
    workers: Workers = None,
) -> None:
    """Render HDR rooms and objects with their albedo, as a `folder` dataset."""
    from flowiid.api import datasets
    from flowiid.data.data_settings import RenderSettings

    datasets.render(
        RenderSettings.parse({"rooms": rooms, "objects": objects, "size": size, "seed": seed}, "The options"),
        out,
        workers,
    )
    print(f"{out}: {rooms + objects} scenes.")


@app.command()
def convert(
    source: Annotated[
        str, Argument(help="hypersim, hypersim-lighting, interiorverse, mid, mit, folder, or a plugin's.")
    ],
    raw_dir: Path,
    out: Annotated[Path, Option()],
    size: Annotated[int, Option(help="The side of a sample. 0 keeps each frame whole.")] = 256,
    target: Annotated[float, Option(help="Where tonemapping puts the shading's 90th percentile.")] = 0.8,
    shading: Annotated[Literal["grey", "rgb"], Option(help="With rgb, the light keeps its colour.")] = "grey",
    true_image: Annotated[bool, Option("--true-image", help="Store the image too, which gives a residual.")] = False,
    grey: Literal["least-squares", "brightness"] = "least-squares",
    white_balance: bool = True,
    max_rejected: Annotated[float, Option(help="The share of bad frames past which it fails.")] = 0.1,
    samples_per_shard: int = 256,
    workers: Workers = None,
    scheduler: Annotated[str | None, Option(envvar="FLOWIID_SCHEDULER", help="A Dask scheduler's address.")] = None,
) -> None:
    """Turn a raw dataset into shards. Run it again to resume."""
    from flowiid.api import datasets
    from flowiid.data.data_settings import ConvertSettings
    from flowiid.pipelines.splits import pinned_source

    recipe = {
        "size": size or None,
        "target": target,
        "grey": grey,
        "white_balance": white_balance,
        "shading": shading,
        "true_image": true_image,
    }

    values = {"kind": source, "recipe": recipe, "max_rejected": max_rejected, "samples_per_shard": samples_per_shard}
    datasets.convert(
        ConvertSettings.parse(values, "The options"), raw_dir, out, workers, scheduler, pinned_source(source, raw_dir)
    )


@app.command()
def verify(folder: Path) -> None:
    """Check a shard folder's checksums, counts and splits, and read it through webdataset and datasets."""
    from flowiid.data.verify import verify_shards

    counts = verify_shards(folder).counts
    print(f"{folder} is whole: {', '.join(f'{count} {name}' for name, count in counts.items())}.")


@app.command()
def preview(folder: Path, out: Path = Path("preview.png")) -> None:
    """Draw a shard folder's contact sheet and histograms."""
    from flowiid.data.preview import preview

    preview(folder, out)
    print(out)
