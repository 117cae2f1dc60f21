"""Decomposes arrays, files and folders, and writes results that `bench` can score."""

import json
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, MASKS, InputsManifest
from flowiid.benchmarks.methods.trained import declaration_of
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import file_digest, write_atomic
from flowiid.common.listing import File, list_files
from flowiid.common.locks import exclusive
from flowiid.common.progress import progress
from flowiid.imaging.color import ColorSpace, Image, Mask, display_gain
from flowiid.imaging.io import IMAGE_SUFFIXES, as_image, read_image, read_mask, require_finite, to_linear, write_image
from flowiid.models.checkpoint import BUILT_IN
from flowiid.models.decomposer import Decomposer, Decomposition

Location = str | Path


@dataclass(frozen=True)
class _Input:
    file: File
    space: ColorSpace
    mask: File | None = None

    def read(self) -> tuple[Image, Mask | None]:
        image = read_image(self.file, self.space)
        require_finite(image, self.file)
        return image, read_mask(self.mask) if self.mask else None


def decompose(
    image: NDArray[Any] | Location | Iterable[Location],
    model: Location = "flowiid-lite",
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
    or several files give a dict of those by name or, with `out`, of the paths that were written.

    >>> albedo, shading = decompose("photo.jpg")
    """
    decomposer = _load(str(model), _modified(model), precision, noise, steps, size)
    space: ColorSpace = "linear" if linear else "srgb"
    if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
        if out is not None:
            raise FlowIIDError("An array has no name to be written under. Leave `out` away, and save what is returned.")
        values = to_linear(as_image(np.asarray(image), "The array"), space, "The array")
        require_finite(values, "The array")
        return decomposer(values)
    paths = [Path(path) for path in ([image] if isinstance(image, str | Path) else image)]
    inputs = _find_inputs(paths, space, Path(out) if out else None)
    if out is not None:
        return _write_all(decomposer, inputs, paths, Path(out), format)
    results = {name: decomposer(*found.read()) for name, found in inputs.items()}
    return results.popitem()[1] if isinstance(image, str | Path) and not paths[0].is_dir() else results


def _modified(model: Location) -> tuple[tuple[int, int], ...]:
    path = BUILT_IN.get(str(model), Path(model))
    files = sorted(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
    return tuple((file.stat().st_ino, file.stat().st_mtime_ns) for file in files)


@lru_cache(maxsize=1)
def _load(
    model: str, _modified: object, precision: str, noise: str | None, steps: int | None, size: int | None
) -> Decomposer:
    return Decomposer.load(model, precision, noise=noise, steps=steps, size=size)


def _find_inputs(paths: list[Path], space: ColorSpace, out: Path | None) -> dict[str, _Input]:
    found: list[_Input] = []
    for path in paths:
        if not path.is_dir():
            found.append(_Input(File.at(path), space))
            continue
        files = [file for file in list_files(path) if file.suffix in IMAGE_SUFFIXES]
        if (path / MANIFEST).exists():  # written by `flowiid inputs`, with masks and a known colour space
            manifest = InputsManifest.load(path / MANIFEST)
            keys = {file: file.name[: -len(file.suffix)] for file in files}
            found += [
                _Input(f, manifest.color_space, File.at(path / MASKS / f"{key}.png"))
                for f, key in keys.items()
                if key in manifest.samples
            ]
        else:
            found += [_Input(file, space) for file in files if not (out and _is_result(file, out))]
    if not found:
        raise FlowIIDError(f"There is no image in {', '.join(map(str, paths))}.")
    return _named(list({Path(item.file.path).absolute(): item for item in found}.values()))


def _is_result(file: File, out: Path) -> bool:
    return file.stem.endswith(("_albedo", "_shading")) and Path(file.path).resolve().is_relative_to(out.resolve())


def _named(inputs: list[_Input]) -> dict[str, _Input]:
    """Name results by stem. Where stems clash, in any letter case, add the suffix and then a number."""
    stems = [str(PurePosixPath(item.file.name).with_suffix("")) for item in inputs]
    counts = Counter(stem.casefold() for stem in stems)
    taken, named = set(counts), {}
    for stem, item in zip(stems, inputs, strict=True):
        name, number = stem, 1
        while name.casefold() in taken and counts[stem.casefold()] > 1:
            name, number = f"{stem}-{item.file.suffix[1:]}" + (f"-{number}" if number > 1 else ""), number + 1
        taken.add(name.casefold())
        named[name] = item
    return named


def _write_all(
    decomposer: Decomposer, inputs: dict[str, _Input], paths: list[Path], out: Path, suffix: str
) -> dict[str, list[Path]]:
    if suffix not in ("png", "exr", "npy"):
        raise FlowIIDError(f"The format is png, exr or npy, not {suffix}.")

    def write(path: Path, layer: Image) -> None:
        write_image(path, layer, gain=display_gain(layer) if suffix == "png" else 1)

    written, failures = {}, []
    with exclusive(out, inside=True), ThreadPoolExecutor(2) as pool, progress("decompose", len(inputs)) as advance:
        _claim(decomposer, paths, out)
        for name, item in inputs.items():
            targets = [out / f"{name}_{component}.{suffix}" for component in Decomposition._fields]
            try:
                list(pool.map(write, targets, decomposer(*item.read())))
                written[name] = targets
            except FlowIIDError as error:
                failures.append(str(error))
            advance()
    if failures:
        raise FlowIIDError("\n".join([*failures, f"{len(written)} of {len(inputs)} images were decomposed."]))
    return written


def _claim(decomposer: Decomposer, paths: list[Path], out: Path) -> None:
    """Leave what `bench` needs, and never mix one model's results with another's or with somebody's ground truth."""
    declaration = declaration_of(decomposer.info).model_dump(exclude_defaults=True)
    declaration |= {"color_space": "srgb", "rescaled": True, "version": file_digest(decomposer.file)[:16]}
    text = json.dumps(declaration) + "\n"  # JSON is YAML, and quick for thousands of scenes
    ours = (out / DECLARATION).exists() and (out / DECLARATION).read_bytes() == text.encode()
    if not ours and out.exists() and (held := next((file for file in list_files(out) if _is_result(file, out)), None)):
        raise FlowIIDError(f"{held} is not this model's work, and could be overwritten. Choose another --out.")
    write_atomic(out / DECLARATION, text)
    for manifest in (path / MANIFEST for path in paths if (path / MANIFEST).is_file()):
        write_atomic(out / MANIFEST, manifest.read_bytes())
