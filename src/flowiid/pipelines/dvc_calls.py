"""DVC, in the current folder."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from flowiid.common.errors import FlowIIDError
from flowiid.pipelines.layout import LOCK


def run_dvc(*arguments: str) -> int:
    # Stages call `flowiid` by name, and this environment need not be the active one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    with subprocess.Popen([sys.executable, "-m", "dvc", *arguments], env=os.environ | {"PATH": path}) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # DVC got it too, and must let go of its lock first
                continue


@contextmanager
def open_repo() -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.WARNING)
    try:
        with Repo() as repo, repo.scm_context(quiet=True):
            yield repo
    except DvcException as error:
        raise FlowIIDError(f"DVC cannot read this workspace: {error}") from error


def locked_stages() -> dict[str, Any]:
    """Return what dvc.lock records of each stage that has run."""
    return (YAML(typ="safe").load(Path(LOCK)) or {}).get("stages", {}) if Path(LOCK).exists() else {}
