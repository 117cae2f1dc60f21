"""The `flowiid` command."""

import os
import sys

import typer

from flowiid.cli import bench, data, model, train, workspace
from flowiid.common.errors import FlowIIDError

app = typer.Typer(
    help="The benchmark suite for intrinsic image decomposition: image = albedo × shading.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (workspace.init, workspace.run, model.decompose, bench.bench, bench.inputs, bench.report, bench.compare):
    app.command()(command)
app.command(hidden=True)(workspace.stage)
app.add_typer(data.app, name="data")
app.add_typer(train.app, name="train")
app.add_typer(model.app, name="model")


def main() -> None:
    from flowiid.common.memory import reuse_freed_memory

    reuse_freed_memory()
    # Our matrix products are small or torch's, and OpenBLAS's idle threads would spin beside our workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="flowiid")
    except FlowIIDError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: There is not enough memory. Use smaller images, a smaller batch or fewer workers.")
