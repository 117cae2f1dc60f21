"""`flowiid init`, `run` and `upgrade`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowiid.cli.printing import print_leaderboards, print_table


def init(
    folder: Path,
    profile: Annotated[
        str, Option(help="demo, score, mit, lite, lite-mit, ablations, paper, tiny, or a file.")
    ] = "demo",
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
    dry: Annotated[bool, Option("--dry", help="Say what would run, and why. Nothing is changed.")] = False,
) -> None:
    """Run the pipeline, from data to the leaderboard."""
    from flowiid.common.tracking import tracking_uri
    from flowiid.pipelines.layout import SITE
    from flowiid.pipelines.workspace import forecast_pipeline, run_pipeline

    if dry:
        reruns = forecast_pipeline(profile, data or [], force)
        rows = [[rerun.stage, "yes" if rerun.certain else "perhaps", "\n".join(rerun.reasons)] for rerun in reruns]
        note = "A stage that has run before on the very same inputs is restored from DVC's cache instead."
        if rows:
            print_table("What would run", ["Stage", "Runs", "Why"], rows, note, left=3)
        else:
            print("Nothing would run: every stage is up to date.")
        return
    root, params = run_pipeline(profile, data or [], force)
    print_leaderboards(root / folder for folder in params.result_folders)
    print(f"\nReport: {root / SITE / 'index.html'}")
    uri = tracking_uri()
    print(
        f"MLflow: mlflow ui --backend-store-uri '{uri}'"
        if uri.startswith("sqlite")
        else "MLflow: at MLFLOW_TRACKING_URI"
    )


def upgrade(
    rebuild: Annotated[bool, Option("--rebuild", help="Let the next run convert and train everything again.")] = False,
) -> None:
    """Bring a workspace of an earlier release up to date. Your edits, shards and models stay."""
    from flowiid.pipelines.upgrade import upgrade_workspace

    upgrade_workspace(rebuild)


def stage(name: str, items: Annotated[list[str] | None, Argument()] = None, launched: bool = False) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from flowiid.pipelines.workspace import run_stage

    run_stage(name, items or [], launched)
