"""Checks a shard folder: against its own checksums, and as webdataset and datasets read it."""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, file_digest
from flowiid.common.parallel import thread_count
from flowiid.data.shards import MANIFEST, ShardFolder
from flowiid.data.sources import require_disjoint
from flowiid.data.tars import Row, sample_digests


class Verified(NamedTuple):
    counts: Counter[str]  # of the samples in each split, and of the rejected frames
    training: str  # a hash of the samples that training can read, however they are packed


def verify_shards(root: Path) -> Verified:
    """Check checksums, counts, splits and the card."""
    folder = ShardFolder(root)
    rows = folder.rows()
    splits: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        splits[row["scene"]] |= {row["split"], row["shard"].partition("/")[0]}
    require_disjoint(splits, root)
    _require_none(root, _problems_of_files(root, folder, rows))
    samples = {name: sample_digests(root / name) for name in folder.index.shards}
    listed = Counter(row["shard"] for row in rows)
    miscounted = [
        f"{name} holds {len(samples[name])} samples, and the manifest lists {listed[name]}"
        for name, entry in folder.index.shards.items()
        if not len(samples[name]) == entry.samples == listed[name]
    ]
    _require_none(root, miscounted or _problems_in_datasets(root, folder, rows))
    counts = Counter([row["split"] for row in rows] + ["rejected"] * (len(folder.manifest) - len(rows)))
    trainable = sorted(sample for name, held in samples.items() if not name.startswith("test/") for sample in held)
    return Verified(counts, digest(folder.index.source, trainable))


def _require_none(root: Path, problems: list[str]) -> None:
    if problems:
        raise FlowIIDError(f"{root}: {some(problems)}. Convert or pull it again.")


def _problems_of_files(root: Path, folder: ShardFolder, rows: list[Row]) -> list[str]:
    shards = folder.index.shards
    expected = {name: entry.sha256 for name, entry in shards.items()} | {MANIFEST: folder.index.manifest_sha256}

    def problem(name: str) -> str | None:
        if not (root / name).is_file():
            return f"{name} is missing"
        return None if file_digest(root / name) == expected[name] else f"{name} fails its checksum"

    with ThreadPoolExecutor(thread_count()) as pool:
        problems = list(filter(None, pool.map(problem, expected)))
    present = {path.relative_to(root).as_posix() for path in root.glob("*/[!.]*.tar")} | {row["shard"] for row in rows}
    return problems + [f"{name} is not in the index" for name in sorted(present - shards.keys())]


def _problems_in_datasets(root: Path, folder: ShardFolder, rows: list[Row]) -> list[str]:
    """Stream every sample's key, and the first sample's values, as a user of `datasets` would."""
    import datasets

    # A stream would import torch, which takes longer than the whole check of a small folder.
    with patch.object(datasets.config, "TORCH_AVAILABLE", "torch" in sys.modules):
        streams = datasets.load_dataset_builder(str(root.resolve())).as_streaming_dataset()
        problems = []
        for split in sorted({row["split"] for row in rows} | streams.keys()):
            expected = {row["key"]: row for row in rows if row["split"] == split}
            keys = (
                [sample["json"]["key"] for sample in streams[split].select_columns("json")] if split in streams else []
            )
            if Counter(keys) != Counter(expected.keys()):
                problems.append(f"`datasets` reads {len(keys)} {split} samples, and the manifest lists {len(expected)}")
            elif keys and not np.array_equal(
                next(iter(streams[split]))["albedo.npy"], folder.read(expected[keys[0]]).albedo
            ):
                problems.append(f"`datasets` reads other values for {keys[0]}")
    return problems
