"""The scenes and splits that a `folder` dataset had under release 0.1.0, when a workspace's models were trained."""

from collections.abc import Sequence
from functools import cached_property

from flowiid.common.settings import Versioned
from flowiid.data.grouping import Place, place_of
from flowiid.data.naming import without_light
from flowiid.data.sample import SPLITS, Split

RELEASED_SPLIT_FOLDERS: dict[str, Split] = {"train": "train", "val": "val", "validation": "val", "test": "test"}


def released_names(parts: Sequence[str]) -> tuple[str, str]:
    """Return the key and the scene that release 0.1.0 gave a file. A scene was the innermost folder."""
    key = "/".join([*(folder for folder in parts[:-1] if folder.lower() not in RELEASED_SPLIT_FOLDERS), parts[-1]])
    return key, key.rpartition("/")[0] or without_light(key)


class Pins(Versioned):
    top: list[str]  # the folders that then held every file, and were no part of any name
    scenes: dict[str, Split]

    @cached_property
    def splits_by_rule(self) -> dict[str, set[Split]]:
        """The splits that hold a part of each scene, as today's rule sees scenes."""
        splits: dict[str, set[Split]] = {}
        for scene, split in self.scenes.items():
            splits.setdefault(place_of(scene.split("/"), "").scene, set()).add(split)
        return splits

    def place_of(self, parts: Sequence[str], root_name: str, depth: int | None) -> Place:
        if list(parts[: len(self.top)]) != self.top or len(parts) == len(self.top):
            return place_of(parts, root_name, depth)
        key, scene = released_names(below := parts[len(self.top) :])
        if scene in self.scenes:
            return Place(key, scene, self.scenes[scene], True)
        place = place_of(below, self.top[-1] if self.top else root_name, depth)
        if not place.stated and (relatives := self.splits_by_rule.get(place.scene)):
            return place._replace(split=min(relatives, key=SPLITS.index))  # a new view of an old scene joins it
        return place
