"""One reader per dataset. Each module here adds a `Source`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flowiid.common.errors import FlowIIDError, describe_failure, some
from flowiid.common.listing import File
from flowiid.common.registry import Registry
from flowiid.data.fetch import Fetcher
from flowiid.data.sample import SPLITS, Frame, Sample, Split


@dataclass(frozen=True)
class Source:
    """A kind of dataset: how to list a copy of it, how to read one frame, and how to get it.

    >>> flowiid.register(Source("studio", list_frames, read, credit="Our studio's captures."))
    """

    name: str
    list_frames: Callable[[Path], Iterable[Frame]]  # reads no image
    read: Callable[[Frame], Sample]
    credit: str = ""
    license: str = "unknown"  # as a dataset card spells it
    fetch: Fetcher | None = None
    title: str = ""  # for the table of protocols, as are the next two
    obtained: str = "Your own"
    met_real_files: str = "No"
    official: Callable[[Path], Mapping[str, Split]] | None = None  # the split of each frame or scene in a whole copy
    remark: Callable[[Path, list[Frame]], str | None] | None = None  # what a user should know of this copy
    # How people write its name, in `trained_on`. Letter case, spaces and punctuation do not count.
    aliases: tuple[str, ...] = ()
    all_scenes: Callable[[Path], Collection[str]] | None = None  # those of a whole copy
    # Whether a scene of this name is the same scene in every copy. If not, only its contents can tell.
    name_is_global: Callable[[str], object] = bool
    test_only: bool = False  # whoever trained on it has seen its test scenes
    # Its images are published once, and are too large to hash: any change shows in a name, a size or one block.
    corpus: bool = False
    plugin: str | None = None  # the module that registered it, which may have set the reader's arguments

    @property
    def reading_code(self) -> tuple[object, ...]:
        return self.read, self.plugin


SOURCES: Registry[Source] = Registry("source", __name__)


def built_in(source: Source, kind: str | None = None) -> Source:
    """`kind` names another way to read a dataset. It keeps that dataset's `name`, by which its scenes are known."""
    return SOURCES.add_built_in(kind or source.name, source)


def list_frames(source: Source, root: Path) -> list[Frame]:
    with _blaming(source, f"to list {root}"):
        frames = sorted(source.list_frames(root), key=lambda frame: frame.key)
    if not frames:
        raise FlowIIDError(f"{root} holds no {source.name} frames. docs/data.md shows the layout that is expected.")
    splits: dict[str, set[str]] = defaultdict(set)
    for frame in frames:
        if frame.split not in SPLITS:
            raise FlowIIDError(f"{frame.key} has the split {frame.split}, which is not one of: {', '.join(SPLITS)}.")
        if frame.key.startswith("/") or ".." in frame.key.split("/"):  # keys name files, such as those of `inputs`
            raise FlowIIDError(f"The key {frame.key} is not a plain relative name. Make keys from paths below {root}.")
        if source.plugin and not all(isinstance(file, File) for file in frame.files.values()):
            raise FlowIIDError(f"The files of {frame.key} must be those that flowiid.list_files gives, and not paths.")
        splits[frame.scene.casefold()].add(frame.split)
    require_disjoint(splits, root)
    if repeated := [key for key, count in Counter(frame.key for frame in frames).items() if count > 1]:
        raise FlowIIDError(f"{root} has several frames with one key: {some(repeated)}. Give each its own name.")
    return frames


def require_disjoint(splits_of_scene: Mapping[str, set[str]], origin: object) -> None:
    if leaked := [scene for scene, splits in splits_of_scene.items() if len(splits) > 1]:
        raise FlowIIDError(f"{origin} has scenes in two splits: {some(leaked)}. Keep each in one, or rename them.")


def read_frame(source: Source, frame: Frame) -> Sample:
    if frame.problem:
        raise FlowIIDError(frame.problem)
    with _blaming(source, f"on {frame.key}"):
        return source.read(frame)


@contextmanager
def _blaming(source: Source, when: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not source.plugin or isinstance(error, FlowIIDError):
            raise
        raise FlowIIDError(f"The source {source.name}: {describe_failure(error, when)}") from error
