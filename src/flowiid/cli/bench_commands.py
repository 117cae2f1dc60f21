"""`flowiid bench`, `inputs`, `report` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from flowiid.cli.printing import print_leaderboards, print_table
from flowiid.common.errors import some

if TYPE_CHECKING:
    from flowiid.benchmarks.significance import Comparison

Protocol = Annotated[str, Argument(help="A protocol's name, such as mit-barron, or your own protocol file.")]
Data = Annotated[Path, Option(help="The dataset's folder, or a folder of shards.")]
_SPEC = (
    "A built-in name, or NAME= and then a path, a method file, python:MODULE:CALLABLE, torch:MODULE:CLASS@WEIGHTS or "
    "'cmd:COMMAND {inputs} {outputs}'."
)
Out = Annotated[Path, Option(help="The folder to write.")]
Source = Annotated[str | None, Option(help="The dataset's kind, for holdout and light-variation. [default: folder]")]
Extra = Annotated[Path | None, Option(help="A folder of more scenes, named as the dataset's are.")]
Subset = Annotated[bool, Option("--subset", help="Accept an incomplete dataset, and label the result a subset.")]


def _source(protocol: str, kind: str | None, data: Path) -> Any:
    """A dataset whose splits the workspace has pinned keeps them here too."""
    from flowiid.benchmarks.protocol import load_protocol
    from flowiid.common.places import workspace_root

    if (root := workspace_root()) is None:
        return kind
    from flowiid.pipelines.splits import pinned_source

    return pinned_source(kind or load_protocol(protocol, root).source, data) or kind


def _list_protocols(asked: bool) -> None:
    if asked:
        from flowiid.api.bench import protocol_table

        print_table("Protocols", *protocol_table(), left=4)
        raise Exit


def bench(
    protocol: Protocol,
    data: Data,
    method: Annotated[list[str], Option(metavar="SPEC", help=_SPEC)],
    out: Out,
    color_space: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]SPACE", help="linear, srgb or gamma2.2; or INPUT:OUTPUT, where a method's differ."),
    ] = None,
    source: Source = None,
    extra: Extra = None,
    subset: Subset = False,
    keep_predictions: Annotated[
        bool | None, Option(help="Keep what each method gives, for later metrics. [default: up to 2 GB a method]")
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="Keep and find predictions here, to share them. [default: OUT/predictions]")
    ] = None,
    _list: Annotated[
        bool, Option("--list", callback=_list_protocols, is_eager=True, help="List the protocols, and their data.")
    ] = False,
) -> None:
    """Score methods under a protocol. Methods already in --out stay, and a killed run goes on."""
    from flowiid.api.bench import bench
    from flowiid.benchmarks.methods.spec import named_targets
    from flowiid.benchmarks.runner import MethodsFailed

    targets = named_targets(method)
    spaces = {name: space for name, _, space in (text.rpartition("=") for text in color_space or [])}
    try:
        bench(
            protocol,
            data,
            targets,
            out,
            source=_source(protocol, source, data),
            extra=extra,
            subset=subset,
            color_space=spaces,
            keep_predictions=keep_predictions,
            predictions=predictions,
        )
    except MethodsFailed as error:
        if error.result:
            print_leaderboards([out])
        raise
    print_leaderboards([out])


def inputs(
    protocol: Protocol,
    data: Data,
    out: Out,
    format: Annotated[Literal["exr", "npy", "png"], Option(help="PNG is 16-bit linear, or 8-bit with --srgb.")] = "exr",
    srgb: Annotated[bool, Option("--srgb", help="For a method that takes photographs.")] = False,
    color_space: Annotated[
        Literal["linear", "srgb", "gamma2.2"] | None, Option(case_sensitive=False, help="Of the PNGs.")
    ] = None,
    source: Source = None,
    extra: Extra = None,
    subset: Subset = False,
) -> None:
    """Write exactly the images that a method must see."""
    from flowiid.api.bench import inputs
    from flowiid.benchmarks.inputs import MANIFEST

    space = color_space or ("srgb" if srgb else "linear")
    count = inputs(
        protocol, data, out, format, space, source=_source(protocol, source, data), extra=extra, subset=subset
    )
    print(f"{out} holds {count} images. Save <name>_albedo and <name>_shading for each, with a copy of {MANIFEST}.")


def report(
    results: Annotated[list[Path], Argument(help="Folders that `flowiid bench` wrote.")],
    out: Out,
    mlflow: Annotated[bool, Option("--mlflow", help="Also log the tables and the site to MLflow.")] = False,
) -> None:
    """Build the leaderboard site, with CSV, Markdown and LaTeX tables."""
    from flowiid.api.report import report

    print(f"Report: {report(results, out, mlflow=mlflow)}\nTables: {out / 'tables'}")


def compare(
    a: Annotated[str, Argument(help="A method, or with --revisions a git revision.")],
    b: Annotated[str, Argument(help="Another. The revision `workspace` is the files as they are now.")] = "workspace",
    results: Annotated[
        list[Path] | None, Option(help="A's results folder, and B's if it differs. [default: the workspace's]")
    ] = None,
    revisions: Annotated[
        bool, Option("--revisions", help="Compare every method that changed between two revisions.")
    ] = False,
    out: Annotated[Path | None, Option(help="A CSV file for every scene's figures.")] = None,
) -> None:
    """Say, per metric, whether A beats B, and on which scenes."""
    import pandas as pd

    from flowiid.api.compare import across_benchmarks, across_revisions
    from flowiid.common.outputs import single_file
    from flowiid.common.spreadsheet import as_csv
    from flowiid.pipelines.revisions import results_at

    if revisions:
        found = across_revisions(results_at(a), results_at(b))
    else:
        found = across_benchmarks(a, b, results or [result.folder for result in results_at().values()], bool(results))
    for title, comparison in found.items():
        _print_comparison(title, comparison, a, b)
    if out:
        scenes = pd.concat([comparison.scenes.assign(comparison=title) for title, comparison in found.items()])
        with single_file(out) as scratch:
            scratch.write_bytes(as_csv(scenes).encode())


def _print_comparison(title: str, comparison: "Comparison", a: str, b: str) -> None:
    if not (comparison.scenes["better"] != "").any():
        print(f"{title}: the same on every scene.")
        return
    rows = []
    for row in comparison.metrics.itertuples():
        scenes = comparison.scenes.query("component == @row.component and metric == @row.metric and better == 'b'")
        verdict = {"a": "A is better", "b": "B is better", "": "not significant"}[row.winner]
        figures = f"{row.a:.4f}  {row.b:.4f}  {row.p_holm:8.4f}  {row.a_better:>3}:{row.b_better:<3}"
        rows.append([f"{row.component} {row.metric}", figures, verdict, some(scenes["scene"], 5)])
    headings = ["Metric", f"{'A':>6}  {'B':>6}  p (Holm)  Scenes", "Verdict", "A is worse on, worst first"]
    note = "Paired sign-flip test over scenes, at the 5% level after Holm's correction. Scenes: won by A : won by B."
    print_table(f"{title}. A is {a}, B is {b}", headings, rows, note, left=4)
