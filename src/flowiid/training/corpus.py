"""What a training reads, and what its checkpoint records of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from flowiid.common.errors import FlowIIDError, some
from flowiid.data.loader import Portion
from flowiid.data.shards import ShardFolder
from flowiid.models.checkpoint import CheckpointInfo

Mix = Mapping[str, float]  # shard folder or URL → weight


@dataclass(frozen=True)
class Corpus:
    training: list[Portion]
    validation: list[Portion]

    @classmethod
    def open(cls, mix: Mix, validation_scenes: list[str]) -> Self:
        """Test samples are never read."""
        training, validation, unknown = [], [], set(validation_scenes)
        for location, weight in mix.items():
            folder = ShardFolder(location)
            rows = folder.rows("train")
            unknown -= {row["scene"] for row in rows}
            training.append(Portion(folder, [row for row in rows if row["scene"] not in validation_scenes], weight))
            if held := folder.rows("val") + [row for row in rows if row["scene"] in validation_scenes]:
                validation.append(Portion(folder, held, weight))
        if unknown:
            raise FlowIIDError(f"validation_scenes names {some(sorted(unknown))}, which is not a training scene.")
        return cls(training, validation)

    @property
    def size(self) -> int:
        return sum(len(portion.rows) for portion in self.training)

    def digest(self) -> str:
        return ",".join(f"{portion.folder.digest()}×{portion.weight:g}" for portion in self.training)

    def recorded_in(self, info: CheckpointInfo) -> CheckpointInfo:
        scenes = {source: set(names) for source, names in info.training_scenes.items()}
        for portion in self.training + self.validation:
            scenes.setdefault(portion.folder.index.source, set()).update(row["scene"] for row in portion.rows)
        names = [*info.trained_on, *(portion.folder.location.rpartition("/")[2] for portion in self.training)]
        seen = {source: sorted(names) for source, names in scenes.items()}
        return info.changed(training_scenes=seen, trained_on=list(dict.fromkeys(names)))
