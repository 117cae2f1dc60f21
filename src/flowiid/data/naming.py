"""What a file's name says about it, for the layouts that have no index."""

import re
import zlib
from collections.abc import Iterable, Mapping

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.data.sample import Split
from flowiid.imaging.io import FLOAT_SUFFIXES, IMAGE_SUFFIXES

ROLES = {
    "image": "image",
    "images": "image",
    "input": "image",
    "albedo": "albedo",
    "reflectance": "albedo",
    "shading": "shading",
    "residual": "residual",
    "mask": "mask",
    "masks": "mask",
    "alpha": "mask",
}


def named_images(files: Iterable[File]) -> Iterable[tuple[list[str], str, File]]:
    """Yield each image's path without role words, its role, and the file.

    The role ends the name (`a_albedo.exr`), is the name (`a/albedo.exr`) or is the folder (`albedo/a.exr`).
    """
    for file in files:
        if file.suffix not in IMAGE_SUFFIXES:
            continue
        folders = file.folders
        role = ROLES.get(folders.pop().lower()) if folders and folders[-1].lower() in ROLES else None
        name, _, word = file.stem.rpartition("_")
        if word.lower() in ROLES:
            yield [*folders, name] if name else folders or ["sample"], ROLES[word.lower()], file
        else:
            yield [*folders, file.stem], role or "image", file


def without_light(name: str) -> str:
    return re.sub(r"(?i)[_/]light\d+$", "", name)


def is_settings_file(file: File, stem: str) -> bool:
    return file.stem.lower() == stem and file.suffix in (".yaml", ".yml")


def add_file(files: dict[str, File], role: str, file: File) -> None:
    """Record a file. Of two for one role, unpacked beats zipped and float beats integer; a tie is an error."""

    def rank(candidate: File) -> tuple[bool, bool]:
        return candidate.member is None, candidate.suffix in FLOAT_SUFFIXES

    if role in files and rank(files[role]) == rank(file):
        raise FlowIIDError(f"{files[role]} and {file} are both the {role} of one sample. Remove one of them.")
    if role not in files or rank(file) > rank(files[role]):
        files[role] = file


def missing(files: Mapping[str, File], expected: Mapping[str, str]) -> str | None:
    """Name the expected files, given by role, that are absent."""
    absent = [name for role, name in expected.items() if role not in files]
    return f"{' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing." if absent else None


def hashed_split(group: str, *, with_test: bool) -> Split:
    """Give a tenth of all names to validation, and a tenth to testing. Adding a scene moves no other."""
    bucket = zlib.crc32(group.encode()) % 10
    return "val" if bucket == 0 else "test" if bucket == 1 and with_test else "train"


def lit_views(groups: Mapping[str, dict[str, File]]) -> Iterable[tuple[str, dict[str, File], str | None]]:
    """Yield each view's name, its files with the albedo and mask that its scene's lights share, and what it lacks."""
    lit_scenes = {without_light(name) for name in groups if without_light(name) != name}
    for name, own in groups.items():
        if name in lit_scenes and "image" not in own:
            continue
        shared = {
            role: file for role, file in groups.get(without_light(name), {}).items() if role in ("albedo", "mask")
        }
        files = shared | own
        yield name, files, missing(files, {"image": f"The image {name}", "albedo": f"{without_light(name)}_albedo"})
