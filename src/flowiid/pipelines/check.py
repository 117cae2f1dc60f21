"""The first stage. It finds mistakes before DVC deletes any output, and writes the stamps that the others depend on."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from flowiid.common.files import write_atomic
from flowiid.pipelines.guard import require_disposable_outputs
from flowiid.pipelines.layout import RENDERS, VAE, VERIFIED, WORK
from flowiid.pipelines.params import Params
from flowiid.pipelines.raw_paths import known_paths
from flowiid.pipelines.stamps import stamp_texts

REPLACED = WORK / "stamps"  # by their hash in dvc.lock: a stage that has not run since can still say what has changed


def check(params: Params) -> None:
    write_stamps(params, checked_stamps(params, known_paths()))


def checked_stamps(params: Params, paths: Mapping[str, Path]) -> dict[Path, str]:
    """Return the stamps, if no mistake can be seen. This writes nothing."""
    require_disposable_outputs(params, paths)
    return stamp_texts(params, paths)


def write_stamps(params: Params, texts: Mapping[Path, str]) -> None:
    for path, text in texts.items():
        held = path.read_bytes() if path.exists() else None
        if held != text.encode():
            if held:
                write_atomic(REPLACED / dvc_hash(held), held)
            write_atomic(path, text)
    for folder in folders_made(params):
        folder.mkdir(parents=True, exist_ok=True)


def folders_made(params: Params) -> list[Path]:
    """Stages depend on these, even if no stage writes to them."""
    return [RENDERS, VERIFIED, VAE.parent, *([VAE] if params.flows and not params.vaes else [])]


def dvc_hash(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
