"""The results format.

`result.json` lists the methods, and each method's scores lie in a folder of their own that never changes. Replacing
that one file therefore commits a run. `scores.csv` and `summary.csv` are copies for people and other tools.
"""

import html
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import Field, model_validator

from flowiid.benchmarks.calibration import Calibration, released_calibration
from flowiid.benchmarks.kept import PREDICTIONS, KeptPredictions
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.benchmarks.metrics import MetricFacts
from flowiid.benchmarks.protocol import Protocol
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.progress import say
from flowiid.common.settings import Settings, Versioned
from flowiid.common.spreadsheet import as_csv
from flowiid.data.sample import COMPONENTS, Components

RESULT = "result.json"
# In a method's folder.
SCORES, TIMING, CALIBRATION, REMARKS = "scores.json", "timing.json", "calibration.json", "remarks.json"
_ROUNDING = 1e-6  # of float32 images. It decides no rank
_DIGITS = "{:.4f}".format
SCORE_COLUMNS = ["sample", "scene", "component", "metric", "value"]
SUMMARY_COLUMNS = ["component", "metric", "value", "low", "high", "n"]


Figure = tuple[str, str]  # component, metric
Hash = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]  # these name folders


class MethodRecord(Settings):
    folder: Hash
    declaration: Declaration
    seen_test_scenes: list[str]  # not empty: the row is not ranked
    settings: dict[str, Any] | None = None
    identity: str | None = None  # of a method that flowiid ran, and whose predictions it may have kept
    predictions: Hash | None = None
    calibration: Calibration = Field(default_factory=dict)
    levelled: bool = False
    outdated: str | None = None  # why its figures may no longer be the method's
    unfair: str | None = None  # why this protocol's figures cannot rank it
    absent: dict[str, str] = Field(default_factory=dict)  # why some metrics were not computed, by their names
    omitted: list[str] = Field(default_factory=list)  # the parts of samples that have no usable truth

    @property
    def why_unranked(self) -> str | None:
        return "trained on test scenes" if self.seen_test_scenes else self.outdated or self.unfair

    @property
    def marks(self) -> list[str]:
        facts = {
            "fine-tuned": self.declaration.finetuned,
            "multi-image": self.declaration.multi_image,
            "levelled": self.levelled,
            "trained on test scenes": bool(self.seen_test_scenes),
            **{reason: True for reason in (self.outdated, self.unfair) if reason},
        }
        return [mark for mark, holds in facts.items() if holds]


class ResultRecord(Versioned):
    format: int = 2
    protocol: Protocol
    metrics: dict[str, MetricFacts] = Field(default_factory=dict)  # by the protocol's names for them
    source: str
    fingerprint: Hash  # of the protocol and the source files: only equal ones are ranked together
    inputs: str | None = None  # a hash of what the methods were shown
    samples: int
    missing: list[str]  # not empty: this is a subset
    duplicates: dict[str, str]
    unusable: list[str]  # why each frame that the recipe rejects was left out
    pictured: list[str]  # the samples that have pictures
    methods: dict[str, MethodRecord]

    @model_validator(mode="after")
    def _with_metrics(self) -> Self:
        """Format 1 knew built-in metrics alone, and recorded neither them nor how its rows were scored."""
        if self.format == 1:
            self.metrics.update(self.protocol.metric_facts())
            calibration = released_calibration(self.protocol, self.source)
            for name, row in self.methods.items():
                baseline = row.declaration.parameters == 0 and row.settings is None
                outdated = "not levelled" if baseline and self.protocol.levels else None
                self.methods[name] = row.model_copy(update={"calibration": calibration, "outdated": outdated})
        if absent := self.protocol.metrics.keys() - self.metrics.keys():
            raise ValueError(f"metrics lacks {min(absent)}")
        return self

    @property
    def figures(self) -> list[Figure]:
        """The table's columns."""
        metrics = self.protocol.metrics
        return [(part, name) for part in (*COMPONENTS, "both") for name in metrics if part in metrics[name].components]

    @property
    def ranked_by(self) -> Figure:
        name, measure = next(iter(self.protocol.metrics.items()))
        return measure.components[0], name

    @property
    def notes(self) -> list[str]:
        """What a reader of the table must know of the figures that it lacks."""
        absent = {name: reason for row in self.methods.values() for name, reason in row.absent.items()}
        omitted = sorted({reason for row in self.methods.values() for reason in row.omitted})
        notes = [f"{name.upper()} is absent: {reason}." for name, reason in absent.items()]
        return notes + [f"Left out for every method: {some(omitted, 3)}"] * bool(omitted)

    def ranks(self, values: Mapping[str, float]) -> dict[str, int]:
        """Take the ranking figure of each row that may be ranked. Equal figures share a rank."""
        sign = -1 if self.metrics[self.ranked_by[1]].higher_is_better else 1
        return {
            name: 1 + sum(sign * (value - other) > _ROUNDING * abs(value) for other in values.values())
            for name, value in values.items()
        }


