"""Training batches. Each is a pure function of its number, so resuming needs no state and ranks cannot drift apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError
from flowiid.data.augment import augment
from flowiid.data.data_settings import Augmentation
from flowiid.data.shards import ShardFolder
from flowiid.data.tars import Row

Batch = dict[str, NDArray[Any]]  # albedo, shading and mask, each N×H×W×C; the image is albedo × shading


@dataclass(frozen=True)
class Portion:
    """Some samples of a shard folder, and their weight in the mix."""

    folder: ShardFolder
    rows: list[Row]
    weight: float = 1.0


class Loader:
    """`loader[n]` is this rank's part of batch n. An epoch is as long as all portions together, and fully shuffled."""

    def __init__(
        self,
        portions: Sequence[Portion],
        augmentation: Augmentation,
        batch_size: int,
        seed: int = 0,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        if empty := [portion.folder.location for portion in portions if not portion.rows]:
            raise FlowIIDError(f"{empty[0]} has no training samples. Its scenes are all in other splits.")
        self.portions, self.augmentation = portions, augmentation
        self.batch_size, self.seed, self.rank, self.ranks = batch_size, seed, rank, ranks
        self.epoch_size = sum(len(portion.rows) for portion in portions)
        self._epoch, self._order = -1, np.empty((0, 2), int)

    def _shuffled(self, epoch: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([self.seed, epoch])
        weights = np.cumsum([0, *(portion.weight for portion in self.portions)])
        counts = np.diff(np.floor(weights / weights[-1] * self.epoch_size + rng.random()).astype(int))
        draws = [
            np.column_stack([np.full(count, index), np.resize(rng.permutation(len(portion.rows)), count)])
            for index, (portion, count) in enumerate(zip(self.portions, counts, strict=True))
        ]
        return rng.permutation(np.concatenate(draws))

    def pick(self, position: int) -> tuple[ShardFolder, Row]:
        epoch, place = divmod(position, self.epoch_size)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._shuffled(epoch)
        portion = self.portions[self._order[place, 0]]
        return portion.folder, portion.rows[self._order[place, 1]]

    def __getitem__(self, number: int) -> Batch:
        first = (number * self.ranks + self.rank) * self.batch_size
        samples = []
        for position in range(first, first + self.batch_size):
            folder, row = self.pick(position)
            samples.append(
                augment(folder.read(row), self.augmentation, np.random.default_rng([self.seed, position, 1]))
            )
        albedo, shading, mask = map(np.stack, zip(*(sample[:3] for sample in samples), strict=True))
        return {"albedo": albedo, "shading": shading, "mask": mask[..., None]}
