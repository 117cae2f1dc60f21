"""What a training reads, and what its checkpoint records of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from flowiid.benchmarks.provenance import also_seen
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.progress import say
from flowiid.data.loader import Portion
from flowiid.data.shards import ShardFolder
from flowiid.models.checkpoint import CheckpointInfo, Provenance
from flowiid.training.training_settings import require_grey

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
            require_grey(folder.index.recipe, location)
            if "marks" not in folder.manifest.column_names:
                say(f"{location} is of flowiid 0.1.0, so test scenes in it are known by name alone. Convert it again.")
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
        """Add every frame that training and its validation see to what the model had seen before."""
        before = info.provenance or Provenance(
            scenes=info.training_scenes, datasets=[] if info.training_scenes else info.trained_on
        )
        rows = [(portion.folder.index.source, portion.rows) for portion in self.training + self.validation]
        names = [*info.trained_on, *(portion.folder.location.rpartition("/")[2] for portion in self.training)]
        return info.changed(trained_on=list(dict.fromkeys(names)), **also_seen(info.training_scenes, before, rows))
