"""The plots of error against time and against training steps, and the sheet of examples."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from flowiid.benchmarks.results import picture_name
from flowiid.common.listing import File
from flowiid.imaging.io import read_stored
from flowiid.reports.board import Board

# Names are never read as mathematics, and equal results give equal files.
_STYLE = {"text.parse_math": False, "svg.hashsalt": "flowiid", "svg.fonttype": "none", "font.size": 9}


_LEVEL_LINES = 3


def error_against_time(board: Board, path: Path) -> bool:
    """Draw the ranked methods that were timed, if there are any."""
    timed = [entry for entry in board.entries if entry.rank and entry.seconds]
    if not timed:
        return False
    with rc_context(_STYLE):
        figure = Figure((8, 3), layout="constrained")
        axes = figure.subplots()
        marks = []
        for index, entry in enumerate(timed):
            value, low, high = entry.figures[board.ranked_by]
            reach = [[max(value - low, 0)], [max(high - value, 0)]]
            marks.append(axes.errorbar(entry.seconds, value, reach, fmt="osD^v"[index % 5], elinewidth=1, capsize=2))
        axes.set(xscale="log", xlabel="seconds per image", ylabel=board.ranking_label)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        seconds = [entry.seconds or 0 for entry in timed]
        axes.set_xlim(min(seconds) / 4, max(seconds) * 4)  # at least a decade, so that there is a tick
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        figure.legend(marks, [f" {entry.label[:40]}" for entry in timed], loc="outside right upper", frameon=False)
        figure.savefig(path, metadata={"Date": None})
    return True


def error_against_steps(board: Board, path: Path) -> bool:
    """Draw each training's checkpoints, if there are any, with the best of the other methods as level lines."""
    if not (series := board.series):
        return False
    drawn = {entry.name for points in series.values() for _, entry in points}
    others = [entry for entry in board.entries if entry.rank and entry.name not in drawn][:_LEVEL_LINES]
    with rc_context(_STYLE):
        figure = Figure((8, 3), layout="constrained")
        axes, lines = figure.subplots(), []
        for points in series.values():
            lines += axes.plot(*zip(*((step, e.figures[board.ranked_by][0]) for step, e in points), strict=True), "o-")
        for index, entry in enumerate(others, len(series)):
            lines.append(
                axes.axhline(entry.figures[board.ranked_by][0], color=f"C{index}", linestyle="--", linewidth=1)
            )
        axes.set(xlabel="step or epoch, from the file's name", ylabel=board.ranking_label)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        labels = [f" {name[:40]}" for name in (*series, *(entry.label for entry in others))]
        figure.legend(lines, labels, loc="outside right upper", frameon=False)
        figure.savefig(path, metadata={"Date": None})
    return True


def example_sheet(board: Board, path: Path) -> None:
    """Draw the best method's albedo and shading beside the truth, for an even spread of scenes."""
    keys, best = board.pictured[:: max(len(board.pictured) // 4, 1)][:4], board.entries[0]
    panels = [("input", board.truth_folder, "input")]
    for layer in ("albedo", "shading"):
        panels += [(f"{best.label[:24]}: {layer}", best.folder, layer), (f"true {layer}", board.truth_folder, layer)]
    panels = [panel for panel in panels if keys and (panel[1] / picture_name(keys[0], panel[2])).exists()]
    if not panels:
        return
    with rc_context(_STYLE):
        figure = Figure((2 * len(panels), 2 * len(keys) + 0.3))
        grid = figure.subplots(len(keys), len(panels), squeeze=False)
        figure.subplots_adjust(0.005, 0.005, 0.995, 1 - 0.3 / figure.get_figheight(), 0.03, 0.03)
        for key, row in zip(keys, grid, strict=True):
            for (title, folder, layer), axes in zip(panels, row, strict=True):
                axes.imshow(read_stored(File.at(folder / picture_name(key, layer))), cmap="gray", vmin=0, vmax=255)
                axes.set_axis_off()
                axes.set_title(title if key == keys[0] else "")
        figure.savefig(path, dpi=110)
