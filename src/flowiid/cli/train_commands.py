"""`flowiid train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from flowiid.pipelines.params import Params

app = typer.Typer(help="Train one model. Run the same command again to resume.", no_args_is_help=True)

Shards = Annotated[list[str], Option(metavar="DIR[=WEIGHT]", help="A shard folder or its URL.")]
Out = Annotated[Path, Option(help="The checkpoint's folder.")]
Profile = Annotated[
    str | None, Option(help="Take the settings from here. [default: the workspace's params.yaml, or demo]")
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a setting, such as flow.steps=100.")
]


def _params(profile: str | None, changes: list[str] | None) -> "Params":
    from flowiid.common.places import workspace_root
    from flowiid.pipelines.profiles import load_params, load_profile, with_changes

    root = workspace_root()
    params = load_params(root) if root and not profile else load_profile(profile or "demo", root or Path())
    return with_changes(params, changes or [], root or Path())


def _mix(shards: list[str]) -> dict[str, float]:
    mix = {}
    for text in shards:
        location, _, weight = text.rpartition("=")
        weighted = location and weight.replace(".", "", 1).isdecimal() and not Path(text).exists()
        mix[location if weighted else text] = float(weight) if weighted else 1.0
    if not all(mix.values()):
        raise typer.BadParameter("A weight must be above 0.", param_hint="--shards")
    return mix


@app.command()
def vae(shards: Shards, out: Out, profile: Profile = None, changes: Changes = None) -> None:
    """Train the shading VAE."""
    params = _params(profile, changes)
    from flowiid.api import train

    train.train_vae(params.model, params.vae, _mix(shards), out)


@app.command()
def flow(
    shards: Shards,
    out: Out,
    vae: Annotated[Path | None, Option(help="The VAE's checkpoint. A plain network needs none.")] = None,
    profile: Profile = None,
    changes: Changes = None,
) -> None:
    """Train the image encoder and the UNet by flow matching."""
    params = _params(profile, changes)
    from flowiid.api import train

    train.train_flow(params.model, params.flow, _mix(shards), vae, out, params.inference)


@app.command()
def finetune(
    shards: Shards,
    model: Annotated[str, Option(help="A checkpoint, or flowiid-lite.")],
    out: Out,
    profile: Profile = None,
    changes: Changes = None,
) -> None:
    """Go on training a model, on other data."""
    params = _params(profile, changes)
    from flowiid.api import train

    train.finetune(params.finetune, _mix(shards), model, out)
