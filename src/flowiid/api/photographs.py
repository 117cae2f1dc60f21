"""Finds the images that `decompose` is given, and names their results."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path, PurePosixPath

from flowiid.benchmarks.inputs import MANIFEST, MASKS, InputsManifest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.listing import File, list_files
from flowiid.imaging.color import ColorSpace, Image, Mask
from flowiid.imaging.io import IMAGE_SUFFIXES, read_image, read_mask, require_finite


@dataclass(frozen=True)
class Photograph:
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


def find_photographs(paths: list[Path], space: ColorSpace, out: Path | None) -> list[Photograph]:
    found: list[Photograph] = []
    for path in paths:
        if not path.is_dir():
            found.append(Photograph(File.at(path), space))
            continue
        files = [file for file in list_files(path) if file.suffix in IMAGE_SUFFIXES]
        if (path / MANIFEST).exists():  # written by `flowiid inputs`, with masks and a known colour space
            manifest = InputsManifest.load(path / MANIFEST)
            keys = {file: file.name[: -len(file.suffix)] for file in files}
            found += [
                Photograph(f, manifest.color_space, File.at(path / MASKS / f"{key}.png"))
                for f, key in keys.items()
                if key in manifest.samples
            ]
        else:
            found += [Photograph(file, space) for file in files if not (out and is_result(file, out))]
    if not found:
        raise FlowIIDError(f"There is no image in {', '.join(map(str, paths))}.")
    return list({Path(item.file.path).absolute(): item for item in found}.values())


def is_result(file: File, out: Path) -> bool:
    return file.stem.endswith(("_albedo", "_shading", "_residual")) and Path(file.path).resolve().is_relative_to(
        out.resolve()
    )


def by_name(inputs: list[Photograph], owners: Mapping[str, str]) -> dict[str, Photograph]:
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
