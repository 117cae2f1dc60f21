"""What a board's gallery page shows."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from flowiid.benchmarks.results import picture_name
from flowiid.data.sample import COMPONENTS
from flowiid.reports.board import Board

_LAYERS = "input", *(f"{component}{ending}" for component in COMPONENTS for ending in ("", "-error"))


@dataclass(frozen=True)
class Strip:
    """The truth, or one method, on one scene."""

    name: str
    pictures: dict[str, str]  # layer → address within the site
    score: float | None = None


@dataclass(frozen=True)
class SceneView:
    scene: str
    key: str
    score: float
    strips: list[Strip]


def shown_components(views: list[SceneView]) -> list[str]:
    """Albedo and shading always have their columns, and the residual where anybody has one."""
    pictured = {layer for view in views for strip in view.strips for layer in strip.pictures}
    return [component for component in COMPONENTS if component != "residual" or component in pictured]


def gallery(board: Board, site: Path) -> list[SceneView]:
    """Copy a board's pictures into the site, and return its scenes, those with the worst mean figure first."""

    def copied(folder: Path, key: str) -> dict[str, str]:
        found = {layer: path for layer in _LAYERS if (path := folder / picture_name(key, layer)).exists()}
        (target := site / "pictures" / folder.name).mkdir(parents=True, exist_ok=True)
        return {
            layer: Path(shutil.copyfile(path, target / path.name)).relative_to(site).as_posix()
            for layer, path in found.items()
        }

    scores = pd.concat([entry.scores.assign(method=entry.name) for entry in board.entries])
    scene_of = dict(zip(scores["sample"], scores["scene"], strict=True))
    ranking = scores[(scores["component"] == board.ranked_by[0]) & (scores["metric"] == board.ranked_by[1])]
    means = ranking.groupby(["scene", "method"])["value"].mean().to_dict()
    views = []
    for key in board.pictured:
        scene = scene_of.get(key, key)
        strips = [
            Strip(entry.label, copied(entry.folder, key), means.get((scene, entry.name))) for entry in board.entries
        ]
        known = [strip.score for strip in strips if strip.score is not None]
        views.append(
            SceneView(
                scene, key, sum(known) / max(len(known), 1), [Strip("truth", copied(board.truth_folder, key)), *strips]
            )
        )
    return sorted(views, key=lambda view: view.score, reverse=not board.higher_is_better(board.ranked_by))
