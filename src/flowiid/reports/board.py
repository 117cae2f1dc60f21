"""A board holds the methods that may be ranked together: those with one fingerprint, that were scored alike."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pandas as pd

from flowiid.benchmarks.calibration import agree
from flowiid.benchmarks.results import TIMING, Figure, MethodRecord, Result, ResultRecord, find_results
from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.common.settings import read_json


@dataclass(frozen=True)
class Entry:
    name: str
    record: MethodRecord
    folder: Path
    figures: dict[Figure, tuple[float, float, float]]  # value, low, high
    scores: pd.DataFrame
    seconds: float | None
    hardware: str | None
    rank: int | None = None

    @property
    def marks(self) -> list[str]:
        return self.record.marks

    @property
    def label(self) -> str:
        return self.record.declaration.display_name or self.name


@dataclass(frozen=True)
class Board:
    slug: str
    record: ResultRecord
    truth_folder: Path
    pictured: list[str]
    entries: list[Entry]  # best first, then those without a rank

    @property
    def title(self) -> str:
        return self.slug + (" (subset)" if self.record.missing else "")

    @property
    def ranked_by(self) -> Figure:
        return self.record.ranked_by

    @property
    def ranking_label(self) -> str:
        return f"{self.ranked_by[1].upper()} ({self.ranked_by[0]})"

    @property
    def figures(self) -> list[Figure]:
        return self.record.figures

    @property
    def series(self) -> dict[str, list[tuple[int, Entry]]]:
        """The ranked rows that are steps of one training, in order, by its name."""
        series: dict[str, list[tuple[int, Entry]]] = {}
        for entry in self.entries:
            if entry.rank and isinstance(step := (settings := entry.record.settings or {}).get("step"), int):
                series.setdefault(str(settings.get("series")), []).append((step, entry))
        return {name: sorted(points, key=lambda point: point[0]) for name, points in series.items() if points[1:]}

    def higher_is_better(self, figure: Figure) -> bool:
        return self.record.metrics[figure[1]].higher_is_better


def _entries(result: Result) -> Iterable[Entry]:
    for name, record in result.record.methods.items():
        folder = result.method_folder(name)
        timing = read_json(File.at(folder / TIMING)) if (folder / TIMING).exists() else {}
        rows = result.summary[result.summary["method"] == name].itertuples()
        figures = {(row.component, row.metric): (row.value, row.low, row.high) for row in rows}
        scores = result.scores[result.scores["method"] == name]
        yield Entry(name, record, folder, figures, scores, timing.get("seconds"), timing.get("hardware"))


def _ranked(entries: list[Entry], record: ResultRecord) -> list[Entry]:
    fair = (entry for entry in entries if record.ranked_by in entry.figures and not entry.record.why_unranked)
    ranks = record.ranks({entry.name: entry.figures[record.ranked_by][0] for entry in fair})
    return sorted((replace(e, rank=ranks.get(e.name)) for e in entries), key=lambda e: (e.rank is None, e.rank or 0))


def _comparable(first: Result, second: Result) -> bool:
    rows = [[row for row in result.record.methods.values() if not row.outdated] for result in (first, second)]
    return first.record.fingerprint == second.record.fingerprint and all(
        agree(one.calibration, other.calibration) for one, other in product(*rows)
    )


def load_boards(folders: Iterable[Path]) -> list[Board]:
    groups: list[list[Result]] = []
    for result in (Result.open(found) for folder in folders for found in find_results(folder)):
        if not result.record.methods:
            raise FlowIIDError(f"{result.folder} holds no scores. Run `flowiid bench` again.")
        group = next((group for group in groups if all(_comparable(result, other) for other in group)), None)
        if group is None:
            groups.append(group := [])
        group.append(result)
    protocols = Counter(results[0].record.protocol.name for results in groups)
    boards: list[Board] = []
    for results in groups:
        fingerprint = results[0].record.fingerprint
        entries: dict[str, Entry] = {}
        for result in results:
            for entry in _entries(result):
                name = entry.name
                while name in entries and entries[name].figures != entry.figures:  # one name, two methods
                    name = f"{name} ({result.folder.resolve().name})"
                if name not in entries or entries[name].record.outdated or entry.record.seen_test_scenes:
                    entries[name] = replace(entry, name=name)
        shown = max(results, key=lambda result: len(result.record.pictured))
        record, name = shown.record, shown.record.protocol.name
        slug = name if protocols[name] == 1 else f"{name}-{fingerprint[:8]}"
        if earlier := sum(board.record.fingerprint == fingerprint for board in boards):  # scored by other code
            slug = f"{slug}-{earlier + 1}"
        boards.append(
            Board(
                slug,
                record,
                shown.folder / "truth" / fingerprint,
                record.pictured,
                _ranked(list(entries.values()), record),
            )
        )
    return boards
