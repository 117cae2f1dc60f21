"""Shards for a user's own training loop."""

import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from flowiid.common.errors import FlowIIDError
from flowiid.data.augment import Layers, augment, view
from flowiid.data.data_settings import Augmentation
from flowiid.data.sample import SPLITS
from flowiid.data.shards import ShardFolder, Stored
from flowiid.imaging.color import as_planes, masked

Item = dict[str, Any]
Planes = dict[str, np.ndarray]  # C×H×W
_WHOLE_FRAME_CROP = 256  # for shards whose frames each have a size of their own
_SHUFFLE_BUFFER = 256


class Dataset(torch.utils.data.Dataset[Item]):
    """One split of a folder of shards, local or at a URL.

    A sample holds linear float32 tensors in [0, 1]: `image` and `albedo` (3×H×W), and `shading` (1×H×W or 3×H×W). It
    also has a boolean `mask` (1×H×W), its `key` and its `scene`. Shards with the true image add a `residual`.

    `augment=True` takes a random crop, perhaps mirrored. A dict gives any settings of params.yaml's `augment`. The
    randomness is torch's, so `torch.manual_seed` fixes it, and each epoch and each worker draws anew.

    >>> loader = DataLoader(flowiid.Dataset("shards", "train", augment={"crop": 128}), batch_size=16, shuffle=True)
    """

    def __init__(self, shards: str | Path, split: str = "train", augment: bool | Mapping[str, Any] = False) -> None:
        if split not in SPLITS:
            raise FlowIIDError(f"A split is one of {', '.join(SPLITS)}, and not {split}.")
        self.folder = ShardFolder(shards)
        self.split, self.rows = split, self.folder.rows(split)
        if not self.rows:
            raise FlowIIDError(f"{shards} has no {split} samples. Its scenes are all in other splits.")
        crop = {"crop": self.folder.index.recipe.size or _WHOLE_FRAME_CROP}
        changes = augment if isinstance(augment, Mapping) else {}
        self.augmentation = Augmentation.parse({**crop, **changes}, "augment") if augment else None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Item:
        row = self.rows[index]
        return _item(self.folder.read(row), row, self.augmentation)

    def __repr__(self) -> str:
        return f"Dataset({self.folder.location!r}, {self.split!r}): {len(self)} samples"

    def to_webdataset(self, shuffle: bool = False) -> Any:
        """Return the same samples as a WebDataset stream. Processes and workers share out whole shards."""
        import webdataset

        urls = [f"{self.folder.address}/{name}" for name in dict.fromkeys(row["shard"] for row in self.rows)]
        stream = webdataset.WebDataset(
            urls, shardshuffle=shuffle and len(urls), nodesplitter=webdataset.split_by_node, empty_check=False
        )
        return stream.shuffle(shuffle * _SHUFFLE_BUFFER).decode().map(partial(_from_record, self.augmentation))

    def to_huggingface(self) -> Any:
        """Return the same samples as a `datasets.Dataset`. It reads each from its shard, so nothing is copied."""
        from flowiid.data.huggingface import Transformed

        table = Transformed.from_dict({name: [row[name] for row in self.rows] for name in ("key", "scene")})
        return table.with_transform(partial(_from_table, self, {row["key"]: at for at, row in enumerate(self.rows)}))


def _from_record(augmentation: Augmentation | None, record: Item) -> Item:
    arrays = {name.removesuffix(".npy"): values for name, values in record.items() if name.endswith(".npy")}
    return _item(Stored(**arrays), record["json"], augmentation)


def _from_table(dataset: Dataset, places: Mapping[str, int], columns: Item) -> Item:
    items = [dataset[places[key]] for key in columns.get("key", ())]
    return columns | {name: [item[name] for item in items] for name in (items[0] if items else ())}


def _item(stored: Stored, row: Item, augmentation: Augmentation | None) -> Item:
    if augmentation is None:
        layers = _decoded(stored)
    else:
        # With the key, since the processes of DDP often start from one seed.
        rng = np.random.default_rng([int(torch.randint(2**62, ())), zlib.crc32(row["key"].encode())])
        if augmentation.changes_values:
            layers = _planes(augment(stored, augmentation, rng))
        else:
            layers = _decoded(view(stored, augmentation, rng))
    if "residual" in layers:
        np.subtract(layers["image"], layers["albedo"] * layers["shading"], out=layers["residual"])
    tensors = {name: torch.from_numpy(values) for name, values in layers.items()}
    return tensors | {"key": row["key"], "scene": row["scene"]}


def _decoded(stored: Stored) -> Planes:
    """The layers share one allocation. Many small ones would be handed back to the system, and paged in again."""
    codes = {name: values for name, values in vars(stored).items() if name != "mask" and values is not None}
    names = "shading", "albedo", "image", *(["residual"] if "image" in codes else [])
    ends = np.cumsum([stored.shading.shape[2], *[3] * (len(names) - 1)])
    layers = dict(zip(names, np.split(np.empty((ends[-1], *stored.mask.shape), np.float32), ends[:-1]), strict=True))
    for name, values in codes.items():
        for plane, channel in zip(layers[name], cv2.split(masked(values, stored.mask)), strict=True):
            cv2.multiply(channel, 1 / 65535, plane, dtype=cv2.CV_32F)
    if "image" not in codes:
        np.multiply(layers["albedo"], layers["shading"], out=layers["image"])
    return layers | {"mask": stored.mask[None].copy()}


def _planes(layers: Layers) -> Planes:
    image = layers.albedo * layers.shading
    named = {"albedo": layers.albedo, "shading": layers.shading, "image": image}
    if layers.residual is not None:
        named |= {"image": np.clip(image + layers.residual, 0, 1), "residual": layers.residual}
    return {name: as_planes(values) for name, values in named.items()} | {"mask": layers.mask[None]}
