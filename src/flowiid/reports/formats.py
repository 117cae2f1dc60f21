"""A table as CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
from itertools import groupby

import pandas as pd

from flowiid.common.spreadsheet import as_csv
from flowiid.reports.tables import ABSENT, Cell, Column, Table

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\, a bracket or a star would be read as its argument
    "*": "{*}",
    "–": "--",
    "↔": r"$\leftrightarrow$",
    "\n": " ",
}


def heading(column: Column) -> str:
    return f"{column.group} {column.label}".strip()


def to_frame(table: Table) -> pd.DataFrame:
    """Return a table with our figures at full precision, and quoted ones as printed."""

    def content(cell: Cell) -> object:
        return cell.value if cell.value is not None or cell.text == ABSENT else cell.text

    frame = pd.DataFrame([map(content, row.cells) for row in table.rows], columns=list(map(heading, table.columns)))
    frame.insert(0, "Method", [row.name for row in table.rows])
    frame["Marks"] = [", ".join(row.marks) for row in table.rows]
    if table.ranked:
        frame.insert(0, "Rank", pd.array([row.rank for row in table.rows], "Int64"))
        frame["Protocol"] = table.title
    elif any(row.section for row in table.rows):
        frame["Origin"] = [row.section for row in table.rows]
    return frame


def to_csv(table: Table) -> str:
    return as_csv(to_frame(table))


def to_markdown(table: Table) -> str:
    def text(raw: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(raw.split()))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    headings = [text(heading(column)) + (" ↑" if column.higher_is_better else "") for column in table.columns]
    lines = [f"**{text(table.title)}**", "", line(["Method", *headings]), line([":--", *["--:"] * len(headings)])]
    for section, rows in groupby(table.rows, lambda row: row.section):
        if section:
            lines.append(line([f"*{text(section)}*", *[""] * len(headings)]))
        lines += [
            line([text(row.label), *(f"**{cell.text}**" if cell.best else cell.text for cell in row.cells)])
            for row in rows
        ]
    return "\n".join([*lines, "", text(table.note)]).rstrip() + "\n"


def to_latex(table: Table) -> str:
    def text(raw: str) -> str:
        return raw.translate(str.maketrans(_LATEX))

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(f'{table.title}. {table.note}'.strip())}}}",
    ]
    lines += [rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\toprule"]
    if any(group for group, _ in table.groups):
        lines.append(line(["", *(rf"\multicolumn{{{span}}}{{c}}{{{text(group)}}}" for group, span in table.groups)]))
        first = 2
        for _, span in table.groups:
            lines.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
            first += span
    arrows = {True: r"$\uparrow$", False: r"$\downarrow$"}
    lines.append(
        line(["Method", *(text(c.label) + (arrows[c.higher_is_better] if c.group else "") for c in table.columns)])
    )
    for section, rows in groupby(table.rows, lambda row: row.section):
        lines.append(r"\midrule")
        if section:
            lines.append(line([rf"\multicolumn{{{len(table.columns) + 1}}}{{l}}{{\emph{{{text(section)}}}}}"]))
        lines += [
            line([text(row.label), *(rf"\textbf{{{c.text}}}" if c.best else text(c.text) for c in row.cells)])
            for row in rows
        ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


FORMATS = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
