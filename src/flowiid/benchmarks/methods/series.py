"""A pattern of paths gives a row for each, such as a training's checkpoints. Their names tell their steps."""

import glob
import os
import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

# The first of these that tells the files apart is their step.
_STEPS = r"(?:step|iter[a-z]*)\D?(\d+)", r"(?<![a-z])(?:epoch|ep|e)\D?(\d+)", r"(\d+)\D*$", r"(\d+)"


class Member(NamedTuple):
    path: str
    label: str
    step: int | None


def is_pattern(text: str, folder: Path) -> bool:
    return bool(re.search(r"[*?\[]", text)) and not os.path.lexists(folder / text)


def members(pattern: str, folder: Path) -> list[Member]:
    """Return what a pattern matches, in the order of the steps."""
    pattern = str(Path(pattern).expanduser())
    paths = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207 (it may be absolute)
    fixed = Path(*takewhile(lambda part: not re.search(r"[*?\[]", part), Path(pattern).parts))
    names = [Path(path).relative_to(fixed) for path in paths]
    labels = [(name.with_suffix("") if (folder / fixed / name).is_file() else name).as_posix() for name in names]
    if len(set(labels)) < len(labels):
        labels = [name.as_posix() for name in names]
    found = [Member(*facts) for facts in zip(paths, labels, _steps(labels), strict=True)]
    return sorted(found, key=lambda member: (member.step is None, member.step or 0))


def _steps(labels: list[str]) -> list[int | None]:
    for expression in _STEPS:
        steps = [int(found[1]) if (found := re.search(expression, label.lower())) else None for label in labels]
        if (known := [step for step in steps if step is not None]) and len(set(known)) == len(known):
            return steps
    return [None] * len(labels)
