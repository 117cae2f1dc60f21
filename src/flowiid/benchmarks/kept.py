"""What a method gave, kept on disk: one `.npz` file a sample, with each component exactly as it was."""

import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import atomic, digest
from flowiid.data.sample import COMPONENTS, Components

PREDICTIONS = "predictions"  # a results folder's subfolder, with a folder for each method
_DAMAGE = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error


class Origin(NamedTuple):
    """How a prediction was made."""

    seen: str  # a hash of all that the method was shown
    seconds: float
    hardware: str


class KeptPredictions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, key: str) -> Path:
        return self.folder / f"{digest(key)}.npz"

    def write(self, key: str, prediction: Components, origin: Origin) -> None:
        with atomic(self.path(key)) as scratch:
            np.savez(scratch, allow_pickle=False, key=key, **origin._asdict(), **prediction)

    def origin(self, key: str) -> Origin | None:
        """Return None unless the prediction is there, and whole."""
        try:
            with np.load(self.path(key), allow_pickle=False) as stored:
                return None if stored.zip.testzip() else Origin(*(stored[field].item() for field in Origin._fields))
        except _DAMAGE:
            return None

    def read(self, key: str) -> Components:
        try:
            with np.load(self.path(key), allow_pickle=False) as stored:
                return {component: stored[component] for component in COMPONENTS if component in stored}
        except _DAMAGE as error:
            raise FlowIIDError(
                f"{self.folder} holds no whole prediction for {key}. Run `flowiid bench` again."
            ) from error

    def drop(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)
