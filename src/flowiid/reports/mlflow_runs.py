"""Logs benchmark results to MLflow from their files. Doing it twice adds nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest
from flowiid.common.tracking import connect, flattened, provenance
from flowiid.reports.board import Board, Entry
from flowiid.reports.formats import to_frame
from flowiid.reports.tables import leaderboard


class _Experiment:
    def __init__(self) -> None:
        self.client, self.id = connect("flowiid-benchmarks")

    def has(self, identity: str) -> bool:
        return bool(
            self.client.search_runs([self.id], f"tags.result = '{identity}' and attributes.status = 'FINISHED'")
        )

    @contextmanager
    def run(self, name: str, identity: str, tags: dict[str, Any]) -> Iterator[str]:
        run = self.client.create_run(
            self.id, run_name=name, tags=provenance() | tags | {"result": identity}
        ).info.run_id
        yield run
        self.client.set_terminated(run)

    def log_method(self, board: Board, entry: Entry) -> None:
        from mlflow.entities import Param

        if self.has(identity := digest(board.record.fingerprint, entry.name, entry.record.folder)):
            return
        settings = entry.record.settings or {}
        tags = {
            "protocol": board.title,
            "method": entry.name,
            "data_hash": board.record.fingerprint,
            "ranked": bool(entry.rank),
        }
        with self.run(
            f"{board.title}: {entry.name}", identity, tags | {"checkpoint_hash": settings.get("checkpoint", "none")}
        ) as run:
            metrics = _metrics(entry, 0)
            parameters = [Param(*pair) for pair in flattened(entry.record.declaration.plain() | settings)]
            self.client.log_batch(run, metrics, parameters)
            self.client.log_table(run, entry.scores, "scores.json")

    def log_series(self, board: Board, name: str, points: list[tuple[int, Entry]]) -> None:
        """One run, whose metrics are curves over the checkpoints' steps."""
        if self.has(identity := digest(board.record.fingerprint, name, [(s, e.record.folder) for s, e in points])):
            return
        tags = {"protocol": board.title, "series": name, "data_hash": board.record.fingerprint}
        with self.run(f"{board.title}: {name}, over steps", identity, tags) as run:
            self.client.log_batch(run, [metric for step, entry in points for metric in _metrics(entry, step)])

    def log_site(self, boards: list[Board], site: Path) -> None:
        if self.has(identity := file_digest(site / "index.html")[:16]):
            return
        with self.run(
            "leaderboard", identity, {"data_hash": ",".join(board.record.fingerprint for board in boards)}
        ) as run:
            for board in boards:
                self.client.log_table(run, to_frame(leaderboard(board)), f"{board.slug}.json")
            self.client.log_artifacts(run, str(site), "site")


def _metrics(entry: Entry, step: int) -> list[Any]:
    from mlflow.entities import Metric

    return [Metric(re.sub(r"[^\w.-]", "_", "_".join(figure)), v[0], 0, step) for figure, v in entry.figures.items()]


def log_results(boards: list[Board], site: Path) -> None:
    from mlflow.exceptions import MlflowException

    try:
        experiment = _Experiment()
        for board in boards:
            for entry in board.entries:
                experiment.log_method(board, entry)
            for name, points in board.series.items():
                experiment.log_series(board, name, points)
        experiment.log_site(boards, site)
    except MlflowException as error:
        raise FlowIIDError(f"MLflow did not take the results, which are safe in {site}: {str(error)[:200]}") from error
