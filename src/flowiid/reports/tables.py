"""The tables of a report, in one form that every format renders."""

from dataclasses import dataclass, field
from itertools import groupby

from flowiid.benchmarks.protocol import load_protocol
from flowiid.benchmarks.results import Figure
from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import Settings, Versioned
from flowiid.reports.board import Board, Entry

ABSENT = "–"
_AVERAGES = {"geometric": "Geometric means", "arithmetic": "Arithmetic means", "scene": "Means over scenes"}


@dataclass(frozen=True)
class Column:
    group: str
    label: str
    higher_is_better: bool = False


@dataclass(frozen=True)
class Cell:
    text: str = ABSENT
    value: float | None = None
    interval: str = ""
    best: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    marks: list[str] = field(default_factory=list)
    rank: int | None = None
    section: str = ""
    detail: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({', '.join(self.marks)})" if self.marks else self.name


@dataclass(frozen=True)
class Table:
    slug: str
    title: str
    columns: list[Column]
    rows: list[Row]
    note: str = ""
    ranked: bool = False

    @property
    def groups(self) -> list[tuple[str, int]]:
        return [(group, len(list(members))) for group, members in groupby(column.group for column in self.columns)]


class _Quoted(Settings):
    title: str
    source: str
    note: str = ""
    beside: tuple[str, ...] = ()
    networks_only: bool = False
    second_hand: tuple[str, ...] = ()  # the rows that the source itself took from elsewhere
    columns: list[str]
    rows: dict[str, str]  # text, to keep the digits as printed


class _Published(Versioned):
    tables: dict[str, _Quoted]


def _column(figure: Figure, higher_is_better: bool) -> Column:
    return Column(figure[0].capitalize(), figure[1].upper().replace("_", " "), higher_is_better)


def _figure(entry: Entry, figure: Figure, best: float | None = None) -> Cell:
    if figure not in entry.figures:
        return Cell()
    value, low, high = entry.figures[figure]
    return Cell(f"{value:.4f}", value, f"{low:.4f}–{high:.4f}", value == best and not entry.record.why_unranked)


def _parameters(entry: Entry) -> Cell:
    count = entry.record.declaration.parameters
    return Cell() if count is None else Cell(f"{count / 1e6:.2f}M" if count >= 10_000 else str(count), count)


def leaderboard(board: Board, costs: bool = True) -> Table:
    fair = [entry for entry in board.entries if not entry.record.why_unranked]
    best = {
        figure: (max if board.higher_is_better(figure) else min)(
            (e.figures[figure][0] for e in fair if figure in e.figures), default=None
        )
        for figure in board.figures
    }
    columns = [_column(figure, board.higher_is_better(figure)) for figure in board.figures]
    rows = []
    for entry in board.entries:
        cells = [_figure(entry, figure, best[figure]) for figure in board.figures]
        if costs:
            cells += [
                _parameters(entry),
                Cell() if entry.seconds is None else Cell(f"{entry.seconds:.3f}", entry.seconds),
            ]
        declaration = entry.record.declaration
        details = declaration.citation, declaration.trained_on and f"trained on {', '.join(declaration.trained_on)}"
        rows.append(Row(entry.label, cells, entry.marks, entry.rank, detail="; ".join(d for d in details if d)))
    record = board.record
    note = f"{_AVERAGES[record.protocol.average]}, {record.samples} samples, ranked by {board.ranking_label}."
    rows_shown = record.model_copy(update={"methods": {entry.name: entry.record for entry in board.entries}})
    note += "".join(
        f" {text}" for text in ["Each fold counts alike."] * bool(record.protocol.samples.folds) + rows_shown.notes
    )
    note += f" Protocol version {record.protocol.version}, fingerprint {record.fingerprint}."
    cost_columns = [Column("", "Parameters"), Column("", "Seconds")] if costs else []
    return Table(board.slug, board.title, columns + cost_columns, rows, note, ranked=True)


def mit_side_by_side(boards: list[Board]) -> Table | None:
    """The same methods' "LMSE" under each MIT protocol."""
    shown = [board for board in boards if board.record.source == "mit" and "lmse" in board.record.protocol.metrics]
    if len(shown) < 2:
        return None
    parts = "albedo", "shading"
    rows = []
    for name, first in {entry.name: entry for board in reversed(shown) for entry in board.entries}.items():
        entries = [next((entry for entry in board.entries if entry.name == name), None) for board in shown]
        # A figure from scenes that the method was trained on would say nothing about the protocol.
        cells = [
            _figure(e, (part, "lmse")) if e and not e.record.why_unranked else Cell() for e in entries for part in parts
        ]
        rows.append(Row(first.label, cells, [mark for mark in first.marks if mark in ("fine-tuned", "multi-image")]))
    columns = [Column(board.title, f"{part.capitalize()} LMSE") for board in shown for part in parts]
    note = "Only the protocol changes along a row. A dash: not run, or trained on that protocol's test scenes."
    return Table("mit-protocols", "One name, several quantities: LMSE on MIT", columns, rows, note)


def published(boards: list[Board]) -> list[Table]:
    """The quoted tables, each with our rows under it, apart and unranked."""
    tables = []
    for slug, quoted in _Published.load(TEMPLATE / "benchmarks" / "published.yaml").tables.items():
        rows = [
            Row(
                name,
                [Cell(text) for text in texts.split()],
                ["second-hand"] * (name in quoted.second_hand),
                section=f"Quoted from {quoted.source}",
            )
            for name, texts in quoted.rows.items()
        ]
        if quoted.columns == ["parameters"]:
            columns = [Column("", "Parameters")]
            counted = {
                entry.name: entry for board in boards for entry in board.entries if entry.record.declaration.parameters
            }
            rows += [Row(entry.label, [_parameters(entry)], section="Scored here") for entry in counted.values()]
        else:
            figures = [(column.split()[0], column.split()[1]) for column in quoted.columns]
            facts = load_protocol(quoted.beside[0]).metric_facts()
            columns = [_column(figure, facts[figure[1]].higher_is_better) for figure in figures]
            rows += [
                Row(
                    entry.label,
                    [_figure(entry, figure) for figure in figures],
                    entry.marks,
                    section=f"Measured here, {board.title}",
                )
                for board in boards
                if board.record.protocol.name in quoted.beside
                for entry in board.entries
                if entry.record.settings or not quoted.networks_only
            ]
        tables.append(Table(slug, quoted.title, columns, rows, quoted.note))
    return tables
