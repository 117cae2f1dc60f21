"""`flowiid init` and `flowiid run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowiid.cli.printing import print_leaderboards


def init(
    folder: Path, profile: Annotated[str, Option(help="demo, mit, lite, lite-mit, ablations, paper or tiny.")] = "demo"
) -> None:
    """Make a workspace: a git repository with the DVC pipeline."""
    from flowiid.pipelines.workspace import init_workspace

    init_workspace(folder, profile)
    print(f"{folder} is ready. Go there and run: flowiid run")


def run(
    profile: Annotated[str | None, Option(help="Rewrite params.yaml from this profile first.")] = None,
    data: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="Where a raw dataset is. It is remembered.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Let --profile overwrite edits to params.yaml.")] = False,
) -> None:
    """Run the pipeline, from data to the leaderboard."""
    from flowiid.pipelines.places import SITE, tracking_uri
    from flowiid.pipelines.workspace import run_pipeline

    root, params = run_pipeline(profile, data or [], force)
    print_leaderboards(root / folder for folder in params.result_folders)
    print(f"\nReport: {root / SITE / 'index.html'}")
    uri = tracking_uri()
    print(
        f"MLflow: mlflow ui --backend-store-uri '{uri}'"
        if uri.startswith("sqlite")
        else "MLflow: at MLFLOW_TRACKING_URI"
    )


def stage(name: str, items: Annotated[list[str] | None, Argument()] = None) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from flowiid.pipelines.stages import run_stage

    run_stage(name, items or [])
