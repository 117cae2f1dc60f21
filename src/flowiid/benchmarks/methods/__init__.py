"""What a method is, whatever its kind. Each kind has a module here, and `spec` tells them apart."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.registry import Registry
from flowiid.data.sample import Components
from flowiid.imaging.color import Image, Mask
from flowiid.imaging.resize import Size

if TYPE_CHECKING:
    from flowiid.benchmarks.inputs import Inputs
    from flowiid.benchmarks.selection import TestSet


@dataclass(frozen=True)
class Query:
    """All that a method sees of a sample. It holds no truth."""

    key: str
    image: Image
    mask: Mask
    lights: list[Image] = field(default_factory=list)  # the scene under each light, for a `multi_image` method


Predictor = Callable[[Query], Components]
Reader = Callable[[str, Size], Components]  # takes a sample's key, and the size of its input


@dataclass(frozen=True)
class Finished:
    """A `Predictor` for a program that has run on all its inputs."""

    read: Reader
    seconds: float  # for each image

    def __call__(self, query: Query) -> Components:
        return self.read(query.key, (query.image.shape[0], query.image.shape[1]))


@dataclass(frozen=True)
class Batching:
    """A `Predictor` that gains from being shown the next few queries together."""

    predict: Predictor
    prepare: Callable[[list[Query]], float]  # returns the seconds that it took

    def __call__(self, query: Query) -> Components:
        return self.predict(query)


@dataclass(frozen=True)
class Method:
    """Image and mask in, components out. It has one of `load`, `launch` and `open`."""

    declaration: Declaration
    # Changes whenever the predictions could. None: nobody can tell, so they are never reused.
    identity: str | None
    load: Callable[[], Predictor] | None = None  # called only when a prediction is needed
    launch: Callable[["Inputs", Path], Finished] | None = None  # takes all inputs at once, and a folder to work in
    open: Callable[["TestSet"], Reader] | None = None  # its predictions exist already
    settings: dict[str, Any] | None = None

    @property
    def computes(self) -> bool:
        return self.open is None

    def start(self, inputs: "Inputs", folder: Path) -> Predictor:
        if self.launch:
            return self.launch(inputs, folder)
        assert self.load is not None
        return self.load()


@dataclass(frozen=True)
class BuiltIn:
    make: Callable[[], Method]


# Ours, and the callables of installed packages.
METHODS: Registry[BuiltIn | Callable[..., Any]] = Registry("method", __name__)