def picture_name(sample: str, layer: str) -> str:
    return f"{digest(sample)}-{layer}.jpg"


@dataclass(frozen=True, repr=False)
class Result:
    """One protocol's scores on one copy of a dataset."""

    record: ResultRecord
    scores: pd.DataFrame  # protocol, method, sample, scene, component, metric, value
    summary: pd.DataFrame  # protocol, method, component, metric, value, low, high, n
    folder: Path
    store: Path | None = None  # where its predictions are kept, if not in its own folder
    # Of a result that was not saved: scores its kept predictions again, with pictures for a gallery.
    illustrate: "Callable[[], Result] | None" = None

    @classmethod
    def open(cls, folder: Path, read: Callable[[Path], bytes] = Path.read_bytes) -> Self:
        """Load a results folder. `read` may fetch its files from elsewhere, such as a git revision."""

        def load(path: Path) -> Any:
            try:
                return json.loads(read(path))
            except (ValueError, RecursionError) as error:
                raise FlowIIDError(f"{path} is damaged. Delete it, and run `flowiid bench` again.") from error

        try:
            record = ResultRecord.parse(load(folder / RESULT), folder / RESULT)
        except FileNotFoundError as error:
            raise FlowIIDError(f"{folder} holds no {RESULT}. Give a folder that `flowiid bench` wrote.") from error
        stored = {}
        for name, method in record.methods.items():
            try:
                stored[name] = load(folder / "methods" / method.folder / SCORES)
            except FileNotFoundError:
                say(f"The scores of {name} are gone from {folder}, so it is left out. Bench it again to have it back.")
        record = record.model_copy(update={"methods": {name: record.methods[name] for name in stored}})

        def table(part: str, columns: list[str]) -> pd.DataFrame:
            rows = [(record.protocol.name, name, *row) for name, tables in stored.items() for row in tables[part]]
            return pd.DataFrame(rows, columns=["protocol", "method", *columns])

        return cls(record, table("scores", SCORE_COLUMNS), table("summary", SUMMARY_COLUMNS), folder)

    @property
    def table(self) -> pd.DataFrame:
        """The leaderboard: a row for each method, best first, with its rank, its figures and its marks."""
        record, rows = self.record, self.record.methods
        values = self.summary.pivot(index="method", columns=["component", "metric"], values="value")
        table = values.reindex(index=list(rows), columns=pd.MultiIndex.from_tuples(record.figures))
        fair = table[record.ranked_by][[not row.why_unranked for row in rows.values()]].dropna()
        table.insert(0, ("rank", ""), pd.Series(record.ranks(fair.to_dict()), dtype="Int64"))
        table["marks", ""] = [", ".join(row.marks) for row in rows.values()]
        return table.sort_values(("rank", ""), kind="stable")

    @property
    def _title(self) -> str:
        record, subset = self.record, " (subset)" if self.record.missing else ""
        return f"{record.protocol.name}{subset}: {record.samples} samples, ranked by {' '.join(record.ranked_by)}"

    def __repr__(self) -> str:
        return f"{self._title}\n{self.table.to_string(float_format=_DIGITS)}\n{' '.join(self.record.notes)}".rstrip()

    def _repr_html_(self) -> str:
        title, notes = map(html.escape, (self._title, " ".join(self.record.notes)))
        return f"<p>{title}</p>{self.table.to_html(float_format=_DIGITS)}<p>{notes}</p>"

    def method_folder(self, name: str) -> Path:
        return self.folder / "methods" / self.record.methods[name].folder

    def prediction(self, method: str, sample: str) -> Components:
        """Return what a method gave for a sample: its linear H×W×C components, by name.

        >>> result.prediction("flowiid-lite", "deer")["albedo"]
        """
        if method not in self.record.methods or not (kept := self.record.methods[method].predictions):
            raise FlowIIDError(f"{self.folder} keeps no predictions of {method}.")
        return KeptPredictions((self.store or self.folder / PREDICTIONS) / kept).read(sample)

    def csv_files(self) -> dict[str, bytes]:
        return {"scores.csv": as_csv(self.scores).encode(), "summary.csv": as_csv(self.summary).encode()}


def find_results(folder: Path) -> list[Path]:
    """Return the results folder itself, or those directly inside it."""
    found = [folder] if (folder / RESULT).is_file() else sorted(path.parent for path in folder.glob(f"[!.]*/{RESULT}"))
    if not found:
        raise FlowIIDError(f"{folder} holds no {RESULT}. Give a folder that `flowiid bench` wrote.")
    return found
