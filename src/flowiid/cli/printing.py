"""Tables in the terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path


def print_table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], note: str = "", left: int = 1
) -> None:
    """Print text as it is, never as markup, and never cut a figure short. The first `left` columns are words."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if index < left else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=400, highlight=False)
    console.print(Text(f"\n{title}", "bold"), table, Text(note, "dim"), sep="")


def print_leaderboards(folders: Iterable[Path]) -> None:
    from flowiid.reports.board import load_boards
    from flowiid.reports.tables import ABSENT, leaderboard

    for board in load_boards(folders):
        table = leaderboard(board, costs=False)
        headings = ["#", "Method", *(f"{column.group}\n{column.label}" for column in table.columns)]
        rows = ([str(row.rank or ABSENT), row.label, *(cell.text for cell in row.cells)] for row in table.rows)
        print_table(table.title, headings, rows, table.note, left=2)
