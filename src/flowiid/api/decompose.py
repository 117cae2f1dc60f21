"""Decomposes arrays, files and folders, and writes results that `bench` can score."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.inputs import DECLARATION, MANIFEST, MASKS, PROVENANCE, InputsManifest
from flowiid.benchmarks.methods.trained import declaration_of
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest
from flowiid.common.listing import File, list_files
from flowiid.common.locks import exclusive
from flowiid.common.outputs import SharedFolder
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

    @property
    def exact_name(self) -> bool:
        """A benchmark's input, whose result `bench` finds by its name."""
        return self.mask is not None

    @cached_property
    def owner(self) -> str:
        """Hashes of its place and of its contents."""
        return f"{digest(Path(self.file.path).resolve())} {self.file.digest()[:16]}"

    def is_owner(self, recorded: str | None) -> bool:
        """A result may be replaced by that of the same file, edited or moved, and of no other."""
        return (
            recorded is None or not Path(self.file.path).is_file() or bool({*recorded.split()} & {*self.owner.split()})
        )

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
    results = {name: decomposer(*found.read()) for name, found in _named(inputs, {}).items()}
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


def _find_inputs(paths: list[Path], space: ColorSpace, out: Path | None) -> list[_Input]:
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
    return list({Path(item.file.path).absolute(): item for item in found}.values())


def _is_result(file: File, out: Path) -> bool:
    return file.stem.endswith(("_albedo", "_shading")) and Path(file.path).resolve().is_relative_to(out.resolve())


def _named(inputs: list[_Input], owners: Mapping[str, str]) -> dict[str, _Input]:
    """Name results by stem. Where that is taken, in any letter case, add the suffix and then a number.

    `owners` tells which file each name in the output folder was made from, in an earlier run.
    """
    stems = [str(PurePosixPath(item.file.name).with_suffix("")) for item in inputs]
    counts, named = Counter(stem.casefold() for stem in stems), {}
    taken = set(counts)
    for stem, item in zip(stems, inputs, strict=True):
        longer = f"{stem}-{item.file.suffix[1:]}"
        numbered = (
            name for name in chain([longer], (f"{longer}-{n}" for n in count(2))) if name.casefold() not in taken
        )
        candidates = chain([stem] if counts[stem.casefold()] == 1 else [], numbered)
        name = next(name for name in candidates if item.exact_name or item.is_owner(owners.get(name.casefold())))
        taken.add(name.casefold())
        named[name] = item
    return named


def _write_all(
    decomposer: Decomposer, found: list[_Input], paths: list[Path], out: Path, suffix: str
) -> dict[str, list[Path]]:
    if suffix not in ("png", "exr", "npy"):
        raise FlowIIDError(f"The format is png, exr or npy, not {suffix}.")

    def write(name: str, layer: Image) -> None:
        with folder.writing(name) as scratch:
            write_image(scratch, layer, gain=display_gain(layer) if suffix == "png" else 1)

    written, failures = {}, []
    with exclusive(out, inside=True), ThreadPoolExecutor(2) as pool, progress("decompose", len(found)) as advance:
        folder = SharedFolder(out, "decomposed")
        owners = folder.receipt.notes
        try:
            _describe(decomposer, paths, folder)
            for name, item in _named(found, owners).items():
                targets = [f"{name}_{component}.{suffix}" for component in Decomposition._fields]
                try:
                    if not item.is_owner(owners.get(name.casefold())):
                        raise FlowIIDError(f"{out / targets[0]} is of another image. Choose another --out.")
                    list(pool.map(write, targets, decomposer(*item.read())))
                    written[name], owners[name.casefold()] = [out / target for target in targets], item.owner
                except FlowIIDError as error:
                    failures.append(str(error))
                advance()
        finally:
            folder.save_receipt()
    if failures:
        raise FlowIIDError("\n".join([*failures, f"{len(written)} of {len(found)} images were decomposed."]))
    return written


def _describe(decomposer: Decomposer, paths: list[Path], folder: SharedFolder) -> None:
    """Leave what `bench` needs, and never mix one model's results with another's or with somebody's ground truth."""
    out, version = folder.folder, file_digest(decomposer.file)[:16]
    described = (out / DECLARATION).exists() and f'"{version}"' in (out / DECLARATION).read_text("utf-8", "replace")
    if not described:  # if it is, the user may have added to that
        if held := next((file for file in list_files(out) if _is_result(file, out)), None):
            raise FlowIIDError(f"{held} is not this model's work, and could be overwritten. Choose another --out.")
        facts = declaration_of(decomposer.info).model_dump(exclude={"provenance"}, exclude_defaults=True)
        facts |= {"color_space": "srgb", "rescaled": True, "version": version}
        folder.write(DECLARATION, f"{json.dumps(facts)}\n".encode())  # JSON is YAML, and quick for thousands of scenes
        if provenance := decomposer.info.provenance:
            folder.write(PROVENANCE, provenance.model_dump_json().encode())
        elif folder.may_write(PROVENANCE):
            (out / PROVENANCE).unlink(missing_ok=True)
    for manifest in (path / MANIFEST for path in paths if (path / MANIFEST).is_file()):
        if (out / MANIFEST).exists() and (out / MANIFEST).read_bytes() != manifest.read_bytes():
            raise FlowIIDError(
                f"{out} holds predictions for other inputs than {manifest.parent}. Choose another --out."
            )
        folder.write(MANIFEST, manifest.read_bytes())
