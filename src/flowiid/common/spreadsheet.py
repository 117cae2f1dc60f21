"""CSV for people and their spreadsheets."""

import csv
import io

import pandas as pd


def as_csv(table: pd.DataFrame) -> str:
    """Return CSV in which no text can become a spreadsheet formula."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return "" if pd.isna(value) else value

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([map(cell, row) for row in (table.columns, *table.itertuples(index=False))])
    return text.getvalue()
