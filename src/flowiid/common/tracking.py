"""MLflow: SQLite in the workspace, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from flowiid.common.files import write_atomic
from flowiid.common.places import workspace_root
from flowiid.common.progress import say

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

_RETRY_SECONDS = 30


def tracking_folder() -> Path:
    return (workspace_root() or Path.cwd()).resolve() / "mlflow"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{tracking_folder() / 'mlflow.db'}"


def connect(experiment: str) -> tuple[Any, str]:
    """Return an MLflow client and the experiment's id."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # the default waits minutes for a dead server
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    from mlflow import MlflowClient

    for noisy in ("mlflow", "alembic"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    local = not os.environ.get("MLFLOW_TRACKING_URI")
    if local:
        tracking_folder().mkdir(exist_ok=True)
    client = MlflowClient(tracking_uri())
    if known := client.get_experiment_by_name(experiment):
        return client, known.experiment_id
    return client, client.create_experiment(experiment, (tracking_folder() / "artifacts").as_uri() if local else None)


def provenance() -> dict[str, str]:
    git = subprocess.run("git rev-parse HEAD", shell=True, capture_output=True, text=True, check=False)
    return {"mlflow.source.git.commit": git.stdout.strip()} if git.returncode == 0 else {}


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value)


class TrainingLog:
    """One training's MLflow run, the same one after a resume.

    Entries queue up and a thread sends them, so a slow or absent server never holds up or ends the training.
    """

    def __init__(
        self, name: str, work: Path, parameters: Mapping[str, Any], hashes: Mapping[str, str], enabled: bool
    ) -> None:
        self._name, self._id_file, self._enabled = name, work / "mlflow-run", enabled
        self._parameters, self._tags = parameters, provenance() | {f"{k}_hash": v for k, v in hashes.items()}
        self._waiting: deque[Callable[[Any, str], object]] = deque()
        self._run: tuple[Any, str] | None = None
        self._closing = threading.Event()
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)

    def __enter__(self) -> Self:
        if self._enabled:
            # Here rather than in the thread: importing MLflow while torch is still importing its parts can deadlock.
            self._send()
            self._sender.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._enabled:
            status = "FINISHED" if kind is None else "KILLED" if kind is KeyboardInterrupt else "FAILED"
            self._waiting.append(lambda client, run: client.set_terminated(run, status))
            self._closing.set()
            self._sender.join()
            if not self._send():
                say("MLflow lacks the end of this run. The checkpoint's curve.csv has every point.")

    def metrics(self, step: int, values: Mapping[str, float]) -> None:
        from mlflow.entities import Metric

        points = [Metric(name, value, int(1000 * time.time()), step) for name, value in values.items()]
        self._waiting.append(lambda client, run: client.log_batch(run, metrics=points))

    def picture(self, step: int, png: bytes) -> None:
        def send(client: Any, run: str) -> None:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, f"step-{step:07d}.png")).write_bytes(png)
                client.log_artifact(run, str(path), "samples")

        self._waiting.append(send)

    def tag(self, name: str, value: str) -> None:
        self._waiting.append(lambda client, run: client.set_tag(run, f"{name}_hash", value))

    def _keep_sending(self) -> None:
        pause = 5
        while not self._closing.wait(pause):
            pause = 5 if self._send() else _RETRY_SECONDS

    def _send(self) -> bool:
        try:
            self._run = self._run or self._open()
            while self._waiting:
                self._waiting[0](*self._run)
                self._waiting.popleft()
        except Exception as error:  # each store and transport has its own exceptions, and none is worth a training
            say(f"MLflow cannot be reached ({type(error).__name__}). Training goes on, and logging will be retried.")
            return False
        return True

    def _open(self) -> tuple[Any, str]:
        from mlflow.entities import Param

        client, experiment = connect("flowiid-training")
        earlier = self._id_file.read_text() if self._id_file.exists() else None
        if earlier and client.search_runs([experiment], f"attributes.run_id = '{earlier}'"):
            client.update_run(earlier, status="RUNNING")
            return client, earlier
        run = client.create_run(experiment, run_name=self._name, tags=self._tags).info.run_id
        client.log_batch(run, params=[Param(name, value) for name, value in flattened(self._parameters)])
        write_atomic(self._id_file, run)
        return client, run
