"""A folder of predictions as a method."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, PROVENANCE, InputsManifest, check_manifest
from flowiid.benchmarks.methods import Method, Reader
from flowiid.benchmarks.methods.adapter import as_meant
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.file_names import match, readings
from flowiid.benchmarks.methods.twins import Best, best_of
from flowiid.benchmarks.selection import TestSet
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import File, list_files
from flowiid.common.progress import say
from flowiid.data.naming import is_settings_file
from flowiid.data.sample import Components
from flowiid.imaging.color import ColorSpace
from flowiid.imaging.io import IMAGE_SUFFIXES
from flowiid.imaging.resize import Size, padded_size, unpadded
from flowiid.models.checkpoint import Provenance


def saved_method(root: Path, stated: Stated, named_by: Path | None = None) -> Method:
    """`named_by` is the method file that names this folder, and may lie in it."""
    files = list_files(root)
    manifests = [file for file in files if file.name.rpartition("/")[2].lower() == MANIFEST]
    described = [file for file in files if is_settings_file(file, Path(DECLARATION).stem)]
    own = _declaration([file for file in described if not (named_by and named_by.samefile(file.path))])
    declaration = stated.over(own, InputsManifest.load(Path(manifests[0].path)).color_space if manifests else None)
    images = [file for file in files if file.suffix in IMAGE_SUFFIXES and any(readings(file, declaration.outputs))]
    hashes = {file.name: content for file, content in content_hashes(images + manifests).items()}
    identity = digest(hashes, declaration.behaviour(), code_digest(_open))
    return Method(declaration, identity, open=partial(_open, root, manifests, declaration))


def _declaration(files: list[File]) -> Declaration:
    declarations = [Declaration.load(Path(file.path)) for file in files]
    if other := next((file for file, held in zip(files, declarations, strict=True) if held != declarations[0]), None):
        raise FlowIIDError(f"{files[0]} and {other} describe different methods. Give the folder of one of them.")
    if not files:
        return Declaration()
    declaration = declarations[0].starting_at(folder := Path(files[0].path).parent)
    if (folder / PROVENANCE).exists():
        return declaration.model_copy(update={"provenance": Provenance.load(folder / PROVENANCE)})
    return declaration


def _open(root: Path, manifests: list[File], declaration: Declaration, test_set: TestSet) -> Reader:
    names = {frame.key: frame.key for frame in test_set.frames}
    seen = _input_space(manifests, declaration, test_set)
    return folder_reader(root, declaration, names, seen, test_set.protocol.scores_scale)


def folder_reader(
    root: Path, declaration: Declaration, names: Mapping[str, str], seen: ColorSpace, scores_scale: bool = False
) -> Reader:
    """`names` has each sample's name among the files, by its key. `seen` is the colour space of the inputs."""
    images, outputs = [file for file in list_files(root) if file.suffix in IMAGE_SUFFIXES], declaration.outputs
    found = match(images, names, outputs)
    components = sorted({*outputs, *(component for layers in found.values() for component in layers)}) or ["albedo"]
    patterns: Mapping[Any, str] = outputs if isinstance(outputs, dict) else {c: f"{{name}}_{c}" for c in components}
    if absent := [patterns[c].replace("{name}", names[key]) for key in names for c in components if not found[key][c]]:
        unread = [file.name for file in images if not any(readings(file, outputs))]
        hint = f" It holds {some(unread, 2)}: declare how its files are named, as `outputs`." if unread else ""
        raise FlowIIDError(f"{root} lacks {some(absent)}. Every sample needs its prediction.{hint}")
    if not outputs and (lacking := {"albedo", "shading"} - set(components)):
        stem = next(iter(names.values())).rpartition("/")[2].lower()
        if others := [
            f.name for f in images if f.stem.lower().startswith(f"{stem}_") and not any(readings(f, outputs))
        ]:
            say(f"{root} has no {min(lacking)}. If {some(others, 3)} is that, end its name in _{min(lacking)}.")

    def read(key: str, size: Size) -> Components:
        chosen = {component: best_of(files) for component, files in found[key].items()}
        given = {component: best.values for component, best in chosen.items()}
        if declaration.rescaled and scores_scale and not all(map(_is_float, given.values())):
            raise FlowIIDError(
                f"{root} holds PNGs exposed for viewing, and this protocol scores scale. Decompose with --format exr."
            )
        spaces = {component: declaration.space_of(component) for component in given}
        if not declaration.output_space:
            spaces |= {component: "linear" for component in given if _stays_linear(component, chosen, declaration)}
        read_by = declaration.model_copy(update={"output_space": {c: s for c, s in spaces.items() if s}})
        multiple = declaration.side_multiple or 1
        layers = as_meant(given, read_by, padded_size(size, multiple), seen, lambda component: chosen[component].file)
        return {component: unpadded(layer, size, multiple) for component, layer in layers.items()}

    return read


def _stays_linear(component: str, chosen: Mapping[str, Best], declaration: Declaration) -> bool:
    """Beside integer files, `color_space` may be meant for those alone."""
    best = chosen[component]
    if declaration.color_space in (None, "linear") or not _is_float(best.values):
        return False
    if declaration.rescaled or best.linear_beside_codes:
        return True
    if codes := next((other.file for other in chosen.values() if not _is_float(other.values)), None):
        raise FlowIIDError(
            f"{codes} is {declaration.color_space}. Is {best.file} too, or is it linear? Declare it in a method.yaml, "
            "as in `output_space: {albedo: srgb, shading: linear}`."
        )
    return False


def _is_float(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "f"


def _input_space(manifests: list[File], declaration: Declaration, test_set: TestSet) -> ColorSpace:
    for file in manifests:
        space = check_manifest(Path(file.path), test_set).color_space
        if declaration.input_space not in (None, space):
            raise FlowIIDError(
                f"{file} shows that it was given {space} inputs, and it takes {declaration.input_space}. "
                f"Run `flowiid inputs --format png --color-space {declaration.input_space}`, and predict again."
            )
        if space != "linear":
            return space
    return declaration.input_space or "linear"
