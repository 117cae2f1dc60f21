"""A folder of predictions as a method."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, check_manifest
from flowiid.benchmarks.methods import Declaration, Method, Reader
from flowiid.benchmarks.selection import TestSet
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import File, list_files
from flowiid.data.naming import add_file
from flowiid.data.sample import COMPONENTS, Components
from flowiid.imaging.color import ColorSpace
from flowiid.imaging.io import FLOAT_SUFFIXES, IMAGE_SUFFIXES, UnknownColorSpace, read_image

_ENDINGS = {name: name for name in COMPONENTS} | {"r": "albedo", "s": "shading"}  # the last two are CRefNet's


def saved_method(root: Path, color_space: ColorSpace | None) -> Method:
    files = list_files(root)
    layers = [file for file in files if file.suffix in IMAGE_SUFFIXES and _split(file)[1] in _ENDINGS]
    manifests, declarations = (
        [file for file in files if file.name.rpartition("/")[2].lower() == name] for name in (MANIFEST, DECLARATION)
    )
    declaration = Declaration.load(Path(declarations[0].path)) if declarations else Declaration()
    declaration = declaration.model_copy(update={"color_space": color_space or declaration.color_space})
    contents = {file.name: content for file, content in content_hashes(layers + manifests).items()}
    identity = digest(contents, declaration.plain(), code_digest(_open))
    return Method(declaration, identity, open=partial(_open, root, layers, manifests, declaration))


def _open(root: Path, files: list[File], manifests: list[File], declaration: Declaration, test_set: TestSet) -> Reader:
    for manifest in manifests:
        check_manifest(Path(manifest.path), test_set)
    keys = [frame.key for frame in test_set.frames]
    found = _match(files, keys)
    components = sorted({component for layers in found.values() for component in layers}) or ["albedo"]
    if absent := [f"{key}_{component}" for key in keys for component in components if component not in found[key]]:
        raise FlowIIDError(f"{root} lacks {some(absent)}. Every sample needs its prediction.")
    _require_meaningful(root, [file for key in keys for file in found[key].values()], declaration, test_set)

    def read(key: str) -> Components:
        try:
            return {component: read_image(file, declaration.color_space) for component, file in found[key].items()}
        except UnknownColorSpace as error:
            raise FlowIIDError(
                f"{error} Say whether it is srgb or linear with --color-space, or in {root / DECLARATION}."
            ) from error

    return read


def _split(file: File) -> tuple[str, str]:
    name, _, ending = file.stem.lower().rpartition("_")
    return name, ending


def _match(files: list[File], keys: list[str]) -> dict[str, dict[str, File]]:
    """Find each sample's files: `<key>_albedo.<ext>` at any depth, where a key may itself hold folders."""
    wanted = {key.lower(): key for key in keys}
    found: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        name, ending = _split(file)
        parts = [*(folder.lower() for folder in file.folders), name]
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        if key := next((wanted[tail] for tail in tails if tail in wanted), None):
            add_file(found[key], _ENDINGS[ending], file)
    return found


def _require_meaningful(root: Path, files: list[File], declaration: Declaration, test_set: TestSet) -> None:
    integers = any(file.suffix not in (*FLOAT_SUFFIXES, ".tif", ".tiff") for file in files)
    if (
        declaration.color_space == "srgb"
        and not declaration.rescaled
        and all(file.suffix in FLOAT_SUFFIXES for file in files)
    ):
        raise FlowIIDError(
            f"{root} is said to be sRGB, but float files are read as linear. Save them linear, and do not say srgb."
        )
    if integers and declaration.rescaled and any(f.scores_scale for f in test_set.protocol.metric_facts().values()):
        raise FlowIIDError(
            f"{root} holds PNGs exposed for viewing, and this protocol scores their scale. Decompose with --format exr."
        )
