"""Which scene and split a path in a user's folder belongs to. The answer follows from that one path, and no other.

A scene is the first folder or, for a loose file, the first word of its name. That errs towards larger scenes, since
too small a scene would put views of one room in both training and test.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from flowiid.data.naming import hashed_split, without_light
from flowiid.data.sample import Split

RENDERED = re.compile(r"(room|object)-\d+-\d+")  # our renderer's kind, seed and number, which are one word
_WORD = re.compile(rf"{RENDERED.pattern}|[^_\-. ]+")
_COUNTER = re.compile(r"(?i)(im|img|image|dsc|photo|pic|frame|render|sample|scene)?[_\-. ]?\d+")  # and no place's name
_VIEW = re.compile(r"(?i)(?<=.)([_\-. ](view|cam|camera|angle|shot|light|frame)[_\-. ]?\d+)+$")  # ends a folder's name
_SPLIT_WORDS: dict[Split, str] = {
    "test": "test|testing|eval|evaluation|holdout|heldout",
    "val": "val|valid|validation|dev",
    "train": "train|training",
}


class Place(NamedTuple):
    key: str
    scene: str
    split: Split
    stated: bool  # by the path, and not by a hash of the scene's name
    around: str = ""  # the folders above a loose file's split folder, which count for nothing


def split_folder(name: str) -> Split | None:
    """Return the split of a folder that is named for it and for nothing else: `test`, `Testing`, `test_set`."""
    rest = r"s?([_\-. ]?(set|split|data|images|scenes))?"
    return next(
        (split for split, words in _SPLIT_WORDS.items() if re.fullmatch(f"({words}){rest}", name.lower())), None
    )


def _mentioned_split(scene: str) -> Split | None:
    """Of `test_room` or `my-test2`: whatever was meant, that is no scene to train on by chance."""
    words = re.findall(r"[a-z]+", scene.lower())
    return next((split for split, known in _SPLIT_WORDS.items() if set(known.split("|")) & set(words)), None)


def place_of(parts: Sequence[str], root_name: str, depth: int | None = None) -> Place:
    """`parts` are the folders and the name of a file, without its role. `depth` counts folders, then words."""
    at = next((at for at, folder in enumerate(parts[:-1]) if split_folder(folder)), None)
    stated = split_folder(root_name if at is None else parts[at])
    above, below = ([], list(parts)) if at is None else (list(parts[:at]), list(parts[at + 1 :]))
    if depth:
        above, below = [], above + below
    key, loose = "/".join(below), len(below) == 1 and not depth
    if stated and loose and _COUNTER.fullmatch(scene := without_light(key)):
        # The user has split these, and each split may count from 0. Test names stay bare, as predictions have them.
        prefix = "" if stated == "test" else f"{stated}/"
        return Place(prefix + key, prefix + scene, stated, True, "/".join(above))
    scene = _scene(below, depth or 1)
    stated = stated or _mentioned_split(scene)
    return Place(key, scene, stated or hashed_split(scene, with_test=True), bool(stated), "/".join(above) * loose)


def _scene(parts: list[str], depth: int) -> str:
    *folders, name = parts
    if depth <= len(folders):
        return "/".join([*folders[: depth - 1], _VIEW.sub("", folders[depth - 1])])
    name = without_light(name)
    ends = [word.end() for word in _WORD.finditer(name)][: depth - len(folders)]
    return "/".join([*folders, name[: ends[-1]] if ends else name])
