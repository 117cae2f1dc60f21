"""A pattern of paths gives a row for each, such as a training's checkpoints. Their names tell their steps."""

import glob
import os
import re
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

_NUMBER = r"(\d+)(k(?![a-z]))?"
_NAMED = rf"(?:step|iter[a-z]*)\D?{_NUMBER}", rf"(?<![a-z])(?:epoch|ep|e)\D?{_NUMBER}"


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
    """A number that is called a step or an epoch comes first, and else the first whole number that differs."""
    texts = [re.sub(r"\d+\.\d+", "", label.lower()) for label in labels]  # a fraction is a loss

    def numbers(expression: str, text: str) -> list[int]:
        return [int(digits) * (1000 if thousands else 1) for digits, thousands in re.findall(expression, text)]

    for expression in (*_NAMED, _NUMBER):
        for steps in zip_longest(*(numbers(expression, text) for text in texts)):
            if len(set(steps) - {None}) > 1:
                return list(steps)
    return [None] * len(labels)
