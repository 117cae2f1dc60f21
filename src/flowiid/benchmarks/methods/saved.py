"""A folder of predictions as a method."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, PROVENANCE, check_manifest
from flowiid.benchmarks.methods import Declaration, Method, Reader, Stated
from flowiid.benchmarks.methods.declared import as_meant
from flowiid.benchmarks.methods.twins import best_of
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
from flowiid.imaging.layer_names import LAYER_NAMES
from flowiid.imaging.resize import Size
from flowiid.models.checkpoint import Provenance

Found = dict[str, dict[str, list[File]]]  # by sample, then by component


def saved_method(root: Path, stated: Stated) -> Method:
    files = list_files(root)
    images = [file for file in files if file.suffix in IMAGE_SUFFIXES]
    manifests = [file for file in files if file.name.rpartition("/")[2].lower() == MANIFEST]
    declaration = stated.over(_declaration([file for file in files if is_settings_file(file, Path(DECLARATION).stem)]))
    hashes = content_hashes([file for file in images if _name_and_component(file)] + manifests)
    identity = digest({file.name: content for file, content in hashes.items()}, declaration.plain(), code_digest(_open))
    return Method(declaration, identity, open=partial(_open, root, images, manifests, declaration))


def _declaration(files: list[File]) -> Declaration:
    declarations = [Declaration.load(Path(file.path)) for file in files]
    if other := next((file for file, held in zip(files, declarations, strict=True) if held != declarations[0]), None):
        raise FlowIIDError(f"{files[0]} and {other} describe different methods. Give the folder of one of them.")
    if files and (provenance := Path(files[0].path).with_name(PROVENANCE)).exists():
        return declarations[0].model_copy(update={"provenance": Provenance.load(provenance)})
    return declarations[0] if files else Declaration()


def _open(root: Path, images: list[File], manifests: list[File], declaration: Declaration, test_set: TestSet) -> Reader:
    seen = _input_space(manifests, declaration, test_set)
    keys = [frame.key for frame in test_set.frames]
    found = _match(images, keys)
    components = sorted({component for layers in found.values() for component in layers}) or ["albedo"]
    if absent := [f"{key}_{component}" for key in keys for component in components if component not in found[key]]:
        raise FlowIIDError(f"{root} lacks {some(absent)}. Every sample needs its prediction.")
    if lacking := {"albedo", "shading"} - set(components):
        stem = keys[0].rpartition("/")[2].lower()
        if others := [f.name for f in images if f.stem.lower().startswith(f"{stem}_") and not _name_and_component(f)]:
            say(f"{root} has no {min(lacking)}. If {some(others, 3)} is that, end its name in _{min(lacking)}.")
    scores_scale = test_set.protocol.scores_scale

    def read(key: str, size: Size) -> Components:
        chosen = {component: best_of(files) for component, files in found[key].items()}
        given = {component: best.values for component, best in chosen.items()}
        if declaration.rescaled and scores_scale and not all(map(_is_float, given.values())):
            raise FlowIIDError(
                f"{root} holds PNGs exposed for viewing, and this protocol scores scale. Decompose with --format exr."
            )
        spaces = {component: declaration.space_of(component) for component in given}
        if not declaration.output_space:
            # `color_space` may be meant for the integer files alone. The floats then show it, or are linear.
            mixed = declaration.rescaled or not all(map(_is_float, given.values()))
            for component, best in chosen.items():
                if spaces[component] and _is_float(best.values) and (mixed or best.linear_beside_codes):
                    spaces[component] = "linear"
        read_by = declaration.model_copy(update={"output_space": {c: s for c, s in spaces.items() if s}})
        return as_meant(given, read_by, size, seen, lambda component: chosen[component].file)

    return read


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


def _name_and_component(file: File) -> tuple[list[str], str] | None:
    """Read `a/b_albedo.png`, `a/b-albedo.png` or `a/albedo/b.png`. Return the path without the component, and that."""
    folders, stem = [folder.lower() for folder in file.folders], file.stem.lower()
    for separator in "_-":
        name, _, ending = stem.rpartition(separator)
        if name and ending in LAYER_NAMES:
            return [
                *(folder for folder in folders if LAYER_NAMES.get(folder) != LAYER_NAMES[ending]),
                name,
            ], LAYER_NAMES[ending]
    if named := [folder for folder in folders if folder in LAYER_NAMES and len(folder) > 1]:
        return [*(folder for folder in folders if folder != named[-1]), stem], LAYER_NAMES[named[-1]]
    return None


def _match(files: list[File], keys: list[str]) -> Found:
    """Find each sample's files at any depth. A key may itself hold folders."""
    wanted = {key.lower(): key for key in keys}
    if len(wanted) < len(keys):
        raise FlowIIDError("Two samples' names differ only in letter case, so files cannot be matched to them.")
    found: Found = defaultdict(lambda: defaultdict(list))
    for file in files:
        if named := _name_and_component(file):
            parts, component = named
            tails = ("/".join(parts[start:]) for start in range(len(parts)))
            if key := next((wanted[tail] for tail in tails if tail in wanted), None):
                found[key][component].append(file)
    return found
