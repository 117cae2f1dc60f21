"""A folder of shards as a benchmark's data. It keeps the name, and so the facts, of the source that it came from."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from flowiid.common.listing import File
from flowiid.data.recipe import Unusable, composed
from flowiid.data.sample import Frame, Sample
from flowiid.data.shards import MANIFEST, ShardFolder
from flowiid.data.sources import SOURCES, Source
from flowiid.data.tars import Row
from flowiid.imaging.color import decode


def shards_source(root: Path) -> Source:
    name = ShardFolder(root).index.source
    facts = SOURCES.find(name) or Source(name, _list_frames, _read)
    raw_only: dict[str, Any] = dict.fromkeys(("official", "remark", "all_scenes", "plugin"))
    return replace(facts, list_frames=_list_frames, read=_read, corpus=False, **raw_only)


def _list_frames(root: Path) -> list[Frame]:
    def files(row: Row) -> dict[str, File]:
        name = row["shard"] or MANIFEST  # which says why a frame was rejected
        return {"shard": File(name, str(root / name))}

    rows = ShardFolder(root).manifest.to_pylist()
    return [Frame(row["key"], row["scene"], row["split"], files(row), marks=row.get("marks") or "") for row in rows]


@lru_cache(maxsize=2)
def _opened(root: str, _state: object) -> tuple[ShardFolder, dict[str, Row]]:
    folder = ShardFolder(root)
    return folder, {row["key"]: row for row in folder.manifest.to_pylist()}


def _read(frame: Frame) -> Sample:
    root = Path((shard := frame.files["shard"]).path.removesuffix(shard.name)).absolute()
    status = (root / MANIFEST).stat()
    folder, rows = _opened(str(root), (status.st_ino, status.st_mtime_ns))
    if rejected := rows[frame.key]["rejected"]:
        raise Unusable(rejected)
    stored = folder.read(rows[frame.key])
    albedo, shading = decode(stored.albedo, "linear"), decode(stored.shading, "linear")
    image = None if stored.image is None else decode(stored.image, "linear")
    return replace(composed(frame.sample(albedo), albedo, shading, stored.mask, image), recipe=folder.index.recipe)
