"""Pins the splits that the `folder` datasets of a workspace of release 0.1.0 have, where today's rule gives others."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from flowiid.benchmarks.protocol import load_protocol
from flowiid.common.errors import some
from flowiid.common.files import write_json
from flowiid.common.listing import File, list_files
from flowiid.common.progress import say
from flowiid.data.grouping import place_of
from flowiid.data.naming import hashed_split, named_images
from flowiid.data.pins import RELEASED_SPLIT_FOLDERS, Pins, released_names
from flowiid.data.sample import Split
from flowiid.data.shards import ShardFolder
from flowiid.pipelines.layout import PINS, SHARDS
from flowiid.pipelines.params import Params


def pin_splits(params: Params, paths: Mapping[str, Path]) -> None:
    kinds = {name: source.kind for name, source in params.all_sources.items()}
    for benchmark in params.benchmarks.values():
        kinds.setdefault(benchmark.data, load_protocol(benchmark.protocol, Path()).source or "folder")
    for name in (name for name, kind in kinds.items() if kind == "folder" and name not in params.renders):
        root_name, rows = paths[name].resolve().name if name in paths else "", []
        if name in params.all_sources and (SHARDS / name).exists():
            # What was trained on counts, whatever has been added to the raw folder since.
            rows = [row for row in ShardFolder(SHARDS / name).manifest.to_pylist() if row["source_file"]]
            files = [File(row["source_file"], "") for row in rows]
        else:
            files = list_files(paths[name]) if name in paths else []
        images = [parts for parts, role, _ in named_images(files) if role == "image"]
        pins = _released_pins(images, root_name)
        pins.scenes.update({row["scene"]: row["split"] for row in rows})
        if any(pins.place_of(parts, root_name, None)[:3] != place_of(parts, root_name)[:3] for parts in images):
            write_json(PINS / f"{name}.json", pins.plain())
            say(f"{name} keeps its scenes and splits, by {PINS / name}.json.")
            if divided := [scene for scene, splits in pins.splits_by_rule.items() if len(splits) > 1]:
                say(f"If {some(divided, 3)} is one scene, it is in several splits. Delete that file to split anew.")


def _released_pins(images: list[list[str]], root_name: str) -> Pins:
    levels = zip(*(parts[:-1] for parts in images), strict=False)
    top = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    scenes: dict[str, Split] = {}
    for parts in images:
        scene, folders = released_names(parts[len(top) :])[1], (folder.lower() for folder in (*parts[:-1], root_name))
        stated = next((RELEASED_SPLIT_FOLDERS[folder] for folder in folders if folder in RELEASED_SPLIT_FOLDERS), None)
        scenes[scene] = stated or hashed_split(scene, with_test=True)
    return Pins(top=top, scenes=scenes)
