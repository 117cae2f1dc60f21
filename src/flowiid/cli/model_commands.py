"""`flowiid decompose` and `flowiid model`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer(help="Import, export and describe checkpoints.", no_args_is_help=True)

Model = Annotated[str, Argument(help="A checkpoint, or flowiid-lite.")]


def decompose(
    paths: Annotated[list[Path], Argument(help="Images or folders.")],
    out: Annotated[Path, Option(help="The folder to write.")] = Path("decomposed"),
    model: Annotated[
        str, Option(help="A checkpoint, or any method that `bench` can run, without its NAME=.")
    ] = "flowiid-lite",
    format: Annotated[
        Literal["png", "exr", "npy"], Option(help="PNG is for looking at. The others are linear and exact.")
    ] = "png",
    linear: Annotated[bool, Option("--linear", help="Integer images are linear, not sRGB.")] = False,
    noise: Annotated[Literal["seeded", "zero"] | None, Option(help="Where the flow starts.")] = None,
    steps: Annotated[int | None, Option(help="Euler steps.")] = None,
    size: Annotated[int | None, Option(help="The network sees at most SIZE² pixels.")] = None,
    precision: Annotated[Literal["float32", "bfloat16"], Option(help="bfloat16 is less exact.")] = "float32",
) -> None:
    """Split images into albedo and shading."""
    from flowiid.api.decompose import decompose

    written = decompose(
        paths, model, out=out, format=format, linear=linear, noise=noise, steps=steps, size=size, precision=precision
    )
    print(f"{out} holds the layers of {len(written)} image{'s' * (len(written) > 1)}.")


@app.command("import")
def import_(
    flow: Annotated[Path, Option(help="The authors' result.pth.")],
    vae: Annotated[Path, Option(help="The authors' autoencoder checkpoint.")],
    out: Annotated[Path, Option(help="The checkpoint's folder.")],
) -> None:
    """Turn the FlowIID authors' two files into a checkpoint. No pickled code is run."""
    from flowiid.models.paper.importer import import_checkpoint

    import_checkpoint(flow, vae, out)
    print(out)


@app.command()
def export(
    model: Model,
    out: Annotated[Path, Option(help="An .onnx file, or with --compact a folder.")],
    compact: Annotated[bool, Option("--compact", help="Write a float16 checkpoint that runs without torch.")] = False,
) -> None:
    """Write ONNX with free height and width, and check it against torch."""
    if not compact and out.suffix.lower() != ".onnx":
        raise typer.BadParameter("It must end in .onnx.", param_hint="--out")
    from flowiid.models.checkpoint import Checkpoint
    from flowiid.models.runtime.export import export_compact, export_onnx

    error = (export_compact if compact else export_onnx)(Checkpoint.open(model), out)
    print(f"{out} is within {error:.1e} of torch.")


@app.command()
def info(model: Model = "flowiid-lite") -> None:
    """Show a checkpoint's sizes, settings and training data."""
    from flowiid.common.settings import yaml_text
    from flowiid.models.checkpoint import Checkpoint

    checkpoint = Checkpoint.open(model, None)
    counts = {source: len(scenes) for source, scenes in checkpoint.info.training_scenes.items()}
    print(
        yaml_text(
            checkpoint.info.model_dump(mode="json", exclude={"provenance"})
            | {"training_scenes": counts, "hash": checkpoint.weights_digest()}
        ),
        end="",
    )
