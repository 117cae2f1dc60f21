"""Which of a benchmark's scenes a method was trained on: by their contents, and by names where no more is known."""

import difflib
import re
from collections.abc import Iterable, Mapping

from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.benchmarks.selection import TestSet
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.hashes import content_hashes
from flowiid.data.contents import ROLES, file_marks
from flowiid.data.naming import without_light
from flowiid.data.sample import Frame
from flowiid.data.sources import SOURCES, Source

_MISSPELT = 0.8  # a likeness that allows about one wrong letter in five


def seen_by_name(declaration: Declaration, test_set: TestSet) -> set[str]:
    provenance = declaration.provenance
    if provenance is None:
        return _named(declaration.training_scenes, declaration.trained_on, test_set)
    # Two folders may each have a "kitchen". But MIT's "deer" is that deer, in whatever files.
    source = test_set.source
    known = {*filter(source.name_is_global, declaration.training_scenes.get(source.name, ()))}
    listed = {source.name: [*known, *provenance.scenes.get(source.name, ())]}
    return _named({name: scenes for name, scenes in listed.items() if scenes}, provenance.datasets, test_set)


def seen_by_contents(declaration: Declaration, test_set: TestSet) -> set[str]:
    if not (marks := set(declaration.provenance.marks.split() if declaration.provenance else ())):
        return set()
    frames = [] if test_set.source.corpus else test_set.views
    hashes = content_hashes(frame.files[role] for frame in frames for role in ROLES if role in frame.files)
    by_file = {frame.scene for frame in frames if marks.intersection(file_marks(frame, hashes))}
    return by_file | {frame.scene for frame in test_set.frames if marks.intersection(test_set.picture_marks[frame.key])}


def _named(scenes_by_dataset: Mapping[str, list[str]], datasets: Iterable[str], test_set: TestSet) -> set[str]:
    source, listed, doubtful = test_set.source, list[str](), list[str]()
    named = any(_means(name, source) for name in datasets)
    for dataset, scenes in scenes_by_dataset.items():
        if _means(dataset, source):
            named, listed = True, listed + scenes
        elif not any(_means(dataset, SOURCES[name]) for name in SOURCES.names() if name != "folder"):
            doubtful += scenes  # the dataset may be this one, copied into a folder or misspelt beyond recognition
    trained = set(map(_plain, listed + doubtful))
    seen = {frame.scene for frame in test_set.views if trained & _names_of(frame)}
    if named and not (listed and _all_known(listed, test_set)):
        # Take it to have seen the training split, or all of a dataset that has none.
        seen |= {frame.scene for frame in test_set.frames if source.test_only or frame.split != "test"}
    return seen


def _all_known(scenes: list[str], test_set: TestSet) -> bool:
    """A misspelt scene could be any. Where all of a dataset's scenes are known, it is an error."""
    source = test_set.source
    if source.name_is_global is not bool:
        return True  # these may be another folder's
    known = {name for frame in test_set.listed for name in _names_of(frame)}
    unknown = [scene for scene in scenes if _plain(scene) not in known]
    if unknown and source.all_scenes:
        whole = set(map(_plain, source.all_scenes(test_set.root)))
        if wrong := [scene for scene in unknown if _plain(without_light(scene)) not in whole]:
            raise FlowIIDError(f"Its training_scenes name {some(wrong, 4)}, and {source.name} has no such scene.")
        return True
    return not unknown


def _names_of(frame: Frame) -> set[str]:
    """A declaration may name a scene, a sample or its file, with or without the folders around it."""
    file = frame.files["image"].name if "image" in frame.files else ""
    names = frame.scene, frame.key, without_light(frame.key), frame.key.rpartition("/")[0]
    # A file's own name, such as `diffuse.png`, may be that of every scene's.
    of_file = {_plain(path) for path in (file, file.rpartition(".")[0], file.rpartition("/")[0])}
    paths = (path.split("/") for path in (*names, f"{frame.key}.{file.rpartition('.')[2]}"))
    return {_plain("/".join(parts[start:])) for parts in paths for start in range(len(parts))} - {""} | of_file - {""}


def _plain(name: str) -> str:
    """Without case or punctuation, except between two numbers."""
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", name.casefold())


def _means(text: str, source: Source) -> bool:
    """Whether somebody's name for a dataset, such as "MIT Intrinsic Images" or "Hypersym", is this source's."""
    words, whole = re.findall(r"[^\W\d_]+", text.casefold()), _plain(text)
    if whole == _plain(source.name) or any(sorted(word) == sorted(source.name.casefold()) for word in words):
        return True
    long_names = [name for name in map(_plain, (source.name, *source.aliases)) if len(name) > 4]
    return any(name in whole or difflib.get_close_matches(name, [whole, *words], 1, _MISSPELT) for name in long_names)
