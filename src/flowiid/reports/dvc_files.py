"""What `dvc metrics` and `dvc plots` read."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from flowiid.common.files import write_json
from flowiid.common.outputs import atomic_folder
from flowiid.common.spreadsheet import as_csv
from flowiid.reports.board import Board, Entry


def write_metrics(boards: list[Board], path: Path) -> None:
    def figures(entry: Entry) -> dict[str, float]:
        return {"_".join(figure): value for figure, (value, _, _) in entry.figures.items()}

    write_json(path, {board.slug: {entry.name: figures(entry) for entry in board.entries} for board in boards})


def write_plots(boards: list[Board], curves: Mapping[str, Path], out: Path) -> None:
    ranking = [(f"{b.title}: {e.name}", e.figures[b.ranked_by][0]) for b in boards for e in b.entries if e.rank]
    losses = [(name, row.step, row.loss) for name, path in curves.items() for row in pd.read_csv(path).itertuples()]
    with atomic_folder(out, "plots") as folder:
        (folder / "ranking.csv").write_text(as_csv(pd.DataFrame(ranking, columns=["method", "error"])), "utf-8")
        (folder / "losses.csv").write_text(as_csv(pd.DataFrame(losses, columns=["model", "step", "loss"])), "utf-8")
