"""The leaderboard: a static site that opens from disk."""

import shutil
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from flowiid.common.outputs import atomic_folder
from flowiid.reports.board import Board
from flowiid.reports.formats import FORMATS
from flowiid.reports.gallery import gallery, shown_components
from flowiid.reports.plots import error_against_steps, error_against_time, example_sheet
from flowiid.reports.tables import leaderboard, mit_side_by_side, published

TEMPLATES = Path(__file__).parent / "templates"
_PLOTS = {"steps": error_against_steps, "time": error_against_time}


def write_site(boards: list[Board], out: Path) -> None:
    pages = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    comparison, quoted = mit_side_by_side(boards), published(boards)
    with atomic_folder(out, "site") as site:
        for asset in ("flowiid.css", "flowiid.js"):
            shutil.copyfile(TEMPLATES / asset, site / asset)
        (site / "tables").mkdir()
        for table in [*(leaderboard(board, costs=False) for board in boards), *filter(None, [comparison]), *quoted]:
            for suffix, export in FORMATS.items():
                (site / "tables" / f"{table.slug}.{suffix}").write_text(export(table), "utf-8")
        sections = []
        for board in boards:
            scenes = gallery(board, site)
            page = pages.get_template("gallery.html").render(
                board=board, scenes=scenes, components=shown_components(scenes)
            )
            (site / f"gallery-{board.slug}.html").write_text(page, "utf-8")
            example_sheet(board, site / f"examples-{board.slug}.png")
            plotted = {kind: draw(board, site / f"{kind}-{board.slug}.svg") for kind, draw in _PLOTS.items()}
            sections.append((board, leaderboard(board), plotted))
        index = pages.get_template("index.html").render(sections=sections, comparison=comparison, quoted=quoted)
        (site / "index.html").write_text(index, "utf-8")
