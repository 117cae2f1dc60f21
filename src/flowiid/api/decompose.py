"""Decomposes arrays, files and folders, and writes results that `bench` can score."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from flowiid.api.applying import Read, applying, method_for
from flowiid.api.photographs import Photograph, by_name, find_photographs, is_result
from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, PROVENANCE
from flowiid.benchmarks.methods import Method
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.benchmarks.methods.spec import Target
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.listing import list_files
from flowiid.common.locks import exclusive
from flowiid.common.outputs import SharedFolder
from flowiid.common.progress import progress
from flowiid.data.sample import Components
from flowiid.imaging.color import ColorSpace, Image, display_gain
from flowiid.imaging.io import as_image, require_finite, to_linear, write_image
from flowiid.models.decomposer import Decomposition

Location = str | Path


class Layers(Decomposition):
    """The pair (albedo, shading), and a `residual` beside it. What a method does not give is None."""

    residual: Image | None = None


def decompose(
    image: NDArray[Any] | Location | Iterable[Location],
    model: Target = "flowiid-lite",
    *,
    out: Location | None = None,
    format: Literal["png", "exr", "npy"] = "png",
    linear: bool = False,
    noise: Literal["seeded", "zero"] | None = None,
    steps: int | None = None,
    size: int | None = None,
    precision: Literal["float32", "bfloat16"] = "float32",
) -> Any:
    """Split images into linear albedo (H×W×3) and shading (H×W×1), whose product is the linear image.

    Integers are sRGB unless `linear`, and floats are linear. An array or one file gives `(albedo, shading)`. Folders
    or several files give a dict of those by name or, with `out`, of the paths that were written. `model` may be any
    method that `bench` can run, and the layers are then whatever that gives.

    >>> albedo, shading = decompose("photo.jpg")
    """
    method, side = method_for(model, precision, noise=noise, steps=steps, size=size)
    space: ColorSpace = "linear" if linear else "srgb"
    if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
        if out is not None:
            raise FlowIIDError("An array has no name to be written under. Leave `out` away, and save what is returned.")
        values = to_linear(as_image(np.asarray(image), "The array"), space, "The array")
        require_finite(values, "The array")
        return _decomposed(method, {"array": lambda: (values, None)}, side)["array"]
    paths = [Path(path) for path in ([image] if isinstance(image, str | Path) else image)]
    found = find_photographs(paths, space, Path(out) if out else None)
    if out is not None:
        version = method.identity or digest(model if isinstance(model, str | Path) else repr(model))
        return _write_all(method, version, side, found, paths, Path(out), format)
    results = _decomposed(method, {name: item.read for name, item in by_name(found, {}).items()}, side)
    return results.popitem()[1] if isinstance(image, str | Path) and not paths[0].is_dir() else results


def _decomposed(method: Method, images: dict[str, Read], side: int | None) -> dict[str, Layers]:
    def as_layers(components: Any) -> Layers:
        layers = Layers(components.get("albedo"), components.get("shading"))
        layers.residual = components.get("residual")
        return layers

    with applying(method, images, side) as apply:
        return {name: as_layers(apply(name)) for name in images}


def _write_all(
    method: Method, version: str, side: int | None, found: list[Photograph], paths: list[Path], out: Path, suffix: str
) -> dict[str, list[Path]]:
    if suffix not in ("png", "exr", "npy"):
        raise FlowIIDError(f"The format is png, exr or npy, not {suffix}.")

    def write(name: str, layer: Image) -> None:
        with folder.writing(name) as scratch:
            write_image(scratch, layer, gain=display_gain(layer) if suffix == "png" else 1)

    def write_layers(name: str, layers: Components) -> list[Path]:
        targets = [f"{name}_{component}.{suffix}" for component in layers]
        list(pool.map(write, targets, layers.values()))
        return [out / target for target in targets]

    written, failures = {}, []
    with exclusive(out, inside=True), ThreadPoolExecutor(2) as pool, progress("decompose", len(found)) as advance:
        folder = SharedFolder(out, "decomposed")
        owners, described = folder.receipt.notes, _is_described(out, version)
        named = by_name(found, owners)
        with applying(method, {name: item.read for name, item in named.items()}, side) as apply:
            try:
                if not described:  # if it is, the user may have added to that
                    _describe(method.declaration, version, folder)
                _copy_manifests(paths, folder)
                for name, item in named.items():
                    try:
                        if not item.is_owner(owners.get(name.casefold())):
                            raise FlowIIDError(f"{out / name}_albedo is of another image. Choose another --out.")
                        written[name], owners[name.casefold()] = write_layers(name, apply(name)), item.owner
                    except FlowIIDError as error:
                        failures.append(str(error))
                    advance()
            finally:
                folder.save_receipt()
    if failures:
        raise FlowIIDError("\n".join([*failures, f"{len(written)} of {len(found)} images were decomposed."]))
    return written


def _is_described(out: Path, version: str) -> bool:
    """One model's results are never mixed with another's, or with somebody's ground truth."""
    if (out / DECLARATION).exists() and f'"{version}"' in (out / DECLARATION).read_text("utf-8", "replace"):
        return True
    if held := next((file for file in list_files(out) if is_result(file, out)), None):
        raise FlowIIDError(f"{held} is not this model's work, and could be overwritten. Choose another --out.")
    return False


def _describe(declaration: Declaration, version: str, folder: SharedFolder) -> None:
    """Leave what `bench` needs."""
    facts = declaration.description() | {"color_space": "srgb", "rescaled": True, "version": version}
    provenance = facts.pop("provenance", None)
    folder.write(DECLARATION, f"{json.dumps(facts)}\n".encode())  # JSON is YAML, and quick for thousands of scenes
    if provenance is not None:
        folder.write(PROVENANCE, json.dumps(provenance).encode())
    elif folder.may_write(PROVENANCE):
        (folder.folder / PROVENANCE).unlink(missing_ok=True)


def _copy_manifests(paths: list[Path], folder: SharedFolder) -> None:
    held = folder.folder / MANIFEST
    for manifest in (path / MANIFEST for path in paths if (path / MANIFEST).is_file()):
        if held.exists() and held.read_bytes() != manifest.read_bytes():
            raise FlowIIDError(
                f"{folder.folder} holds predictions for other inputs than {manifest.parent}. Choose another --out."
            )
        folder.write(MANIFEST, manifest.read_bytes())
