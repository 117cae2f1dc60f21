"""A folder of predictions as a method."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, check_manifest
from flowiid.benchmarks.method import Declaration, Method, Prediction, Query
from flowiid.benchmarks.selection import TestSet
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.listing import File, list_files
from flowiid.common.parallel import core_count
from flowiid.data.naming import add_file
from flowiid.imaging.color import ColorSpace
from flowiid.imaging.io import FLOAT_SUFFIXES, IMAGE_SUFFIXES, UnknownColorSpace, read_image

_ENDINGS = {"albedo": "albedo", "shading": "shading", "r": "albedo", "s": "shading"}  # the last two are CRefNet's


def _match(files: list[File], keys: list[str]) -> dict[str, dict[str, File]]:
    """Find each sample's files: `<key>_albedo.<ext>` at any depth, where a key may itself hold folders."""
    wanted = {key.lower(): key for key in keys}
    found: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        name, _, ending = file.stem.lower().rpartition("_")
        if file.suffix in IMAGE_SUFFIXES and ending in _ENDINGS:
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
    if integers and declaration.rescaled and any(metric.needs_scale for metric in test_set.protocol.metrics.values()):
        raise FlowIIDError(
            f"{root} holds PNGs exposed for viewing, and this protocol scores their scale. Decompose with --format exr."
        )


def folder_method(name: str, root: Path, test_set: TestSet, color_space: ColorSpace | None) -> Method:
    files, keys = list_files(root), [frame.key for frame in test_set.frames]
    declaration = Declaration()
    for file in reversed(files):
        if (base := file.name.rpartition("/")[2].lower()) == MANIFEST:
            check_manifest(Path(file.path), test_set)
        elif base == DECLARATION:
            declaration = Declaration.load(Path(file.path))
    declaration = declaration.model_copy(update={"color_space": color_space or declaration.color_space})
    found = _match(files, keys)
    components = sorted({component for layers in found.values() for component in layers}) or ["albedo"]
    if absent := [f"{key}_{component}" for key in keys for component in components if component not in found[key]]:
        raise FlowIIDError(f"{root} lacks {some(absent)}. Every sample needs its prediction.")
    chosen = [found[key][component] for key in keys for component in components]
    _require_meaningful(root, chosen, declaration, test_set)

    def read(query: Query) -> Prediction:
        layers = found[query.key]
        try:
            return Prediction(
                *(read_image(layers[c], declaration.color_space) if c in layers else None for c in Prediction._fields)
            )
        except UnknownColorSpace as error:
            raise FlowIIDError(
                f"{error} Say whether it is srgb or linear with --color-space, or in {root / DECLARATION}."
            ) from error

    with ThreadPoolExecutor(core_count()) as pool:
        hashes = list(pool.map(File.digest, chosen))
    return Method(name, declaration, digest(components, hashes, declaration.plain()), lambda: read, precomputed=True)
