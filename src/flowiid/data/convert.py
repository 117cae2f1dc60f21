"""From a raw dataset to a folder of shards: parallel, resumable, and the same bytes every time."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest, require_space, write_atomic, write_json
from flowiid.common.locks import exclusive
from flowiid.common.outputs import publish, require_replaceable
from flowiid.common.parallel import parallel_map
from flowiid.common.progress import progress
from flowiid.data.card import dataset_card
from flowiid.data.contents import training_marks
from flowiid.data.data_settings import ConvertSettings, Recipe
from flowiid.data.recipe import apply_recipe
from flowiid.data.sample import SPLITS, Frame
from flowiid.data.shards import INDEX, MANIFEST, MANIFEST_SCHEMA, ShardEntry, ShardIndex, encode
from flowiid.data.sources import Source, read_frame
from flowiid.data.tars import Record, Row, write_tar

_BYTES_PER_PIXEL, _BYTES_PER_RECORD = 9, 4096


def plan_shards(frames: list[Frame], samples_per_shard: int) -> dict[str, list[Frame]]:
    """Cut each split after the keys whose hash says so. A new scene then moves only the cuts beside it."""
    shards: dict[str, list[Frame]] = {}
    for split in SPLITS:
        current: list[Frame] = []
        for frame in frames:
            if frame.split != split:
                continue
            if not current:
                shards[f"{split}/{digest(frame.key)}.tar"] = current
            current.append(frame)
            if zlib.crc32(digest(frame.key).encode()) % samples_per_shard == 0 or len(current) == 4 * samples_per_shard:
                current = []
    return shards


def _convert_frame(source: Source, recipe: Recipe, root: Path, frame: Frame) -> tuple[Row, Record]:
    image = frame.files.get("image")
    row = {"key": frame.key, "scene": frame.scene, "split": frame.split, "source_file": image.name if image else None}
    try:
        raw = read_frame(source, frame)
        sample, scale = apply_recipe(raw, recipe)
    except FlowIIDError as error:
        return row | {"rejected": str(error).replace(f"{root}/", "")}, {}
    marks = " ".join(training_marks(frame, raw, with_files=not source.corpus))
    facts = {"tonemap_scale": scale, "valid_share": float(sample.mask.mean()), "marks": marks}
    return row | facts, encode(sample)


def _state_of(frames: list[Frame]) -> str:
    """Tell whether a finished shard's files have changed since. This never leaves the machine, so times will do."""
    files = [file for frame in frames for file in frame.files.values()]
    stats = {path: Path(path).stat() for path in {file.path for file in files} if Path(path).exists()}
    return digest(
        [(f.key, f.scene, f.split, f.problem, f.color_space) for f in frames],
        {p: (s.st_size, s.st_mtime_ns) for p, s in stats.items()},
    )


def convert_dataset(
    source: Source,
    settings: ConvertSettings,
    root: Path,
    frames: list[Frame],
    out: Path,
    work: Path,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[Row]:
    """Convert in `work`, which belongs to these settings and survives a kill, then move the result to `out`."""
    require_replaceable(out, "shards")
    convert = partial(_convert_frame, source, settings.recipe, root)
    with exclusive(out):
        rows, reasons, entries = [], [], {}
        for name, receipt in _finish_shards(convert, settings, frames, work, workers, scheduler):
            rows += [row if "rejected" in row else row | {"shard": name} for row in receipt["rows"]]
            reasons += (rejected := [row["rejected"] for row in receipt["rows"] if "rejected" in row])
            if kept := len(receipt["rows"]) - len(rejected):
                entries[name] = ShardEntry(sha256=receipt["sha256"], samples=kept)
            _require_mostly_good(reasons, len(frames), settings, root)
        folder = work / "shards"
        for path in folder.glob("*/*"):
            if path.relative_to(folder).as_posix() not in entries:
                path.unlink()
        pq.write_table(pa.Table.from_pylist(rows, MANIFEST_SCHEMA), folder / MANIFEST)
        index = ShardIndex(
            source=source.name, recipe=settings.recipe, manifest_sha256=file_digest(folder / MANIFEST), shards=entries
        )
        write_json(folder / INDEX, index.plain())
        write_atomic(folder / "README.md", dataset_card(index, source))
        publish(folder, out, "shards")
        shutil.rmtree(work)
    return rows


def _finish_shards(
    convert: Callable[[Frame], tuple[Row, Record]],
    settings: ConvertSettings,
    frames: list[Frame],
    work: Path,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each shard's name and receipt, writing only the shards that an earlier run did not finish."""
    plan = plan_shards(frames, settings.samples_per_shard)
    receipts = {name: work / "receipts" / f"{_state_of(members)}.json" for name, members in plan.items()}

    def finished(name: str) -> bool:
        shard, receipt = work / "shards" / name, receipts[name]
        return (
            shard.exists()
            and receipt.exists()
            and shard.stat().st_mtime_ns == json.loads(receipt.read_bytes())["written"]
        )

    unfinished = {name for name in plan if not finished(name)}
    todo = [frame for name, members in plan.items() if name in unfinished for frame in members]
    work.mkdir(parents=True, exist_ok=True)
    recipe = settings.recipe
    per_pixel = _BYTES_PER_PIXEL + 4 * (recipe.shading == "rgb") + 6 * recipe.true_image  # two bytes a channel
    require_space(work, len(todo) * (per_pixel * (recipe.size or 512) ** 2 + _BYTES_PER_RECORD))
    results = parallel_map(convert, todo, workers, scheduler)
    with closing(results), progress(f"convert {settings.kind}", len(frames), len(frames) - len(todo)) as advance:
        for name, members in plan.items():
            if name in unfinished:
                shard = work / "shards" / name
                rows = write_tar(shard, _counted(islice(results, len(members)), advance))
                write_json(
                    receipts[name], {"rows": rows, "sha256": file_digest(shard), "written": shard.stat().st_mtime_ns}
                )
            yield name, json.loads(receipts[name].read_bytes())


def _counted(results: Iterator[tuple[Row, Record]], advance: Callable[[], None]) -> Iterator[tuple[Row, Record]]:
    for result in results:
        yield result
        advance()


def _require_mostly_good(reasons: list[str], total: int, settings: ConvertSettings, root: Path) -> None:
    if len(reasons) > settings.max_rejected * total or len(reasons) == total:
        raise FlowIIDError(
            f"{root}: at least {len(reasons)} of {total} frames are bad, and max_rejected allows "
            f"{settings.max_rejected:.0%}. The first: {reasons[0]}"
        )
