"""The report stage: the site, and DVC's metrics and plots."""

from pathlib import Path

import pandas as pd

from flowiid.benchmarks.results import as_csv
from flowiid.common.files import atomic_folder, write_json
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import SITE
from flowiid.reports.board import load_boards
from flowiid.reports.site import write_site


def report(params: Params) -> None:
    boards = load_boards(params.result_folders)
    write_site(boards, SITE)
    metrics = {
        board.slug: {
            entry.name: {"_".join(figure): value for figure, (value, _, _) in entry.figures.items()}
            for entry in board.entries
        }
        for board in boards
    }
    write_json(Path("reports/metrics.json"), metrics)
    ranking = [(f"{b.title}: {e.name}", e.figures[b.ranked_by][0]) for b in boards for e in b.entries if e.rank]
    curves = [
        pd.read_csv(path).assign(model=name)
        for name in params.models
        if (path := Path("models", name, "curve.csv")).exists()
    ]
    losses = pd.concat(curves)[["model", "step", "loss"]] if curves else pd.DataFrame(columns=["model", "step", "loss"])
    with atomic_folder(Path("reports/plots"), "plots") as folder:
        (folder / "ranking.csv").write_text(as_csv(pd.DataFrame(ranking, columns=["method", "error"])), "utf-8")
        (folder / "losses.csv").write_text(as_csv(losses), "utf-8")
