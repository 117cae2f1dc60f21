"""Which sample and component a prediction's file is of: by a declared pattern, or by the usual endings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from flowiid.benchmarks.methods.declaration import OutputNames
from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.imaging.layer_names import LAYER_NAMES

Found = dict[str, dict[str, list[File]]]  # by sample, then by component
_MAX_STARS = 3  # each multiplies the time that a match can take


def readings(file: File, outputs: OutputNames) -> Iterator[tuple[str, str]]:
    """Yield each lower-case name that a file may be the prediction for, the longest first, with the component."""
    if isinstance(outputs, dict):
        for tail in _tails(file.name.lower().split("/")):
            for component, pattern in outputs.items():
                if found := re.fullmatch(_expression(pattern), tail):
                    yield found["name"], component
    elif (usual := _usual_reading(file)) and (not outputs or usual[1] in outputs):
        yield from ((tail, usual[1]) for tail in _tails(usual[0]))


def _tails(parts: list[str]) -> Iterator[str]:
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _expression(pattern: str) -> str:
    first, *rest = (re.escape(part).replace(r"\*", "[^/]*") for part in pattern.lower().split("{name}"))
    if not rest or pattern.count("*") > _MAX_STARS:
        raise FlowIIDError(f"The pattern {pattern} needs {{name}}, and at most {_MAX_STARS} stars: albedo/{{name}}.*")
    return f"{first}(?P<name>.+){'(?P=name)'.join(rest)}"


def _usual_reading(file: File) -> tuple[list[str], str] | None:
    """Read `a/b_albedo.png`, `a/b-albedo.png` or `a/albedo/b.png`. Return the path without the component, and that."""
    folders, stem = [folder.lower() for folder in file.folders], file.stem.lower()
    for separator in "_-":
        name, _, ending = stem.rpartition(separator)
        if name and (component := LAYER_NAMES.get(ending)):
            return [*(folder for folder in folders if LAYER_NAMES.get(folder) != component), name], component
    if named := [folder for folder in folders if folder in LAYER_NAMES and len(folder) > 1]:
        return [*(folder for folder in folders if folder != named[-1]), stem], LAYER_NAMES[named[-1]]
    return None


def match(files: Iterable[File], names: Mapping[str, str], outputs: OutputNames) -> Found:
    """Find each sample's files at any depth. `names` has each key's name among the files, which may hold folders."""
    wanted = {name.lower(): key for key, name in names.items()}
    if len(wanted) < len(names):
        raise FlowIIDError("Two samples' names differ only in letter case, so files cannot be matched to them.")
    found: Found = defaultdict(lambda: defaultdict(list))
    for file in files:
        if reading := next((reading for reading in readings(file, outputs) if reading[0] in wanted), None):
            found[wanted[reading[0]]][reading[1]].append(file)
    return found
