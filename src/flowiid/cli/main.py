"""The `flowiid` command."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from flowiid.cli import bench_commands, data_commands, model_commands, train_commands, workspace_commands
from flowiid.common.errors import FlowIIDError
from flowiid.common.resources import VERSION

app = typer.Typer(
    help="The benchmark suite for intrinsic image decomposition: image = albedo × shading.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    workspace_commands.init,
    workspace_commands.run,
    workspace_commands.upgrade,
    model_commands.decompose,
    bench_commands.bench,
    bench_commands.inputs,
    bench_commands.report,
    bench_commands.compare,
):
    app.command()(command)
app.command(hidden=True)(workspace_commands.stage)
app.add_typer(data_commands.app, name="data")
app.add_typer(train_commands.app, name="train")
app.add_typer(model_commands.app, name="model")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"flowiid {VERSION}")
        raise typer.Exit


@app.callback()
def options(
    plugin: Annotated[
        list[Path] | None, typer.Option(help="A Python file or folder that adds a source, a metric or an architecture.")
    ] = None,
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if plugin:
        from flowiid.common.registry import PLUGINS, load_plugins

        load_plugins(plugin)
        # The stages of a pipeline are processes of their own.
        named = [os.environ.get(PLUGINS), *(str(path.resolve()) for path in plugin)]
        os.environ[PLUGINS] = os.pathsep.join(filter(None, named))


def main() -> None:
    from flowiid.common.memory import reuse_freed_memory

    reuse_freed_memory()
    # Importing torch or MLflow makes a million objects that all stay. Searching them for cycles, again and again and
    # once more at the exit, would take a second of every such command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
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
