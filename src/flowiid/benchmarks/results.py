"""The results format.

`result.json` lists the methods, and each method's scores lie in a folder of their own that never changes. Replacing
that one file therefore commits a run. `scores.csv` and `summary.csv` are copies for people and other tools.
"""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import Field

from flowiid.benchmarks.method import Declaration
from flowiid.benchmarks.protocol import Protocol
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, write_atomic
from flowiid.common.listing import File
from flowiid.common.settings import Settings, Versioned

RESULT, TIMING = "result.json", "timing.json"
SCORE_COLUMNS = ["sample", "scene", "component", "metric", "value"]
SUMMARY_COLUMNS = ["component", "metric", "value", "low", "high", "n"]


class MethodRecord(Settings):
    folder: str = Field(pattern="^[0-9a-f]{16}$")
    declaration: Declaration
    seen_test_scenes: list[str]  # not empty: the row is not ranked
    settings: dict[str, Any] | None = None


class ResultRecord(Versioned):
    protocol: Protocol
    source: str
    fingerprint: str  # of the protocol and the source files: only equal ones are ranked together
    samples: int
    missing: list[str]  # not empty: this is a subset
    duplicates: dict[str, str]
    unusable: list[str]  # why each frame that the recipe rejects was left out
    pictured: list[str]  # the samples that have pictures
    methods: dict[str, MethodRecord]


def picture_name(sample: str, layer: str) -> str:
    return f"{digest(sample)}-{layer}.jpg"


def as_csv(table: pd.DataFrame) -> str:
    """Return CSV in which no text can become a spreadsheet formula."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return "" if pd.isna(value) else value

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([map(cell, row) for row in (table.columns, *table.itertuples(index=False))])
    return text.getvalue()


@dataclass(frozen=True)
class Result:
    """One protocol's scores on one copy of a dataset."""

    record: ResultRecord
    scores: pd.DataFrame  # protocol, method, sample, scene, component, metric, value
    summary: pd.DataFrame  # protocol, method, component, metric, value, low, high, n
    folder: Path

    @classmethod
    def open(cls, folder: Path, read: Callable[[Path], bytes] = lambda path: File.at(path).read()) -> Self:
        """Load a results folder. `read` may fetch its files from elsewhere, such as a git revision."""

        def load(path: Path) -> Any:
            try:
                return json.loads(read(path))
            except ValueError as error:
                raise FlowIIDError(f"{path} is damaged. Run `flowiid bench` again into a new folder.") from error

        record = ResultRecord.parse(load(folder / RESULT), folder / RESULT)
        stored = {
            name: load(folder / "methods" / method.folder / "scores.json") for name, method in record.methods.items()
        }

        def table(part: str, columns: list[str]) -> pd.DataFrame:
            rows = [(record.protocol.name, name, *row) for name, tables in stored.items() for row in tables[part]]
            return pd.DataFrame(rows, columns=["protocol", "method", *columns])

        return cls(record, table("scores", SCORE_COLUMNS), table("summary", SUMMARY_COLUMNS), folder)

    def method_folder(self, name: str) -> Path:
        return self.folder / "methods" / self.record.methods[name].folder

    def write_tables(self) -> None:
        write_atomic(self.folder / "scores.csv", as_csv(self.scores))
        write_atomic(self.folder / "summary.csv", as_csv(self.summary))


def find_results(folder: Path) -> list[Path]:
    """Return the results folder itself, or those directly inside it."""
    found = [folder] if (folder / RESULT).is_file() else sorted(path.parent for path in folder.glob(f"[!.]*/{RESULT}"))
    if not found:
        raise FlowIIDError(f"{folder} holds no {RESULT}. Give a folder that `flowiid bench` wrote.")
    return found
